name: language_mix
description: The weight of Chinese in the SFT mix, crossed with the language of the RL data, at a fixed budget.
program: train.py
method: grid
metric: {name: dev/accuracy, goal: maximize}
parameters:
  data.mix.ledger_zh: {values: [0.25, 1, 4]}
  language: {values: [all, en, zh]}
  seed: {values: [0, 1, 2]}
# Overrides that every run shares, such as model=qwen3_8b, go before the last word.
command: ["${env}", finsweep, train, data=ledger_bilingual, data.budget.rows=400, "${args_no_hyphens}"]
