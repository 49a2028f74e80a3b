# REINFORCE++ (Hu, 2025): no groups and no critic. The KL penalty is taken from the reward.
defaults: [grpo, _self_]
advantage: {_target_: finsweep.algorithms.reinforce_pp.advantage}
beta: 0.01
