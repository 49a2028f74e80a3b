# Four nodes of eight GPUs per job, under ZeRO stage 3. Needs hydra/launcher=submitit_slurm.
defaults: [one_node, _self_]
nodes: 4
