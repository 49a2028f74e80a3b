# The generated test problems, in both languages and both forms.
benchmarks: [ledger, ledger_zh, ledger_choice, ledger_zh_choice]
