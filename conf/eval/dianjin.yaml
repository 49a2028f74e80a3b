# DianJin-R1's benchmarks. `compliance` stands in for the private CCC, and needs your own dialogues.
benchmarks: [cflue, finqa, compliance, math500, gpqa_diamond]
