name: Qwen/Qwen3-14B
scale: paper
lora_rank: 0
micro_batch: 2
activation_checkpointing: true
checkpoint_seconds: 1800
