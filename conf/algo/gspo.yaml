# GSPO (Zheng et al., 2025): one ratio per response, clipped tightly.
name: grpo
ratio: sequence
clip: 0.0003
clip_high: 0.0004
beta: 0.0
epochs: 2  # clipping acts only from the second step on a batch
