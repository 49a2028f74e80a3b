# Eight GPUs per job, under ZeRO stage 3.
defaults: [zero3, _self_]
ranks: 8
