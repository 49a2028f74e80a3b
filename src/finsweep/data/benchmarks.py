"""Test sets."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finsweep.config.data import Benchmarks, DataConfig
from finsweep.data.catalog import get_source
from finsweep.data.hashing import position
from finsweep.data.source import Source
from finsweep.errors import UserError
from finsweep.records import Language, Problem


@dataclass(frozen=True)
class Benchmark:
    problems: list[Problem]
    report: dict[str, Any]
    """`benchmark`, `rows`, `available` (before `limit`), `skipped` (by reason) and `notes`."""


def benchmark_names(benchmarks: Benchmarks | Iterable[str] | None, cfg: DataConfig) -> list[str]:
    """The benchmarks to score, checked. With none given, those that go with the training data."""
    names = list(benchmarks.benchmarks if isinstance(benchmarks, Benchmarks) else benchmarks or ())
    if not names:
        for name in cfg.sft_weights | cfg.rl_weights | dict.fromkeys(cfg.sources):
            source = get_source(name, cfg)
            names += [name] if source.has("test") else source.benchmarks
    if not names:
        raise UserError(
            "The training data has no test set. Choose an `eval`, or give a source `test` or `test_share`."
        )
    return [_benchmark(name, cfg).name for name in dict.fromkeys(names)]


def benchmark_language(name: str, cfg: DataConfig) -> Language | None:
    """None for a user's source that does not declare one."""
    return _benchmark(name, cfg).language


def benchmark_inputs(name: str, cfg: DataConfig, *, data_dir: Path | None = None) -> dict[str, Any]:
    """The settings and local files that decide what `load_benchmark` returns. Downloads what is missing."""
    return {"name": name, **_benchmark(name, cfg).inputs("test", data_dir)}


def load_benchmark(
    name: str, cfg: DataConfig, *, data_dir: Path | None = None, limit: int | None = None
) -> Benchmark:
    """A source's test split. `limit` takes the same random sample every time, in the source's order."""
    source = _benchmark(name, cfg)
    available, skipped = source.load("test", data_dir)
    chosen = set(sorted((problem.id for problem in available), key=position)[:limit])
    problems = [problem for problem in available if problem.id in chosen]
    report = {
        "benchmark": name,
        "rows": len(problems),
        "available": len(available),
        "skipped": dict(skipped),
        "notes": [f"{name}: {source.note}"] if source.note else [],
    }
    return Benchmark(problems, report)


def _benchmark(name: str, cfg: DataConfig) -> Source:
    source = get_source(name, cfg)
    if not source.has("test"):
        instead = f" These go with it: {', '.join(source.benchmarks)}." if source.benchmarks else ""
        raise UserError(f"'{name}' has no test set, so it cannot be a benchmark.{instead}")
    return source
