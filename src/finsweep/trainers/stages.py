"""The training stages. Each starts from a Hugging Face folder and leaves one in `session.work / "model"`."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trl
from datasets import Dataset

from finsweep.config.training import DPO, GRPO, PPO, ModelConfig, PromptConfig, RewardConfig, SFTConfig
from finsweep.grading import Grader
from finsweep.models.loading import load_encoder
from finsweep.models.vllm_engine import uses_vllm
from finsweep.prompts import Encoder, Prompt
from finsweep.records import Problem
from finsweep.rewards import WEIGHTS, Reward
from finsweep.trainers import rows, vllm_rollouts, weights
from finsweep.trainers.arguments import arguments, rollout_arguments
from finsweep.trainers.dpo import DPOTrainer
from finsweep.trainers.grpo import GRPOTrainer
from finsweep.trainers.pairs import Pair, make_pairs
from finsweep.trainers.ppo import PPOConfig, PPOTrainer
from finsweep.trainers.probes import Dev, Rollouts
from finsweep.trainers.session import Session
from finsweep.trainers.shared import SharesPrompts
from finsweep.trainers.supervisor import Probe, Supervisor

__all__ = ["Session", "make_pairs", "train_rl", "train_sft"]

# On an ungraded rollout TRL would print the response, which may be private. We count those instead.
logging.getLogger("trl.trainer.grpo_trainer").addFilter(lambda r: "returned `None`" not in r.getMessage())


@dataclass(frozen=True)
class _Stage:
    parent: Path
    model: ModelConfig
    encoder: Encoder
    session: Session

    def trainer(self, kind: Any, args: Any, table: Sequence[Any], length: int, **more: Any) -> Any:
        """A trainer that will read `length` of the table's rows."""
        order = rows.schedule(len(table), length, self.session.seed)
        return kind(
            model=weights.load_policy(self.parent, self.model, self.encoder, args),
            args=args,
            train_dataset=Dataset.from_list(list(table)).select(order),
            processing_class=self.encoder.tokenizer,
            peft_config=weights.lora(self.model),
            **more,
        )

    def run(self, trainer: Any, probes: list[Probe], stride: int = 1) -> Supervisor:
        supervisor = Supervisor(trainer, self.session, self.model.checkpoint_seconds, probes, stride)
        supervisor.run()
        weights.export(trainer, self.parent, self.model, self.encoder, self.session.work / "model")
        return supervisor


class _SFTTrainer(SharesPrompts, trl.SFTTrainer):
    """Computes no padding, and no logits for the prompt."""

    def __init__(self, **kwargs: Any) -> None:
        self.share_prompts, self.ref_model = True, None
        super().__init__(**kwargs)
        self._start_sharing()


def train_sft(
    parent: Path,
    problems: Sequence[Problem],
    *,
    model: ModelConfig,
    prompt: PromptConfig,
    sft: SFTConfig,
    session: Session,
) -> dict[str, Any]:
    """Fine-tune on the verified responses, and return the run's statistics."""
    stage = _Stage(parent, model, load_encoder(parent, model, prompt), session)
    sft = sft.for_model(model)
    assert sft.batch

    def row(problem: Problem) -> tuple[Prompt, dict[str, np.ndarray]]:
        example = stage.encoder.example(problem)
        ids = np.array(example.prompt.ids + example.target, dtype=np.int32)
        labels = np.where(np.arange(len(ids)) < len(example.prompt.ids), -100, ids)
        return example.prompt, {"input_ids": ids, "labels": labels}

    table, tally = rows.encode(problems, row, sft.steps and sft.steps * sft.batch, session.seed)
    steps = sft.steps or math.ceil((sft.epochs or 1) * len(table) / sft.batch)
    ready: dict[str, Any] = {
        "max_steps": steps,
        "max_length": None,
        "dataset_kwargs": {"skip_prepare_dataset": True},
    }
    args = arguments(trl.SFTConfig, sft, model, session, most=model.micro_batch, **ready)
    stage.run(stage.trainer(_SFTTrainer, args, table, steps * sft.batch), [])
    return {"steps": steps} | tally.report()


def train_rl(
    parent: Path,
    problems_or_pairs: Sequence[Any],
    dev: Sequence[Problem],
    *,
    model: ModelConfig,
    prompt: PromptConfig,
    algo: GRPO | PPO | DPO,
    reward: RewardConfig,
    grader: Grader,
    session: Session,
) -> dict[str, Any]:
    """Train GRPO or PPO on problems, or DPO on the pairs of `make_pairs`, and return the run's statistics.

    The reference model is `parent`, which has any earlier LoRA merged in.
    """
    stage = _Stage(parent, model, load_encoder(parent, model, prompt), session)
    algo = algo.for_model(model)
    if isinstance(algo, DPO):
        return _train_dpo(stage, problems_or_pairs, dev, algo, grader)
    return _train_on_policy(stage, problems_or_pairs, dev, algo, Reward(reward, prompt.format, grader))


