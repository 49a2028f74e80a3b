"""One stage of training: what an algorithm is given, and the ways that it can train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from datasets import Dataset

from finsweep.config.algorithm import RLConfig
from finsweep.config.llm import JudgeConfig
from finsweep.config.root import Config
from finsweep.config.training import Optimised
from finsweep.grading import Grader
from finsweep.models.generation import Engine
from finsweep.models.loading import load_encoder
from finsweep.prompts import Encoder, Prompt
from finsweep.records import Problem
from finsweep.rewards import Reward
from finsweep.trainers import rows, weights
from finsweep.trainers.arguments import arguments
from finsweep.trainers.dev import Dev
from finsweep.trainers.drop_in import EncodedRows, start_sharing
from finsweep.trainers.session import Session
from finsweep.trainers.supervisor import Measure, Supervisor

__all__ = ["Session", "Training"]
T = TypeVar("T")


@dataclass
class Training:
    """Starts from a Hugging Face folder, and leaves one in `session.work / "model"`."""

    cfg: Config
    start: Path
    """Also the reference model. Any earlier LoRA is merged in."""
    problems: Sequence[Problem]
    session: Session
    grader: Grader = field(default_factory=lambda: Grader(JudgeConfig(), Path()))
    dev: Sequence[Problem] = ()
    pairs: Sequence[Any] = ()
    """Those that were made beforehand, for an algorithm that has `pair_settings`."""
    result: dict[str, Any] = field(default_factory=dict)
    """The stage's statistics."""
    notes: list[str] = field(default_factory=list)
    """What the report should say about the run."""
    tally: rows.Tally = field(default_factory=rows.Tally)

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.start, self.cfg.model, self.cfg.prompt)

    @cached_property
    def reward(self) -> Reward:
        return Reward(self.cfg.reward, self.cfg.prompt.format, self.grader)

    @property
    def algo(self) -> RLConfig:
        assert isinstance(self.cfg.algo, RLConfig)
        return self.cfg.algo

    def report(self) -> dict[str, Any]:
        return self.result | {
            "rows": self.tally.sources,
            "notes": self.tally.notes() + self.notes,
        }

    def encode(self, row: Callable[[Problem], tuple[Prompt, T]], most: int | None) -> list[T]:
        """The rows of up to `most` problems that fit, drawn at random. The rest are never tokenised."""
        return rows.encode(self.problems, row, most, self.session.seed, self.tally)

    def fit(
        self,
        trainer_class: Any,
        config_class: Any,
        table: Sequence[Any],
        *,
        sequences: int = 1,
        settings: Optimised | None = None,
        **for_trl: Any,
    ) -> None:
        """Train one of TRL's trainers on rows of token ids, each of which makes so many `sequences`."""
        settings, steps = settings or self.algo, for_trl.pop("max_steps", None) or self.algo.steps
        most = self.cfg.model.micro_batch // sequences
        args = arguments(
            config_class, settings, self.cfg.model, self.session, most=most, max_steps=steps, **for_trl
        )
        kind = type(trainer_class.__name__, (EncodedRows, trainer_class), {})
        self.run(self.trainer(kind, args, table, steps * settings.batch))

    def trainer(self, trainer_class: Any, args: Any, table: Sequence[Any], length: int, **more: Any) -> Any:
        """A trainer that will read `length` of the table's rows."""
        order = rows.schedule(len(table), length, self.session.seed)
        return trainer_class(
            model=weights.load_policy(self.start, self.cfg.model, self.encoder, args),
            args=args,
            train_dataset=Dataset.from_list(list(table)).select(order),
            processing_class=self.encoder.tokenizer,
            peft_config=weights.lora(self.cfg.model),
            **more,
        )

    def run(
        self, trainer: Any, measures: Sequence[Measure] = (), stride: int = 1, engine: Engine | None = None
    ) -> Supervisor:
        """Train to the end, scoring dev on the way, and write the model."""
        if not start_sharing(trainer):
            self.notes.append(
                "This architecture cannot share a prompt between responses, "
                "so training took the slower plain path."
            )
        if self.dev:
            measures = [
                *measures,
                Dev(trainer, self.dev, self.encoder, self.grader, self.algo, engine).metrics,
            ]
        supervisor = Supervisor(trainer, self.session, self.cfg.model.checkpoint_seconds, measures, stride)
        supervisor.run()
        weights.export(trainer, self.start, self.cfg.model, self.encoder, self.session.work / "model")
        self.result["steps"] = trainer.state.max_steps
        return supervisor
