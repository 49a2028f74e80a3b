# ZeRO stage 3 with the optimiser state and weights in CPU memory: slower, for a model that would not fit.
defaults: [zero3, _self_]
deepspeed:
  zero_force_ds_cpu_optimizer: false
  zero_optimization:
    offload_optimizer: {device: cpu, pin_memory: true}
    offload_param: {device: cpu, pin_memory: true}
