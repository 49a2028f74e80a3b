"""Versions of the training stages. Raising one retrains what it covers; golden tests say when to."""

VERSIONS = {"sft": 1, "pairs": 1, "grpo": 1, "ppo": 1, "dpo": 1}
