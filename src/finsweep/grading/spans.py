"""Compares an answer in words with one or several spans of a document."""

import re
from collections.abc import Sequence

from finsweep.grading.agreement import Finding, compare
from finsweep.grading.layout import WINDOW, statements
from finsweep.grading.quantity import Magnitude, Quantity, scan
from finsweep.grading.reading import is_alternative
from finsweep.grading.text import HAN, plain, sentences

Token = str | Quantity

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+|[,;、/:]")
_DAY_FIRST = re.compile(
    r"\b(\d{1,2})(?:st|nd|rd|th)? ((?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*),?(?= \d{4})"
)
_GLOSS = re.compile(r" ?\(([^()]{2,60})\)")
_ARTICLES = {"a", "an", "the", "s"}
_SEPARATORS = {",", ";", "、", "/", "and", "和", "与", "及"}
_DOUBT = {"or", "not", "no", "never", "neither", "nor", "either", "t", "maybe", "或", "不", "非", "没", "未"}
_COPULAS = {"is", "was", "are", "were", "为", "是"}
_LINKING_WORDS = (
    "be by to of in on at from as for with using uses use used under include includes has had have because "
    "since which that method basis segment respectively it they mostly mainly primarily "
    "through via its their : 于 在 按 以 由 自 入 向 从 用 有 括 了 的 法"
)
_LINKS = _COPULAS | set(_LINKING_WORDS.split())
_SURROUNDING = 24
"""Words that a sentence may put around the spans. Copying the document is not an answer."""


def stated(final: str) -> str:
    """The box, what follows an announcement of the answer, or else all of the text."""
    statement = next(statements(final), None)
    if statement and statement.box is not None:
        return plain(statement.box)
    return plain(statement.text if statement else final[-WINDOW:]).strip()


def check(final: str, golds: Sequence[str], unit: Magnitude | None) -> Finding:
    """Right if the answer holds every span and no rival to them. Paraphrase is left to a judge."""
    spans = sorted((_content(_tokens(plain(gold))) for gold in golds), key=len, reverse=True)
    text = stated(final)
    for candidate in dict.fromkeys((text, plain(final[-WINDOW:]))):  # a gold may itself say "answer:"
        around = _without(_tokens(candidate), spans, unit)
        if around is not None and not any(map(_content, around)):
            return Finding(True, "the same words")
    around = _without(_tokens(_key_sentences(final, text, golds)), spans, unit)
    if around is not None and _only_frames(around):
        return Finding(True, "the gold, in a sentence", certain=False)
    if around is not None:
        return Finding(False, "the gold is named, but not as the one answer", certain=False)
    if len(spans) == 1 and _is_core(_content(_tokens(text)), spans[0], unit):
        return Finding(True, "the gold, less a few words at its ends", certain=False)
    return Finding(False, "different words", certain=False)


def _key_sentences(final: str, text: str, golds: Sequence[str]) -> str:
    """The sentence after an announcement, or else the last; all of a list or of a gold that has several."""
    parts = sentences(text)
    if len(parts) < 2 or any(len(sentences(gold)) > 1 for gold in golds):
        return text
    announced = next(statements(final), None) is not None
    key, neighbour = parts[:2] if announced else parts[:-3:-1]
    listed = is_alternative(parts[1 if announced else -1]) or len(_tokens(neighbour)) < 4
    return text if listed else key


def _tokens(text: str) -> list[Token]:
    text = _GLOSS.sub(_without_gloss, _DAY_FIRST.sub(r"\2 \1", text))
    tokens: list[Token] = []
    position = 0
    for quantity in scan(text, fractions=False):
        tokens += [*_WORD.findall(text[position : quantity.start].casefold()), quantity]
        position = quantity.end
    tokens += _WORD.findall(text[position:].casefold())
    return [token for token in tokens if token not in _ARTICLES] or tokens


def _without_gloss(match: re.Match[str]) -> str:
    """`FIFO (first in, first out)` says one thing, and so does `net asset value (NAV)`."""
    before = match.string[max(0, match.start() - 80) : match.start()]
    spelled_out = len(short := _initials(match[1])) > 1 and before.endswith(short)
    return "" if spelled_out or _initials(before).endswith(match[1]) else match[0]


def _initials(text: str) -> str:
    return "".join(word[0] for word in _WORD.findall(text) if word not in _SEPARATORS).upper()


def _content(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token not in _SEPARATORS and token != ":"]


def _equal(token: Token, gold: Token, unit: Magnitude | None) -> bool:
    if isinstance(token, str) or isinstance(gold, str):
        return token == gold
    return compare(token, gold, unit).correct


def _locate(tokens: list[Token], span: list[Token], unit: Magnitude | None, taken: set[int]) -> range | None:
    places = [i for i, token in enumerate(tokens) if token not in _SEPARATORS and token != ":"]
    for first in range(len(places) - len(span) + 1 if span else 0):
        if all(_equal(tokens[places[first + i]], gold, unit) for i, gold in enumerate(span)):
            found = range(places[first], places[first + len(span) - 1] + 1)
            if taken.isdisjoint(found):
                return found
    return None


def _without(
    tokens: list[Token], spans: list[list[Token]], unit: Magnitude | None
) -> list[list[Token]] | None:
    """What stands before, between and after the spans; None if one of them is missing."""
    if len(tokens) > 2 * sum(map(len, spans)) + 4 * _SURROUNDING:
        return None
    found: list[range] = []
    for span in spans:
        if not (place := _locate(tokens, span, unit, {i for other in found for i in other})):
            return None
        found.append(place)
    found.sort(key=lambda place: place.start)
    starts, stops = [0, *(place.stop for place in found)], [*(place.start for place in found), len(tokens)]
    return [tokens[start:stop] for start, stop in zip(starts, stops, strict=True)]


def _only_frames(around: list[list[Token]]) -> bool:
    """Whether the other words make a sentence of the spans, and neither doubt them nor list more."""
    before, *between, after = around
    words = [token for gap in around for token in gap]
    if len(words) > _SURROUNDING + 4 * len(between) or _DOUBT.intersection(words):
        return False
    if sum(word in _COPULAS for word in words) > 1 + len(between) or (_content(before) and len(after) > 6):
        return False
    if any(_content(gap) and _LINKS.isdisjoint(gap) for gap in between):
        return False
    after = after[1:] if after[:1] == [","] else after
    return (not before or _leads_in(before)) and (not after or after[0] in _LINKS or _is_predicate(after))


def _leads_in(words: list[Token]) -> bool:
    """Whether the words end as "consists of", "is tested" and "is chiefly" do."""
    *_, previous, last = ["", *words]
    return last in _LINKS or (previous in _COPULAS and str(last).endswith(("ed", "ly")))


def _is_predicate(words: list[Token]) -> bool:
    """Whether the words say something of the span, as "generated the most" does, and list nothing."""
    first = words[0]
    is_verb = isinstance(first, str) and (first.endswith("ed") or not first.isascii())
    return is_verb and len(words) > 1 and _SEPARATORS.isdisjoint(words)


def _is_core(answer: list[Token], gold: list[Token], unit: Magnitude | None) -> bool:
    """Whether the answer is most of a long gold, and leaves out no figure or negation."""
    if len(answer) < max(5, 0.75 * len(gold)) or (around := _without(gold, [answer], unit)) is None:
        return False
    return all(isinstance(token, str) and token not in _DOUBT for gap in around for token in gap)
