# @package _global_
# DianJin-R1's compliance traces: one agent per condition of a workflow, merged into one trace.
defaults:
  - override /workflow: dianjin

corpus:
  recipe: compliance
