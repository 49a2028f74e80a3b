"""Questions that need no document: CFLUE, EconLogicQA, GPQA and MATH-500."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from finsweep.data.hashing import digest, position
from finsweep.data.source import Skip
from finsweep.data.sources.common import NO_ANSWER
from finsweep.files import read_rows
from finsweep.records import Problem


def read_cflue(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("task", "question", "choices")):
        choices = ast.literal_eval(row["choices"]) if isinstance(row["choices"], str) else row["choices"]
        letters = set(re.findall("[A-Z]", row.get("answer") or ""))
        if not letters:
            yield NO_ANSWER
        elif not letters <= set(choices) or not "ABCDEFGH".startswith("".join(choices)):
            yield Skip("its letters do not match its options")
        else:
            yield Problem(
                id=digest(row["question"], *choices.values()),
                question=row["question"].strip(),
                context="",
                gold="".join(sorted(letters)),
                kind="choice",
                language="zh",
                cluster=digest(row["question"].strip()),
                options=tuple(str(option).strip() for option in choices.values()),
                multiple=row["task"] == "多项选择题",
                guidance=row.get("analysis") or None,
            )


def read_econ_logic_qa(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("Question", *"ABCD", "Answer")):
        order, options = re.findall("[A-D]", row["Answer"] or ""), tuple(row[letter] for letter in "ABCD")
        if sorted(order) != [*"ABCD"]:
            yield Skip("its answer is not an order of the four events")
        else:
            name = digest(row["Question"], *options)
            yield Problem(name, row["Question"], "", ", ".join(order), "order", options=options)


def read_gpqa(path: Path) -> Iterator[Problem]:
    """Its authors ask that the questions are not spread, so they are private."""
    answers = ("Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")
    for row in read_rows(path, columns=("Record ID", "Question", *answers)):
        texts = [row[column].strip() for column in answers]
        options = sorted(texts, key=lambda text: position(row["Record ID"], text))
        yield Problem(
            id=row["Record ID"],
            question=row["Question"].strip(),
            context="",
            gold="ABCD"[options.index(texts[0])],
            kind="choice",
            options=tuple(options),
            private=True,
            guidance=row.get("Explanation"),
        )


def read_math500(path: Path) -> Iterator[Problem]:
    for row in read_rows(path, columns=("unique_id", "problem", "answer")):
        yield Problem(
            row["unique_id"], row["problem"], "", row["answer"], "math", guidance=row.get("solution")
        )
