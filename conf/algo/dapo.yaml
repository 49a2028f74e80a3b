# DAPO's objective (Yu et al., 2025): a token-level loss, a higher upper clip, cut-off responses masked.
# Its dynamic sampling and soft length penalty are not included.
name: grpo
loss: dapo
clip_high: 0.28
mask_cut_off: true
beta: 0.0
epochs: 2  # clipping acts only from the second step on a batch
