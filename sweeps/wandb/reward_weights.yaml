name: reward_weights
description: A Bayesian search of the reward's weights on dev accuracy. GRPO normalises rewards, so alpha1 stays 1.
program: train.py
method: bayes
metric: {name: dev/accuracy, goal: maximize}
parameters:
  reward.alpha2: {distribution: uniform, min: 0.0, max: 2.0}
  reward.alpha3: {distribution: uniform, min: 0.0, max: 1.0}
  # Add reward.alpha4 where the data has contexts over reward.long_context. `ledger` has none.
# Overrides that every run shares, such as model=qwen3_8b, go before the last word.
command: ["${env}", finsweep, train, algo=grpo, reward=fin_o1, "${args_no_hyphens}"]
