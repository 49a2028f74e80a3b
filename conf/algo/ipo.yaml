# IPO (Azar et al., 2023): a squared loss on pairs. `algo.loss` takes the others that TRL has.
defaults: [dpo, _self_]
loss: ipo
