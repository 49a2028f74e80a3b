"""A task in which the first of 96 tokens decides the reward, and the other 95 are noise."""

import torch
import trl
from support.decoders import decoder, text, tokenizer
from support.stock import train

from finsweep.trainers import GRPOTrainer, PPOConfig, PPOTrainer

LENGTH, RIGHT = 96, list(range(2, 9))
PROMPTS = [f"{text(6, seed)} <stop>" for seed in range(8)]
HELD_OUT = [f"{text(6, seed)} <stop>" for seed in range(100, 132)]
SMALL_WEIGHTS = {"initializer_range": 0.1}


def chance(model):
    """Of a right first token, on prompts that were not trained on."""
    with torch.no_grad():
        logits = model(**tokenizer()(HELD_OUT, return_tensors="pt", return_token_type_ids=False)).logits
    return logits[:, -1].softmax(-1)[:, RIGHT].sum(-1).mean().item()


def chance_at_start():
    return chance(decoder(**SMALL_WEIGHTS))


def chance_after(name, folder, *, constant, seed, batches=50, lr=5e-3, **settings):
    """Both algorithms get the same learning rate and rollouts, and otherwise their defaults."""

    def reward(completion_ids, **_):
        return [constant + (ids[0] in RIGHT) for ids in completion_ids]

    kind, config = PPOTrainer, PPOConfig
    if name == "grpo":
        kind, config = GRPOTrainer, trl.GRPOConfig
        settings |= {"loss_type": "grpo", "beta": 0.04, "use_bias_correction_kl": False}
    run = train(
        kind,
        config,
        [{"prompt": prompt} for prompt in PROMPTS],
        folder,
        model=SMALL_WEIGHTS,
        extra={"reward_funcs": reward},
        seed=seed,
        logging_steps=1000,
        optim="adamw_torch",
        learning_rate=lr,
        lr_scheduler_type="constant",
        max_grad_norm=1.0,
        max_steps=batches * settings.get("num_iterations", config.num_iterations),
        per_device_train_batch_size=32,
        num_generations=8,
        max_completion_length=LENGTH,
        generation_kwargs={"min_new_tokens": LENGTH},
        **settings,
    )
    return chance(run.trainer.model)
