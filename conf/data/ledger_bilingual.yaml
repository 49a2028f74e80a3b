# The same generated problems in both languages, for `language=en,zh`. Every arm gets as many RL rows.
mix:
  ledger: 1
  ledger_zh: 1
rl_budget:
  rows: 400
