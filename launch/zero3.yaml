# ZeRO stage 3 on all GPUs of one node: the weights are split between them too.
defaults: [zero2, _self_]
deepspeed:
  zero_optimization:
    stage: 3
    stage3_gather_16bit_weights_on_model_save: true
