"""Train with one of our trainers or with TRL's, and record what the optimiser is given."""

import random
from dataclasses import dataclass, field

import torch
import trl
from datasets import Dataset
from support.decoders import STOP, count_tokens, decoder, gradient, relative_error, text, tokenizer, tokens
from transformers import TrainerCallback

PROMPTS = [f"{text(10, 0)} {text(size, size)}" for size in (50, 31, 64, 40, 45, 58, 36, 70)]


@dataclass
class Run(TrainerCallback):
    gradients: list = field(default_factory=list)
    logs: list = field(default_factory=list)
    counts: list = field(default_factory=list)
    trainer: object = None

    def on_pre_optimizer_step(self, args, state, control, model, **kwargs):
        self.gradients.append(gradient(model))

    def on_log(self, args, state, control, logs, **kwargs):
        if "loss" in logs:
            self.logs.append(logs)


def assert_same_training(ours, stock, metrics=("loss",)):
    assert len(ours.gradients) == len(stock.gradients) > 0
    for a, b in zip(ours.gradients, stock.gradients, strict=True):
        assert relative_error(a, b) < 1e-4 if b.any() else not a.any()
    for a, b in zip(ours.logs, stock.logs, strict=True):
        torch.testing.assert_close(
            {m: a[m] for m in metrics}, {m: b[m] for m in metrics}, rtol=1e-4, atol=1e-6
        )


def scripted(trainer_class):
    """`trainer_class` with ragged rollouts that are the same in every trainer. Some are cut off."""

    class Scripted(trainer_class):
        def _generate_single_turn(self, prompt_ids, *_):
            seeds = [sum(prompt) + row for row, prompt in enumerate(prompt_ids)]
            completions = [[*tokens(random.Random(s).randrange(14), s), STOP][:12] for s in seeds]
            return completions if trainer_class is trl.RLOOTrainer else (completions, None, None)

    return Scripted


def token_sum(completion_ids, **kwargs):
    return [sum(ids) % 7 / 7 for ids in completion_ids]


def train(
    trainer_class,
    config_class,
    rows,
    folder,
    *,
    model=None,
    device="cpu",
    resume=None,
    extra=None,
    **settings,
):
    model = model or {}
    decoder(**model | {"lora": False}).save_pretrained(folder / "model")
    policy = decoder(**model)
    policy.config.name_or_path = str(folder / "model")  # TRL loads the reference from here.
    defaults = {"max_steps": 2, "optim": "sgd", "learning_rate": 0.02, "max_grad_norm": 0, "logging_steps": 1}
    defaults |= {"use_cpu": device == "cpu", "bf16": False, "gradient_checkpointing": False}
    defaults |= {"save_strategy": "no", "report_to": [], "disable_tqdm": True}
    run = Run(counts=count_tokens(policy))
    run.trainer = trainer_class(
        model=policy,
        args=config_class(str(folder / "out"), **defaults | settings),
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer(),
        callbacks=[run],
        **extra or {},
    )
    run.trainer.train(resume_from_checkpoint=resume)
    return run


def train_grpo(
    trainer_class, folder, *, reward=token_sum, prompts=PROMPTS, config=trl.GRPOConfig, extra=None, **settings
):
    defaults = {"num_generations": 4, "per_device_train_batch_size": 8, "max_completion_length": 12}
    defaults |= {"pad_to_multiple_of": 8}
    rows, extra = [{"prompt": prompt} for prompt in prompts], {"reward_funcs": reward} | (extra or {})
    return train(trainer_class, config, rows, folder, extra=extra, **defaults | settings)
