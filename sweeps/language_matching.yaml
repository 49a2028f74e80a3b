# Each setting is marked: paper, code (the authors' repository) or ours.
# DianJin-R1's RL on Chinese choice questions lowered English FinQA. Here the RL problems stay the same, and only
# their language and form change, which no pair of real data sets allows.
description: Does RL help most in the language and the form that it was trained in?
overrides:
  - model=qwen2_5_7b           # paper
  - data=dianjin               # paper, less the private CCC rows; the RL rows are rebuilt
  - algo=grpo
  - eval.also=[ledger,ledger_zh,ledger_choice,ledger_zh_choice]
  - data.ledger={train:4320,test:1200,lines:8,years:5,high:99999,questions:[sum,change,percent_change,ratio]}  # ours
  - eval=all                   # ours; the paper has five of these, one of them private
  - eval.protocol=dianjin      # paper; add judge=openai for its GPT-4o judge
  - eval.max_new_tokens=4096   # ours
  - prompt.format=dianjin      # paper
  - model.window=16384         # paper
  - sft.lr=1e-5                # paper
  - sft.epochs=3               # paper
  - sft.batch=128              # paper: accumulation 16; ours: on 8 GPUs
  - sft.schedule=linear        # code
  - sft.warmup=0.03            # code
  - reward=dianjin             # paper
  - algo.samples=8             # paper
  - algo.temperature=0.6       # paper
  - algo.top_p=0.95            # code
  - algo.lr=1e-6               # paper
  - algo.beta=0.001            # code
  - algo.max_new_tokens=4096   # code
  - algo.batch=256             # paper; ours: fresh rollouts every step, where it draws 1,024 at a time
  - algo.steps=80              # paper: 5 epochs over 4,096 rows
arms:                          # ours
  - ["data.rl_mix={ledger:1},{ledger_zh:1},{ledger_choice:1},{ledger_zh_choice:1}"]
seeds: [0, 1, 2]               # ours; the paper has one run
baseline: sft
family: baseline
published:
  source: Zhu et al., 2025, Table 4, as a third party's summary quotes it
  rows:
    SFT: {cflue: 75.48, finqa: 80.28, ccc: 93.00, math500: 74.87, gpqa_diamond: 34.85}
    SFT + RL on Chinese choice questions: {cflue: 80.32, finqa: 77.72, ccc: 94.50, math500: 76.60, gpqa_diamond: 37.54}
# SFT teaches all four renderings.
laptop:
  overrides:
    - data.mix={ledger:1,ledger_zh:1,ledger_choice:1,ledger_zh_choice:1}
    - data.ledger={test:48,questions:[lookup,sum]}
    - eval=ledger
    - reward=dianjin
    - prompt.format=dianjin
    - sft.steps=48
    - algo.samples=6
    - algo.steps=6
    - algo.beta=0
    - algo.dev_every=0
