# CISPO (MiniMax, 2025): a token-level loss in which no token is clipped away.
defaults: [grpo, _self_]
objective: {_target_: finsweep.algorithms.cispo.objective}
loss: dapo
beta: 0.0
epochs: 2  # the ratio leaves 1 only from the second step on a batch
