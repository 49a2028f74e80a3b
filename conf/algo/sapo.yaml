# SAPO (Gao et al., 2025): a smooth gate in place of the clip.
defaults: [grpo, _self_]
objective: {_target_: finsweep.algorithms.sapo.objective}
beta: 0.0
epochs: 2  # the ratio leaves 1 only from the second step on a batch
