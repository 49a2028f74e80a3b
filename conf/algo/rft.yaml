# Rejection sampling: GRPO's rollouts, of which the right ones are imitated.
name: rft
advantage: {_target_: finsweep.algorithms.rft.advantage}
objective: {_target_: finsweep.algorithms.rft.objective}
beta: 0.0
