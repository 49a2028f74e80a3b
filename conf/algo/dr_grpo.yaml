# Dr. GRPO (Liu et al., 2025): no division by length or by standard deviation, and no KL term.
name: grpo
loss: dr_grpo
scale_rewards: none
beta: 0.0
