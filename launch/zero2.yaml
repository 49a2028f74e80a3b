# ZeRO stage 2 on all GPUs of one node: optimiser state and gradients are split between them.
ranks: null
deepspeed:
  train_micro_batch_size_per_gpu: auto
  gradient_accumulation_steps: auto
  gradient_clipping: auto
  bf16: {enabled: auto}
  zero_optimization: {stage: 2}
