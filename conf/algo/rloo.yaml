# RLOO (Ahmadian et al., 2024): REINFORCE on whole responses against the mean of the other samples.
# The KL term is in the loss, as in GRPO, and not in the reward.
name: grpo
baseline: leave_one_out
scale_rewards: none
loss: dr_grpo
