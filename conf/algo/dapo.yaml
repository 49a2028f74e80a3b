# DAPO (Yu et al., 2025): dynamic sampling, a token-level loss, a higher upper clip and a length penalty.
defaults: [grpo, _self_]
advantage: {_target_: finsweep.algorithms.dapo.advantage}
dynamic_sampling: true
loss: dapo
clip_high: 0.28
mask_cut_off: true
beta: 0.0
epochs: 2  # the ratio leaves 1 only from the second step on a batch
