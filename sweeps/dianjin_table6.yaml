# Each setting is marked: paper, code (the authors' repository) or ours.
# CCC is private. Synthetic dialogues stand in for it under their own name, and their scores do not compare with
# its. To use your own, copy this file and put `compliance` for `synthetic_dialogues`.
description: Can one call of a trained model match a workflow of many?
overrides:
  - model=qwen2_5_7b           # paper
  - data=dianjin               # paper, less the private CCC rows; the RL rows are rebuilt
  - data.mix.synthetic_dialogues=1
  - eval.benchmarks=[compliance,synthetic_dialogues]  # the workflow can answer nothing else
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
arms:                          # paper
  - [algo=none, model.name=Qwen/Qwen2.5-72B-Instruct, "workflow=none,dianjin"]
  # These learn the generator's traces. For a teacher's merged traces, as in the paper, add corpus=compliance.
  - [algo=grpo, "model.name=Qwen/Qwen2.5-7B-Instruct,Qwen/Qwen2.5-32B-Instruct"]
seeds: [0, 1, 2]               # ours; the paper has one run
baseline: base workflow=dianjin model.name=Qwen/Qwen2.5-72B-Instruct
family: baseline
published:
  source: Zhu et al., 2025, Table 6, as a third party's summary quotes it
  rows:
    Qwen2.5-72B-Instruct (1 call): {ccc: 55.50}
    Qwen2.5-72B-Instruct workflow (8.15 calls): {ccc: 95.00}
    DianJin-R1-7B (1 call): {ccc: 94.50}
    DianJin-R1-32B (1 call): {ccc: 96.00}
laptop:
  overrides: [data=synthetic_dialogues, prompt.format=dianjin]
  arms:
    - [algo=none, workflow=dianjin]
    - [algo=sft]
  baseline: base workflow=dianjin
