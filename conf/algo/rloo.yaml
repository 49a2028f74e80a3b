# RLOO (Ahmadian et al., 2024). The KL penalty is taken from the reward.
defaults: [grpo, _self_]
advantage: {_target_: finsweep.algorithms.rloo.advantage}
objective: {_target_: finsweep.algorithms.rloo.objective}
