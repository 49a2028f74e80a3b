name: Qwen/Qwen3-4B
scale: paper
lora_rank: 0
micro_batch: 4
activation_checkpointing: true
checkpoint_seconds: 1800
