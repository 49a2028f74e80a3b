# 1 for a right answer, else 0: Fin-o1's PPO reward.
alpha2: 0.0
alpha3: 0.0
alpha4: 0.0
