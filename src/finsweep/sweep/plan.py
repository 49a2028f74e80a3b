"""From the arms of a sweep to its jobs: which there are, what they are called, and who makes each stage."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finsweep import data, pipeline
from finsweep.config.root import Config
from finsweep.corpus.mixes import as_sources
from finsweep.errors import Unavailable, UserError, unknown
from finsweep.pipeline import Checkpoint, Rows
from finsweep.store import Stage, digest, slug
from finsweep.sweep import hub
from finsweep.sweep.compose import Arm
from finsweep.sweep.job import Job
from finsweep.sweep.prepare import Prepared, Preparer
from finsweep.sweep.tuning import inert


@dataclass
class Run:
    """A checkpoint that an arm gives, with the stages that score it."""

    name: str
    """`base`, `sft`, or the algorithm."""
    arm: Arm
    base: Checkpoint
    data: list[Prepared]
    stages: list[Stage]
    parent: "Run | None"
    method: str = ""
    varied: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int | None:
        return None if self.parent is None else self.arm.config.seed


@dataclass
class Plan:
    runs: list[Run] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    """One for each run, parents first."""
    missing: dict[str, str] = field(default_factory=dict)
    """The benchmarks that are out of reach, and why."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """In a dry run, the models and training data that are out of reach, and why."""

    notes: list[str] = field(default_factory=list)
    """What the user should know before it runs."""

    def check_baseline(self, baseline: str | None) -> None:
        methods = {job.method for job in self.jobs}
        if baseline and baseline not in methods:
            raise unknown("baseline", baseline, methods)

    def prepared(self) -> list[Prepared]:
        return list({part.stage.key: part for run in self.runs for part in run.data}.values())


def plan(
    arms: Sequence[Arm], out: Path, preparer: Preparer, *, train: bool = True, tolerant: bool = False
) -> Plan:
    """With `tolerant`, a model or data set that is out of reach is listed and planned around."""
    result = Plan()
    own = [_benchmarks(arm.config, preparer, result.missing) for arm in arms]
    everyone = {name: rows for benchmarks in own for name, rows in benchmarks.items()}
    if not everyone and not tolerant:
        raise Unavailable("\n".join(["No benchmark is within reach.", *result.missing.values()]))
    runs = [
        run
        for arm, benchmarks in zip(arms, own, strict=True)
        for run in _runs(arm, everyone | benchmarks, preparer, train, result.unchecked if tolerant else None)
    ]
    _check_comparable(runs)
    _name(runs, varied_keys(arms))
    distinct: dict[tuple[str, int | None], Run] = {}
    for run in sorted(runs, key=lambda run: {"base": 0, "sft": 1}.get(run.name, 2)):
        distinct.setdefault((run.method, run.seed), run)
    result.runs = list(distinct.values())
    owners: dict[str, str] = {}
    result.jobs = [_job(run, out, owners) for run in result.runs]
    result.notes = inert.flags(result, preparer)
    return result


def _benchmarks(cfg: Config, preparer: Preparer, missing: dict[str, str]) -> dict[str, Prepared]:
    found = {}
    for name in (*data.benchmark_names(cfg.eval, as_sources(cfg)), *cfg.eval.also):
        try:
            if name not in missing:
                found[name] = preparer.benchmark(cfg, name)
        except Unavailable as error:
            missing[name] = str(error)
    return found


def _runs(
    arm: Arm,
    benchmarks: dict[str, Prepared],
    preparer: Preparer,
    train: bool,
    unchecked: dict[str, str] | None,
) -> list[Run]:
    cfg = arm.config
    train = train and cfg.algo.name != "none"
    if train and cfg.endpoint.model:
        raise UserError("A model behind an API cannot be trained: `endpoint` is for `finsweep eval`.")
    try:
        base = hub.base_model(cfg)
    except Unavailable as error:
        if unchecked is None:
            raise
        unchecked[cfg.model.name] = str(error)
        base = Checkpoint(cfg.model.name, None)
    checkpoints, used = {"base": base}, list(benchmarks.values())
    training: list[Prepared] = []
    if train:
        try:
            training = [preparer.training(cfg, base)]
            rows = training[0].rows
        except Unavailable as error:
            if unchecked is None:
                raise
            mix = as_sources(cfg)
            unchecked[f"training on {', '.join(mix.sft_weights | mix.rl_weights)}"] = str(error)
            rows = _unread(cfg)
        checkpoints["sft"] = start = pipeline.sft(cfg, base, rows["sft"])
        if cfg.algo.name != "sft":
            chosen = arm.choices["algo"]
            checkpoints[chosen] = pipeline.rl(cfg, start, rows["rl"], rows["dev"])
    runs: list[Run] = []
    for name, checkpoint in checkpoints.items():
        scoring = [pipeline.scoring(cfg, checkpoint, b, part.rows["test"]) for b, part in benchmarks.items()]
        stages = [*checkpoint.stages, *(stage for pair in scoring for stage in pair)]
        runs.append(
            Run(name, arm, base, training + used if runs else used, stages, runs[-1] if runs else None)
        )
    return runs


def _unread(cfg: Config) -> dict[str, Rows]:
    """Stand-ins for rows that cannot be read, which differ wherever the real ones could."""
    settings = as_sources(cfg).identity() | {"corpus": cfg.corpus.identity()}
    sft = {key: value for key, value in settings.items() if not key.startswith("rl_")}
    names = {"sft": digest(sft), "rl": digest([settings, cfg.language]), "dev": digest(settings)}
    return {split: Rows(Path(), name, name, paired=False, sources=[]) for split, name in names.items()}


def _check_comparable(runs: Sequence[Run]) -> None:
    """The report would refuse such results, so refuse them before they are paid for."""
    first: dict[str, dict[str, Any]] = {}
    for run in runs:
        cfg = run.arm.config
        for inputs in (stage.inputs for stage in run.stages if stage.kind == "verdicts"):
            name = inputs["benchmark"]
            terms = {
                "items (see `limit` and `data`)": inputs["problems"],
                "grader (see `judge` and `eval.protocol`)": (inputs["grader"], inputs["protocol"]),
                "token budget (set `eval.max_new_tokens`)": cfg.eval.sampling(name, cfg.model).max_new_tokens,
            }
            for term, value in first.setdefault(name, terms).items():
                if terms[term] != value:
                    raise UserError(f"The arms cannot be compared on {name}: they differ in their {term}.")


def varied_keys(arms: Sequence[Arm]) -> list[str]:
    keys = dict.fromkeys(key for arm in arms for key in arm.choices if key not in ("algo", "seed"))
    return [key for key in keys if len({_choice(arm, key) for arm in arms}) > 1]


def _name(runs: Sequence[Run], keys: list[str]) -> None:
    """An RL arm is named by all that was varied; base and SFT by only what makes a difference to them."""
    needed = {name: _deciding([run for run in runs if run.name == name], keys) for name in ("base", "sft")}
    for run in runs:
        run.varied = {k: run.arm.choices[k] for k in needed.get(run.name, keys) if k in run.arm.choices}
        run.method = " ".join([run.name, *(f"{key}={_text(value)}" for key, value in run.varied.items())])


def _deciding(runs: Sequence[Run], keys: list[str]) -> list[str]:
    """A smallest subset of `keys` whose values tell apart all the runs that differ."""
    results = [digest([run.base.identity, *(stage.key for stage in run.stages)]) for run in runs]

    def enough(subset: Iterable[str]) -> bool:
        names = [(run.seed, *(_choice(run.arm, key) for key in subset)) for run in runs]
        return len(set(names)) == len(set(zip(names, results, strict=True)))

    for key in reversed(keys):
        if enough(fewer := [other for other in keys if other != key]):
            keys = fewer
    return keys


def _choice(arm: Arm, key: str) -> str | None:
    return _text(arm.choices[key]) if key in arm.choices else None


def _text(value: Any) -> str:
    """A value as it is written in an override."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _job(run: Run, out: Path, owners: dict[str, str]) -> Job:
    """The first job that needs a stage makes it. Any job may build the tiny model, which takes no time."""
    name = slug(run.method) + ("" if run.seed is None else f"-seed{run.seed}")
    makers = {s.key: owners.setdefault(s.key, name) for s in run.stages if s.kind != "model"}
    return Job(
        method=run.method,
        seed=run.seed,
        folder=out / "jobs" / name,
        config=run.arm.config,
        varied=run.varied,
        parent=run.parent.method if run.parent and run.parent.parent else None,
        data=[part.stage for part in run.data],
        stages=run.stages,
        borrowed={key: maker for key, maker in makers.items() if maker != name},
    )
