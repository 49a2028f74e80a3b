"""The runs of one arm: its base model and each model trained from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finsweep import pipeline
from finsweep.config.root import Config
from finsweep.corpus.mixes import as_sources
from finsweep.errors import Unavailable, UserError
from finsweep.launch.job import Job
from finsweep.stages.base import Checkpoint, Rows, RunStage
from finsweep.stages.model import base_model
from finsweep.store import digest
from finsweep.sweep.compose import Arm
from finsweep.sweep.prepare import Prepared, Preparer


@dataclass
class Run:
    """A checkpoint that an arm gives, with the stages that score it."""

    name: str
    """`base`, `sft`, or the algorithm."""
    arm: Arm
    base: Checkpoint
    data: list[Prepared]
    stages: list[RunStage]
    parent: "Run | None"
    method: str = ""
    varied: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int | None:
        return None if self.parent is None else self.arm.config.seed

    def job(self, folder: Path, makers: dict[str, str]) -> Job:
        """`makers` has, by key, the job that makes each stage. This job takes the stages not yet there."""
        own = {s.key: makers.setdefault(s.key, folder.name) for s in self.stages if not s.any_job_makes}
        return Job(
            method=self.method,
            seed=self.seed,
            folder=folder,
            settings=self.arm.config.model_dump(mode="json"),
            varied=self.varied,
            parent=self.parent.method if self.parent and self.name != "sft" else None,
            data=[part.stage for part in self.data],
            stages=self.stages,
            borrowed={key: maker for key, maker in own.items() if maker != folder.name},
        )


def runs_of(
    arm: Arm, benchmarks: Mapping[str, Prepared], preparer: Preparer, unchecked: dict[str, str] | None = None
) -> list[Run]:
    """With `unchecked`, a model or training data that is out of reach is listed there and planned around."""
    cfg, training = arm.config, []

    def out_of_reach(what: str, error: Unavailable) -> None:
        if unchecked is None:
            raise error
        unchecked[what] = str(error)

    try:
        base = base_model(cfg)
    except Unavailable as error:
        out_of_reach(cfg.model.name, error)
        base = Checkpoint({"name": cfg.model.name}, None)
    models = {"base": base}
    if cfg.algo.name != "none":
        if cfg.endpoint.model:
            raise UserError("A model behind an API cannot be trained: `endpoint` is for `finsweep eval`.")
        try:
            training = [preparer.training(cfg, base)]
        except Unavailable as error:
            mix = as_sources(cfg)
            out_of_reach(f"training on {', '.join(mix.sft_weights | mix.rl_weights)}", error)
        models |= pipeline.training(
            cfg, arm.choices["algo"], base, training[0].rows if training else _unread(cfg)
        )
    runs: list[Run] = []
    for name, model in models.items():
        scoring = [
            s for b, part in benchmarks.items() for s in pipeline.scoring(cfg, model, b, part.rows["test"])
        ]
        data = [*(training if runs else ()), *benchmarks.values()]
        runs.append(Run(name, arm, base, data, [*model.stages, *scoring], runs[-1] if runs else None, name))
    return runs


def _unread(cfg: Config) -> dict[str, Rows]:
    """Stand-ins for rows that cannot be read, which differ wherever the real ones could."""
    settings = as_sources(cfg).identity() | {"corpus": cfg.corpus.identity()}
    sft = {key: value for key, value in settings.items() if not key.startswith("rl_")}
    names = {"sft": digest(sft), "rl": digest([settings, cfg.language]), "dev": digest(settings)}
    return {split: Rows(Path(), name, name, paired=False, sources=[]) for split, name in names.items()}
