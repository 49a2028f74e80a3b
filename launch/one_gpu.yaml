# One GPU per job, without DeepSpeed.
defaults: [local]
