"""Reads the one answer that a final response commits to. The gold plays no part, so there is one chance."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from finsweep.grading.layout import WINDOW, NoAnswer, Statement, hedged, last_announcement, statements
from finsweep.grading.text import plain, sentences

T = TypeVar("T")

OR = (
    r"\bor\b|\balternatively\b|\b(?:could|might|may|can) also\b|\balso possible\b"
    "|或[者许]?|也可能|也许|还是|也可以"
)
_ALTERNATIVE = re.compile(
    rf"\W*(?:(?:but |and )?(?:it|this|that|the answer) |但是?|答案)?(?:{OR}|maybe|perhaps)", re.I
)
_ENDS_IN_OR = re.compile(rf"(?:{OR})[\s$(]*$", re.I)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|sorry|correct(?:ion|ed|ing)|mistake|no|final|therefore|thus|so|round\w*)\b"
    "|不对|更正|最终|因此|所以",
    re.I,
)


class Reading(NamedTuple, Generic[T]):
    value: T
    text: str
    certain: bool = True


@dataclass(frozen=True)
class Reader(Generic[T]):
    """How answers of one kind are read from plain text."""

    opening: Callable[[str, str], Reading[T] | None]
    """The answer that a text opens with, given the words that lead up to it."""
    prose: Callable[[str], Reading[T] | None]
    """The answer that a text arrives at."""
    same: Callable[[T, T], bool] = operator.eq

    def read(self, final: str) -> Reading[T]:
        for statement in statements(final):
            lead, text = plain(statement.lead), plain(statement.text).strip()
            if statement.box is None:
                found = self.opening(text, lead) or self.prose(text)
            elif not (found := self.opening(text, lead) or self.prose(plain(statement.box))):
                raise NoAnswer("the box holds no answer of the expected kind", certain=False)
            if found:
                self._refuse_rivals(found, _rivals(statement, lead, text))
                return found
        text = plain(final[-WINDOW:])
        if found := self.prose(text):
            return found
        raise NoAnswer("no final answer was found", certain=False)

    def _refuse_rivals(self, found: Reading[T], rivals: Iterator[str]) -> None:
        for rival in rivals:
            other = self.opening(rival, "") or self.prose(rival)
            if other and not self.same(found.value, other.value):
                raise hedged()


def is_alternative(sentence: str) -> bool:
    return bool(_ALTERNATIVE.match(sentence))


def _cues(sentence: str) -> set[str]:
    return set(_CORRECTION.findall(sentence.lower()))


def _rivals(statement: Statement, lead: str, text: str) -> Iterator[str]:
    """Neighbouring text that offers an answer beside the statement's, and not in place of it."""
    yield from filter(is_alternative, sentences(text)[1:3])
    *_, previous, current = ["", *sentences(lead + "|")]
    current = current[:-1]
    if ending := _ENDS_IN_OR.search(current, max(0, len(current) - 24)):
        yield current[: ending.start()] or previous
    elif is_alternative(current):
        yield previous
    elif (earlier := _earlier_answer(statement, previous, current)) and _cues(current) <= _cues(previous):
        yield earlier  # a second "final answer" is no more final than the first


def _earlier_answer(statement: Statement, previous: str, current: str) -> str:
    """What was announced or boxed just before the statement, unless it was then corrected."""
    own = last_announcement(current)
    earlier = f"{previous}. {current[: own.start()] if own else ''}"
    if (spoken := last_announcement(earlier)) and not _CORRECTION.search(previous, spoken.end()):
        return earlier[spoken.end() :].strip()
    line = statement.lead.rpartition("\n")[2]
    if statement.box is not None and "\\boxed" in line and not _CORRECTION.search(line):
        return plain(line[line.rindex("\\boxed") :])
    return ""
