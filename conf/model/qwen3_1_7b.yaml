name: Qwen/Qwen3-1.7B
scale: paper
lora_rank: 0
micro_batch: 8
activation_checkpointing: true
checkpoint_seconds: 1800
