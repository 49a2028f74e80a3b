# Fin-o1's GRPO reward.
alpha1: 1.0
alpha2: 1.0
alpha3: 0.1
alpha4: 1.0
