"""The data behind the page's item browser."""

import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from finsweep.report.analysis import Analysis
from finsweep.report.wording import benchmark_label

EMBEDDED_BYTES = 12_000_000
"""How much text the page itself holds. The rest goes in files beside it, read when an item is opened."""
ANSWERS_PER_CHUNK = 1500
PREVIEW = 160
ANSWER_FIELDS = ["run", "correct", "cut_off", "response", "extracted", "reason"]


def browser_data(analysis: Analysis, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """The index of items, and the chunks of text to embed. Further chunks are written to `folder`."""
    study = analysis.study
    rows = study.rows[~study.items["private"].to_numpy()[study.rows["position"]]]
    asked = pd.DataFrame({name: _first(rows, name, len(study.items)) for name in ("question", "gold")})

    # Items that the runs disagree on most are the likeliest to be opened, so they are embedded first.
    graded = np.maximum((~np.isnan(study.scores)).sum(axis=0), 1)
    order = np.argsort(np.abs(np.nansum(study.scores, axis=0) / graded - 0.5), kind="stable")
    chunk_of = np.empty(len(order), int)
    chunk_of[order] = np.cumsum(study.answers.sum(axis=0)[order]) // ANSWERS_PER_CHUNK
    chunk_of = np.unique(chunk_of, return_inverse=True)[1]

    for stale in folder.glob("chunk-*.js"):
        stale.unlink()
    embedded, size = [], 0
    for number, text in enumerate(_chunks(rows, asked, chunk_of)):
        size += len(text)
        if size <= EMBEDDED_BYTES:
            embedded.append(text)
        else:
            folder.mkdir(exist_ok=True)
            (folder / f"chunk-{number}.js").write_text(f"receiveChunk({number},{text})", encoding="utf-8")

    first = next(iter(analysis.comparisons.query("method != 'base'").itertuples()), None)
    starts = [run.method for run in study.runs]
    index = {
        "runs": [analysis.labels[r.method] + f", seed {r.seed}" * bool(r.seed) for r in study.runs],
        "start": [starts.index(m) for m in (first.baseline, first.method)] if first else [0, len(starts) - 1],
        "benchmarks": [benchmark_label(name) for name in study.benchmarks],
        "benchmark": pd.factorize(study.items["benchmark"])[0].tolist(),
        "ids": study.items["item"].tolist(),
        "private": np.flatnonzero(study.items["private"]).tolist(),
        "previews": [_preview(question) for question in asked["question"].tolist()],
        "chunk": chunk_of.tolist(),
        "verdicts": _verdicts(study.scores, study.answers),
    }
    return index, embedded


def script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _chunks(rows: pd.DataFrame, asked: pd.DataFrame, chunk_of: np.ndarray) -> Iterator[str]:
    """For each chunk, {item: [question, gold, answers]} as JSON, made one at a time to save memory."""
    owner = chunk_of[rows["position"]]
    order = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[order], np.arange(chunk_of.max() + 2))
    answers = rows[["position", *ANSWER_FIELDS]].fillna({"correct": -1, "cut_off": 0})
    answers = answers.astype({"correct": int, "cut_off": int}).take(order)
    questions, golds = asked["question"].tolist(), asked["gold"].tolist()
    for start, end in pairwise(starts):
        part = answers.iloc[start:end]
        items: dict[int, list[Any]] = {}
        for position, *answer in zip(*(part[name].tolist() for name in part), strict=True):
            items.setdefault(position, [questions[position], golds[position], []])[2].append(answer)
        yield script_json(items)


def _first(rows: pd.DataFrame, column: str, items: int) -> pd.Series:
    stated = rows["position"][rows[column] != ""].drop_duplicates()
    return rows[column].loc[stated.index].set_axis(stated).reindex(range(items), fill_value="")


def _preview(question: str) -> str:
    """Where a prompt is long, the question is at its end."""
    return " ".join((question if len(question) <= 3 * PREVIEW else f"…{question[-PREVIEW:]}").split())


def _verdicts(scores: np.ndarray, answers: np.ndarray) -> list[str]:
    """A letter per item: Right, Wrong, Partly right, Ungraded, or a dash where the run has no answer."""
    letters = np.select([answers == 0, np.isnan(scores), scores == 1, scores == 0], list(b"-URW"), ord("P"))
    return [row.tobytes().decode() for row in letters.astype(np.uint8)]
