"""A corpus on disk: one Parquet file per split, `corpus.json`, and a card that `datasets` reads."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from finsweep import data
from finsweep.config.root import Config
from finsweep.corpus.card import card
from finsweep.corpus.rows import Row
from finsweep.data.catalog import get_source
from finsweep.data.sources import built
from finsweep.disk import write_json
from finsweep.store import Record


def write(
    folder: Path, cfg: Config, rows: list[Row], sources: list[Record], models: list[Record], usd: float | None
) -> Record:
    """Returns the summary that the card is made from."""
    splits = _splits(rows, translated=cfg.corpus.recipe == "translate")
    for name, members in splits.items():
        _write_split(folder / f"{name}.parquet", members)
    origins = [get_source(report["source"], cfg.data) for report in sources]
    settings = cfg.corpus.identity()
    settings["filters"]["solvers"] = list(cfg.corpus.filters.solvers)
    summary = {
        "version": built.FORMAT,
        "settings": {name: value for name, value in settings.items() if name not in ("teacher", "verifier")},
        "sources": sources,
        "rows": len(rows),
        "flags": _count(flag for row in rows for flag in row.flags),
        "dropped": _count(row.why for row in splits.get("dropped", [])),
        "tries": _count(str(row.tries) for row in rows if row.verified and row.tries),
        "unverified": sum(bool(row.problem.trace) and not row.verified for row in rows),
        "failed": sum(row.fate == "failed" for row in rows),
        "splits": {name: len(members) for name, members in splits.items()},
        "models": models,
        "usd": usd,
        "private": any(row.problem.private for row in rows),
        "notes": [f"{source.name}: {source.note}" for source in origins if source.note],
        "related": sorted({name for source in origins for name in source.related}),
        "benchmarks": [n for s in origins for n in ([s.name] if s.has("test") else s.benchmarks)],
    }
    write_json(folder / built.MANIFEST, summary)
    (folder / "README.md").write_text(card(summary), encoding="utf-8")
    return summary


def _count(values: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(values).items()))


def _splits(rows: list[Row], *, translated: bool) -> dict[str, list[Row]]:
    """`hard` and `pairs` repeat rows of `sft` and `rl` that belong there too. Empty splits are left out."""
    splits = {
        "sft": [row for row in rows if row.fate == "sft"],
        "rl": [row for row in rows if row.fate == "rl"],
        "hard": [row for row in rows if row.fate in ("rl", "hard") and not row.verified],
        "pairs": [row for row in rows if row.verified and row.problem.failed_response],
        "original": [replace(row, problem=row.original) for row in rows if translated and row.verified],
        "dropped": [row for row in rows if row.fate in ("dropped", "failed")],
    }
    return {name: members for name, members in splits.items() if members}


def _write_split(path: Path, rows: list[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    text = pa.large_string()
    attempt = pa.struct({"step": text, "text": text, "passed": pa.bool_(), "reason": text})
    columns = {
        "original_question": pa.array([row.original.question for row in rows], text),
        "verified": pa.array([row.verified for row in rows], pa.bool_()),
        "tries": pa.array([row.tries for row in rows], pa.int64()),
        "flags": pa.array([row.flags for row in rows], pa.list_(text)),
        "why": pa.array([row.why for row in rows], text),
        "attempts": pa.array([list(map(asdict, row.attempts)) for row in rows], pa.list_(attempt)),
    }
    table = data.problem_table(row.problem for row in rows)
    for name, column in columns.items():
        table = table.append_column(name, column)
    pq.write_table(table, path, compression="zstd")
