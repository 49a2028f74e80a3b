# PPO as in the code of HuatuoGPT-o1, which Fin-o1 follows. Its critic is a separate 3B model; ours is a copy
# of the policy. At this lambda, a token 100 places before the end gets 0.6% of the reward directly.
defaults: [ppo, _self_]
lam: 0.95
critic_lam: 0.95
critic_warmup: 0.0
critic_lr_scale: 1.0
epochs: 3
beta: 0.03
value_weight: 0.1
