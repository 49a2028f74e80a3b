# GDPO (Liu et al., 2026): GRPO with each part of the reward standardised on its own.
defaults: [grpo, _self_]
advantage: {_target_: finsweep.algorithms.gdpo.advantage}
