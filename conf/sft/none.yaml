# No SFT: RL starts from the model itself, a base model or a checkpoint that was fine-tuned elsewhere.
skip: true
