# The groups of one run. Every setting, with its default, is listed by `finsweep train --cfg`.
defaults:
  - model: smollm2_135m
  - data: ledger
  - workflow: none
  - corpus: none
  - sft: default
  - algo: grpo
  - reward: fin_o1
  - judge: rules
  - eval: null
  - launch: local
  - _self_
