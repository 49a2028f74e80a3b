# DPO in rounds, each on fresh pairs from the policy as it then is.
defaults: [dpo, _self_]
rounds: 4
