# Random weights and no download, for tests and for trying out a sweep.
name: tiny
scale: tiny
lora_rank: 0
micro_batch: 128
