name: Qwen/Qwen2.5-32B-Instruct
scale: paper
lora_rank: 0
micro_batch: 2
activation_checkpointing: true
checkpoint_seconds: 1800
