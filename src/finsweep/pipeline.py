"""The stages of one run: what each depends on, and how it is made.

    model -> sft -> (pairs) -> rl -> answers -> verdicts

Problems are prepared beforehand and enter keys by their content, so a setting that leaves a stage's rows as
they were does not run it again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from finsweep import data, evaluate, grading, prompts, rewards, systems, user_code
from finsweep.config.root import Config
from finsweep.config.sampling import Sampling
from finsweep.config.training import DPO, NoRL
from finsweep.corpus import workflow
from finsweep.data import load_problems
from finsweep.disk import append_lines, read_json, write_json
from finsweep.models import tiny
from finsweep.store import Record, Stage, Store, digest
from finsweep.trainers.versions import VERSIONS

METRICS = "metrics.jsonl"
_NOT_IN_PAIRS = (
    "lr",
    "beta",
    "schedule",
    "warmup",
    "weight_decay",
    "max_grad_norm",
    "dev_every",
    "dev_problems",
)
Make = Callable[[Stage, Path], Record]


@dataclass(frozen=True)
class Rows:
    """Stored problems."""

    path: Path
    content: str
    asked: str
    """A digest of only what prompts are made from, so that a corrected gold needs no new answers."""
    paired: bool
    """Whether every row has a verified and a failed response for DPO."""
    sources: list[str]


@dataclass(frozen=True)
class Checkpoint:
    """A model: what it is, where it lies, and the stages that lead to it."""

    identity: Any
    folder: Path | None
    """None for a model behind an API."""
    stages: tuple[Stage, ...] = ()

    def then(self, store: Store, *stages: Stage) -> "Checkpoint":
        return Checkpoint(stages[-1].key, store.path(stages[-1]) / "model", (*self.stages, *stages))


def tiny_model(cfg: Config) -> Checkpoint:
    vocabulary = {"templates": digest(prompts.templates()), "data": data.VERSION}
    stage = Stage("model", "tiny model", cfg.model.tiny.identity() | {"version": tiny.VERSION} | vocabulary)
    return Checkpoint(None, None).then(Store(cfg.store), stage)


def sft(cfg: Config, base: Checkpoint, rows: Rows) -> Checkpoint:
    inputs = _training(cfg, base, rows) | {
        "version": VERSIONS["sft"],
        "sft": cfg.sft.for_model(cfg.model).identity(),
    }
    return base.then(Store(cfg.store), Stage("sft", "sft", inputs, _reads(base, rows)))


def rl(cfg: Config, start: Checkpoint, rows: Rows, dev: Rows) -> Checkpoint:
    store, algo = Store(cfg.store), cfg.algo.for_model(cfg.model)
    inputs = _training(cfg, start, rows) | {"algo": algo.identity()}
    reads = _reads(start, rows) | {"dev": str(dev.path)}
    own = {"version": VERSIONS[algo.name], "dev": dev.content}
    if not isinstance(algo, DPO):
        reward = cfg.reward.identity() | {"version": rewards.VERSION, "code": user_code.digests(cfg.reward)}
        return start.then(
            store, Stage("rl", algo.name, inputs | own | {"reward": reward} | _grader(cfg), reads)
        )
    graded = algo.pairs == "sampled" or (algo.pairs == "auto" and not rows.paired)
    drawing = {name: value for name, value in algo.identity().items() if name not in _NOT_IN_PAIRS}
    making = inputs | {"version": VERSIONS["pairs"], "algo": drawing} | (_grader(cfg) if graded else {})
    pairs = Stage("pairs", "pairs", making, reads)
    reads = reads | {"pairs": str(store.path(pairs) / "pairs.json")}
    return start.then(store, pairs, Stage("rl", algo.name, inputs | own | {"pairs": pairs.key}, reads))


def scoring(cfg: Config, checkpoint: Checkpoint, benchmark: str, rows: Rows) -> list[Stage]:
    sampling = cfg.eval.sampling(benchmark, cfg.model)
    inputs = _prompting(cfg, rows) | {
        "version": evaluate.VERSIONS["answers"],
        "parent": checkpoint.identity,
        "problems": rows.asked,
        "sampling": sampling.identity(),
        "seed": cfg.eval.seed if sampling.temperature else 0,
    }
    if cfg.workflow.start:
        inputs["workflow"] = workflow.identity(cfg.workflow)
    reads = _reads(checkpoint, rows)
    answers = Stage("answers", f"answer {benchmark}", inputs, reads)
    inputs = _grader(cfg) | {
        "version": evaluate.VERSIONS["verdicts"],
        "answers": answers.key,
        "benchmark": benchmark,
        "problems": rows.content,
        "protocol": cfg.eval.protocol,
    }
    reads = reads | {"answers": str(Store(cfg.store).path(answers))}
    return [answers, Stage("verdicts", f"grade {benchmark}", inputs, reads)]


def _prompting(cfg: Config, rows: Rows) -> Record:
    used = {k: v for k, v in cfg.prompt.instructions.items() if any(s.startswith(k) for s in rows.sources)}
    prompt = cfg.prompt.identity() | {"version": prompts.VERSION, "templates": digest(prompts.templates())}
    prompt["instructions"] = used
    return {"prompt": prompt, "model": {"window": cfg.model.window, "precision": cfg.model.precision}}


def _training(cfg: Config, parent: Checkpoint, rows: Rows) -> Record:
    # The parent stands for the settings that name a model, and the filled-in defaults for its scale.
    model = {k: v for k, v in cfg.model.identity().items() if k not in ("name", "revision", "tiny", "scale")}
    return _prompting(cfg, rows) | {
        "model": model,
        "parent": parent.identity,
        "problems": rows.content,
        "seed": cfg.seed,
    }


def _grader(cfg: Config) -> Record:
    return {"grader": {"version": grading.VERSION, "judge": cfg.judge.identity()}}


def _reads(parent: Checkpoint, rows: Rows) -> dict[str, str]:
    return {"problems": str(rows.path)} | ({"model": str(parent.folder)} if parent.folder else {})


def imports(stages: Iterable[Stage]) -> list[str]:
    """The slow imports that making `stages` needs."""
    kinds = {stage.kind for stage in stages if stage.kind != "answers" or "model" in stage.reads}
    if kinds & {"sft", "pairs", "rl"}:
        return ["finsweep.trainers.stages"]
    return ["finsweep.models.answering", "finsweep.models.loading"] if kinds & {"model", "answers"} else []


@dataclass
class Runner:
    """Makes stages in this process. Each method fills the work folder and returns the stage's statistics."""

    cfg: Config
    should_stop: Callable[[], bool]
    trainer_args: dict[str, Any] = field(default_factory=dict)
    logged: Callable[[int], None] = lambda step: None
    """Called on the main rank once a training step's metrics are on disk."""
    _system: systems.System | None = None
    _graders: list[grading.Grader] = field(default_factory=list)

    def make(self, stage: Stage, work: Path) -> Record:
        """What endpoints cost is written down by every rank and attempt, also one that fails."""
        self._graders.clear()
        before = self._usd()
        try:
            return getattr(self, f"_{stage.kind}")(stage, work)
        finally:
            if usd := self._usd() - before:
                write_json(work / f"{uuid4().hex}.usd", usd)

    def _usd(self) -> float:
        return sum(grader.spend["usd"] or 0 for grader in self._graders) + getattr(self._system, "usd", 0)

    def _model(self, stage: Stage, work: Path) -> Record:
        tiny.build(work / "model", self.cfg.model)
        return {}

    def _sft(self, stage: Stage, work: Path) -> Record:
        from finsweep.trainers.stages import train_sft

        cfg, parent, problems = self.cfg, Path(stage.reads["model"]), load_problems(stage.reads["problems"])
        session = self._session(work)
        result = train_sft(parent, problems, model=cfg.model, prompt=cfg.prompt, sft=cfg.sft, session=session)
        evaluate.remember_training(work / "model", parent, problems)
        return result

    def _pairs(self, stage: Stage, work: Path) -> Record:
        from finsweep.trainers.stages import make_pairs

        cfg, parent, problems = self.cfg, Path(stage.reads["model"]), load_problems(stage.reads["problems"])
        grader = self._grader()
        settings: Record = {"model": cfg.model, "prompt": cfg.prompt, "algo": cfg.algo, "seed": cfg.seed}
        pairs, result = make_pairs(parent, problems, grader=grader, session=self._session(work), **settings)
        write_json(work / "pairs.json", pairs)
        return result | {"judge": grader.spend}

    def _rl(self, stage: Stage, work: Path) -> Record:
        from finsweep.trainers.stages import train_rl

        cfg, parent, problems = self.cfg, Path(stage.reads["model"]), load_problems(stage.reads["problems"])
        grader = self._grader()
        assert not isinstance(cfg.algo, NoRL)
        result = train_rl(
            parent,
            read_json(Path(stage.reads["pairs"])) if "pairs" in stage.reads else problems,
            load_problems(stage.reads["dev"]),
            model=cfg.model,
            prompt=cfg.prompt,
            algo=cfg.algo,
            reward=cfg.reward,
            grader=grader,
            session=self._session(work),
        )
        evaluate.remember_training(work / "model", parent, problems)
        return result | {"judge": grader.spend}

    def _answers(self, stage: Stage, work: Path) -> Record:
        def report(progress: float) -> None:
            append_lines(work / METRICS, [{"step": 0, "metrics": {"train/progress": progress}}])

        if self._system is None:  # All of a run's benchmarks are answered by one loaded model.
            self._system = systems.load(self.cfg, stage.reads.get("model"))
        problems, sampling = load_problems(stage.reads["problems"]), Sampling(**stage.inputs["sampling"])
        return evaluate.answer_all(self._system, problems, sampling, work, report, self.should_stop)

    def _verdicts(self, stage: Stage, work: Path) -> Record:
        grader = self._grader(self.cfg.eval.protocol)
        return evaluate.grade_all(self.cfg, stage, grader, work) | {"judge": grader.spend}

    def _grader(self, protocol: Any = "finsweep") -> grading.Grader:
        self._graders.append(grading.Grader(self.cfg.judge, Store(self.cfg.store).llm_cache, protocol))
        return self._graders[-1]

    def _session(self, work: Path) -> Any:
        from finsweep.trainers.stages import Session

        def log(step: int, metrics: dict[str, float]) -> None:
            append_lines(work / METRICS, [{"step": step, "metrics": metrics}])
            self.logged(step)

        return Session(work, self.cfg.seed, log, self.should_stop, self.trainer_args, self.cfg.launch.vllm)
