"""What a stage is given by the process that makes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from finsweep import answerers
from finsweep.config.root import Config
from finsweep.disk import append_lines, write_json
from finsweep.grading import Grader
from finsweep.store import Store

METRICS = "metrics.jsonl"


@dataclass
class Context:
    cfg: Config
    should_stop: Callable[[], bool] = lambda: False
    logged: Callable[[int], None] = lambda step: None
    """Called on the main rank once a step's metrics are on disk."""
    trainer_args: dict[str, Any] = field(default_factory=dict)
    _answerer: answerers.Answerer | None = None
    _graders: list[Grader] = field(default_factory=list)

    def log(self, work: Path, step: int, metrics: dict[str, float]) -> None:
        append_lines(work / METRICS, [{"step": step, "metrics": metrics}])
        self.logged(step)

    def grader(self, protocol: str = "finsweep") -> Grader:
        self._graders.append(Grader(self.cfg.judge, Store(self.cfg.store).llm_cache, protocol))
        return self._graders[-1]

    def answerer(self, folder: str | None) -> answerers.Answerer:
        """All of a run's benchmarks are answered by one loaded model."""
        self._answerer = self._answerer or answerers.load(self.cfg, folder)
        return self._answerer

    @contextmanager
    def counting_dollars(self, work: Path) -> Iterator[None]:
        """What endpoints cost is written down by every rank and attempt, also one that fails."""
        self._graders.clear()
        before = self._usd()
        try:
            yield
        finally:
            if usd := self._usd() - before:
                write_json(work / f"{uuid4().hex}.usd", usd)

    def _usd(self) -> float:
        return sum(grader.spend["usd"] or 0 for grader in self._graders) + getattr(self._answerer, "usd", 0)
