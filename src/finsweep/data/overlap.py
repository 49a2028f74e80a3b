"""Telling when two rows are about the same thing, even if two sources lay it out differently.

Sources print a report each in their own way, but its figures stay the same. So a document is known by a
sample of its figures: those with the lowest hashes, which two layouts of one page will both pick.
"""

import heapq
import re
import unicodedata
from functools import lru_cache
from itertools import combinations

from finsweep.data.hashing import digest
from finsweep.records import Problem

SAMPLE = 8
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")


def fingerprints(problem: Problem) -> set[str]:
    """Short hashes, free of text. Two problems that share one share a document or a question."""
    marks = question_prints(problem)
    if problem.cluster:
        marks.add(digest("cluster", problem.cluster))
    if problem.context and not problem.origin:
        text, figures = _document(problem.context)
        marks.add(digest("document", *(figures if len(figures) == SAMPLE else [text])))
    return marks


def question_prints(problem: Problem) -> set[str]:
    """Two problems that share one ask the same of the same document. Wording alone is not enough."""
    if problem.origin:
        return {digest("origin", problem.origin)}
    asked = digest(_plain(problem.question), *sorted(map(_plain, problem.options)))
    text, figures = _document(problem.context)
    marks = {digest(asked, text), *(digest(asked, *pair) for pair in combinations(figures[:4], 2))}
    if gold := _NUMBER.search(problem.gold):
        # A table without its page has few of the page's figures. With an equal answer, one is enough.
        digits = f"{float(gold[0].replace(',', '')):.2e}"[:4]
        marks |= {digest(asked, "gold", digits, figure) for figure in figures if figure != _digits(gold[0])}
    return marks


def _plain(text: str) -> str:
    return re.sub(r"[^\w+*/^<>=%]+", "", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=2048)
def _document(context: str) -> tuple[str, tuple[str, ...]]:
    """A hash of the text, and a sample of the figures that are telling: three digits or more, and no year."""
    figures = {_digits(number) for number in set(_NUMBER.findall(context)) if not _YEAR.fullmatch(number)}
    telling = (figure for figure in figures if len(figure) > 2)
    return digest(*context.casefold().split()), tuple(heapq.nsmallest(SAMPLE, telling, key=digest))


def _digits(number: str) -> str:
    return number.replace(",", "").replace(".", "").strip("0")
