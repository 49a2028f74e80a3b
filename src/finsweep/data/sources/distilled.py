"""FinCoT and DianJin-R1-Data: finished prompts with a teacher's response, and no gold."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from finsweep.data.hashing import digest
from finsweep.data.source import Skip
from finsweep.data.sources.golds import derive_gold
from finsweep.files import read_rows
from finsweep.grading import language_of
from finsweep.records import Problem

NO_GOLD = Skip("no gold can be derived from its final response")
# What the publishers wrapped round each question. Our own instructions take its place.
_OPENING = re.compile(r"\A(?:(?:Please answer the given|假设你是一位|注意：).*\n\s*)+")
_CLOSING = re.compile(r"(?:\n\s*(?:Please (?:think|reason) step|请一步步思考).*|\s*Answer:)\s*\Z")
_OPTION = re.compile(r"^\s*([A-H])[.．、:)]\s*", re.MULTILINE)
_ORDERING = re.compile(r"\b(?:arrange|sequence|(?:logical|correct|chronological) order)", re.IGNORECASE)
_OUTPUT = re.compile(r"\s*<think>(.*)</think>\s*<answer>(.*)</answer>\s*", re.DOTALL)


def read_fincot(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("Question", "Reasoning_process", "Final_response")):
        problem = _problem(row["Question"], row["Reasoning_process"], row["Final_response"] or "")
        failed = row.get("Negative_response")
        if isinstance(problem, Problem) and failed:
            trace = row.get("Negative_reasoning_process") or None
            problem = replace(problem, failed_trace=trace, failed_response=failed.strip())
        yield problem


def read_dianjin(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("instruction", "output")):
        output = _OUTPUT.fullmatch(row["output"])
        yield _problem(row["instruction"], output[1], output[2]) if output else NO_GOLD


def _problem(prompt: str, trace: str | None, response: str) -> Problem | Skip:
    context, question, options = _unwrap(prompt)
    derived = derive_gold(
        response, ("order" if _ORDERING.search(question) else "choice") if options else None
    )
    if derived is None:
        return NO_GOLD
    return Problem(
        id=digest(prompt),
        question=question,
        context=context,
        gold=derived[0],
        kind=derived[1],
        language=language_of(question) or "en",
        options=options,
        multiple=bool(options) and "多选题" in prompt,
        trace=(trace or "").strip() or None,
        response=response.strip(),
    )


def _unwrap(prompt: str) -> tuple[str, str, tuple[str, ...]]:
    """The context, the question and the options of a finished prompt."""
    body = _OPENING.sub("", prompt.strip())
    body = body[:-300] + _CLOSING.sub("", _CLOSING.sub("", body[-300:]))
    context, _, question = body.rpartition("Question:")
    stem, *rest = _OPTION.split(question)
    letters, options = "".join(rest[::2]), tuple(option.strip() for option in rest[1::2])
    if len(options) < 2 or not ascii_uppercase.startswith(letters):
        stem, options = question, ()
    return context.strip().removeprefix("Context:").strip(), stem.strip(), options
