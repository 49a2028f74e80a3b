"""DocMath-Eval."""

from collections.abc import Iterator
from pathlib import Path

from finsweep.data.source import Skip
from finsweep.data.sources.common import NO_ANSWER, plain
from finsweep.files import read_rows
from finsweep.records import Problem

SUBSETS = ("simpshort", "compshort", "simplong", "complong")


def read(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("question_id", "question", "paragraphs")):
        if row.get("ground_truth") in (None, ""):
            yield NO_ANSWER
        else:
            context, gold = "\n".join(row["paragraphs"]), plain(round(float(row["ground_truth"]), 10))
            guidance = row.get("python_solution")
            yield Problem(row["question_id"], row["question"], context, gold, "numeric", guidance=guidance)
