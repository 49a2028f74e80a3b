# Each setting is marked: paper, code (the authors' repository) or ours.
# CCC is private. Synthetic dialogues stand in for it under their own name, and their scores do not compare with
# its. To use your own, copy this file and put `compliance` for `synthetic_dialogues`.
description: What does each source add to SFT?
overrides:
  - model=qwen2_5_7b           # paper
  - data=dianjin               # paper, less the private CCC rows; the RL rows are rebuilt
  - algo=sft
  - eval.also=[synthetic_dialogues]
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
arms:                          # paper: CFLUE, with or without each of the others
  - ["data.mix.dianjin_finqa=0,1", "data.mix.synthetic_dialogues=0,1"]
seeds: [0, 1, 2]               # ours; the paper has one run
baseline: sft data.mix.dianjin_finqa=0 data.mix.synthetic_dialogues=0
family: baseline
published:
  source: Zhu et al., 2025, Table 5, as a third party's summary quotes it
  rows:
    CFLUE: {cflue: 75.09, finqa: 71.65, ccc: 70.50, math500: 75.07, gpqa_diamond: 36.03}
    CFLUE + FinQA: {cflue: 75.20, finqa: 80.85, ccc: 70.00, math500: 75.33, gpqa_diamond: 36.03}
    CFLUE + CCC: {finqa: 71.78, ccc: 95.00, math500: 76.27, gpqa_diamond: 35.35}
    CFLUE + CCC + FinQA: {cflue: 75.48, finqa: 80.28, ccc: 93.00, math500: 74.87, gpqa_diamond: 34.85}
laptop:
  overrides: [algo=sft, prompt.format=dianjin, data.mix.ledger_zh_choice=1]
  arms:
    - ["data.mix.ledger=0,1", "data.mix.synthetic_dialogues=0,1"]
  baseline: sft data.mix.ledger=0 data.mix.synthetic_dialogues=0