class _EncodedDPOTrainer(DPOTrainer):
    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        return dataset


def _train_dpo(
    stage: _Stage, pairs: Sequence[Pair], dev: Sequence[Problem], algo: DPO, grader: Grader
) -> dict[str, Any]:
    assert algo.steps and algo.batch
    own: dict[str, Any] = {"beta": algo.beta, "loss_type": ["sigmoid"], "max_length": None}
    args = arguments(
        trl.DPOConfig, algo, stage.model, stage.session, most=stage.model.micro_batch // 2, **own
    )
    trainer = stage.trainer(_EncodedDPOTrainer, args, pairs, algo.steps * algo.batch)
    stage.run(trainer, [Dev(trainer, dev, stage.encoder, grader, algo).metrics])
    return {"steps": algo.steps, "notes": _sharing_notes(trainer)}


def _train_on_policy(
    stage: _Stage, problems: Sequence[Problem], dev: Sequence[Problem], algo: GRPO | PPO, reward: Reward
) -> dict[str, Any]:
    assert algo.steps and algo.batch
    length = math.ceil(algo.steps / algo.epochs) * algo.batch

    def row(problem: Problem) -> tuple[Prompt, tuple[Problem, Prompt]]:
        prompt = stage.encoder.prompt(problem, algo.max_new_tokens or 0)
        return prompt, (problem, prompt)

    encoded, tally = rows.encode(problems, row, length, stage.session.seed)
    kind, config = (PPOTrainer, PPOConfig) if isinstance(algo, PPO) else (GRPOTrainer, trl.GRPOConfig)
    own = {"group": algo.samples, "most": stage.model.micro_batch} | rollout_arguments(algo)
    own |= _vllm_arguments(stage, algo, [prompt for _, prompt in encoded], dev)
    args = arguments(config, algo, stage.model, stage.session, **own)
    rollouts = Rollouts(encoded, stage.encoder, reward, algo, args.process_index)
    table = [{"prompt": str(number)} for number in range(len(encoded))]
    trainer = stage.trainer(kind, args, table, length, reward_funcs=rollouts.total)
    trainer._tokenize_prompts = rollouts.tokenize
    engine = vllm_rollouts.VLLMRollouts(trainer, stage.session.vllm).greedy if args.use_vllm else None
    scoring = Dev(trainer, dev, stage.encoder, reward.grader, algo, engine)
    probes: list[Probe] = [rollouts.metrics, scoring.metrics]
    health = _health(stage.run(trainer, probes, algo.epochs), reward)
    report = tally.report()
    report["notes"] += _health_notes(health) + _sharing_notes(trainer)
    return {"steps": algo.steps} | health | report


def _vllm_arguments(
    stage: _Stage, algo: GRPO | PPO, prompts: list[Prompt], dev: Sequence[Problem]
) -> dict[str, Any]:
    if not uses_vllm(stage.session.vllm, stage.model):
        return {}
    on_dev = [stage.encoder.prompt(problem, algo.max_new_tokens or 0) for problem in dev if algo.dev_every]
    longest = max(len(prompt.ids) for prompt in prompts + on_dev)
    return vllm_rollouts.arguments(stage.session.vllm, algo, stage.parent, longest)


def _health(run: Supervisor, reward: Reward) -> dict[str, Any]:
    """Shares over the whole run. `affects` has the share of groups that each weight could change."""
    affects = {name: run.mean(f"affects/{name}") for name in [*WEIGHTS.values(), *reward.extra]}
    shares = {name: run.mean(f"train/{name}") for name in ("no_signal", "ungraded", "cut_off")}
    return shares | {"affects": {name: share for name, share in affects.items() if share is not None}}


def _health_notes(health: dict[str, Any]) -> list[str]:
    notes = []
    if (share := health["no_signal"]) >= 0.9:
        why = "The problems are too easy or too hard for the SFT model."
        notes.append(
            f"{'No' if share == 1 else 'Almost no'} learning signal: in {share:.0%} of groups every rollout "
            f"had the same reward. {'The judge mostly failed.' if health['ungraded'] > 0.5 else why}"
        )
    if share := health["ungraded"]:
        notes.append(f"{share:.1%} of rollouts could not be graded and were left out of training.")
    if (share := health["cut_off"]) >= 0.25:
        notes.append(f"{share:.0%} of rollouts were cut off at algo.max_new_tokens and counted as wrong.")
    return notes


def _sharing_notes(trainer: Any) -> list[str]:
    if trainer.share_prompts:
        return []
    return [
        "This architecture cannot share a prompt between responses, so training took the slower plain path."
    ]
