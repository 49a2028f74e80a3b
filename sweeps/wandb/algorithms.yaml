name: algorithms
description: GRPO, PPO and DPO over three seeds. The runs of a seed share one SFT.
program: train.py
method: grid
metric: {name: dev/accuracy, goal: maximize}
parameters:
  algo: {values: [grpo, ppo, dpo]}
  seed: {values: [0, 1, 2]}
# Overrides that every run shares, such as model=qwen3_8b, go before the last word.
command: ["${env}", finsweep, train, "${args_no_hyphens}"]
