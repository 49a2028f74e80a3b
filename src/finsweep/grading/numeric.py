"""Picks, among the quantities of a text, the one that it asserts."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from finsweep.grading import direction
from finsweep.grading.agreement import Finding, compare, restates
from finsweep.grading.layout import NoAnswer, hedged
from finsweep.grading.quantity import Magnitude, Quantity, scan
from finsweep.grading.reading import OR, Reader, Reading, is_alternative
from finsweep.grading.roles import (
    CONCLUSION,
    ELSEWHERE,
    MOVE,
    Role,
    concluding,
    is_bound,
    is_denied,
    is_year,
    role,
    without_asides,
)
from finsweep.grading.spelled import with_digits
from finsweep.grading.text import ABOUT, sentences


class Claim(NamedTuple):
    quantity: Quantity
    fell: bool = False
    """Words put it below zero: "fell by 12%"."""
    magnitude: bool = False
    """It is the size of a fall or loss: "the decrease was 12%"."""


_OPENING = re.compile(rf"[\s:\"'\[(=]*{ABOUT}(?:either|between|likely|probably|maybe)?\s*", re.I)
_NOTE = re.compile(
    rf"\W*(?:note\b|(?:confidence|sources?):|置信度|n\.b|注|说明|{ELSEWHERE}"
    r"|(?:to |let me |quick |sanity )?(?:check|verif)|验[算证]|检验"
    r"|[^=≈]{0,60}(?:\b(?:usually|typically|generally|normally|excluded|ignored|irrelevant)\b"
    r"|通常|一般)(?!.*[=≈])"
    r"|(?:this|that|it) (?:\w+ )?(?:is|was) (?:calculated|computed|obtained|derived|found|determined)\b"
    r"(?!.*(?:[=≈]|\b(?:result|giv|yield|equal|get|to be\b))))",
    re.I,
)
_SUPPORT = re.compile(
    r"(?:\b(?:explanation|reason(?:ing)?|rationale|why)|解析|解释|理由)(?:如下)?[:】]", re.I
)
_PREMISE = re.compile(r"(?:given|assum\w+|suppose|if|since|we (?:know|are))\b|已知|假设|由于|若", re.I)
_ITEM = re.compile(r"\s*(?:[-*•] |\d[.)、]|\|)")
_CONDITION = re.compile(r"(?:^|; ?)(?:but |and )?(?:if\b(?! we (?:then|now))|若|如果)", re.I)
_UNFINISHED = re.compile(
    r"(?:\b(?:the|an?|to|of|and|is|by|then|we|I|need)|需要|计算|然后|接下来|[,=:]|\{[^}]*)$"
)
_RELATIVE = re.compile(r" (?:more|less|higher|lower|above|below|increase|decrease|of)\b")
_COMMENT = re.compile(r"\W*(?:(?:this|that|it|which)\b|这|其中)", re.I)
_REFUSAL = re.compile(
    r"(?:\bcannot|\bcan't|\bunable to|\bimpossible to) (?:be )?(?:determin|tell|answer|calculat|comput|say)"
    r"|\b(?:not|n't) (?:sure|know)|(?:enough|insufficient) (?:information|data)"
    r"|\b(?:is|are) insufficient|(?:信息|数据|条件)不足"
    r"|无法(?:确定|计算|判断|回答)|不确定",
    re.I,
)
_EITHER = re.compile(rf"{OR}|\b(?:maybe|perhaps|otherwise|(?:could|might) be)\b|否则", re.I)
_LISTED = re.compile(rf"[\s\"',;、/|~至到和与±-]*(?:(?:and|to)\b)?[\s\"']*{ABOUT}", re.I)
_MOVED = re.compile(
    rf"(?<!range )(?<!ranges )(?<!where )(?<!ranging )from\W*\|[^|]*$|\b(?:by|{MOVE}) \| to $"
)
_SPACED = re.compile(r"\d(?<![\d.,]\d)\d?(?:(?: \d{3}){2,4}|\d? 0\d\d(?: \d{3}){0,3})(?![\d,])")
_DECIMAL = re.compile(r"\.0*[1-9]")
_EQUALS = re.compile(r"[=≈→]")


def check(claim: Claim, gold: Quantity, unit: Magnitude | None, question: str, working: str) -> Finding:
    """Words of decline make a number negative, unless the size of the decline is what was asked for."""
    inexact = bool(_DECIMAL.search(working))
    if not (claim.fell or claim.magnitude) or claim.quantity.number < 0:
        return compare(claim.quantity, gold, unit, inexact=inexact)
    size_was_asked = direction.asks_size_of_fall(question) if question else claim.magnitude
    answer = claim.quantity if size_was_asked and gold.number > 0 else -claim.quantity
    found = compare(answer, gold, unit, inexact=inexact)
    return found._replace(certain=False) if found.reason == "wrong sign" else found


def _reading(chosen: Quantity, found: list[Quantity], text: str, lead: str, certain: bool) -> Reading[Claim]:
    if len(found) > 1:
        _refuse_hedge(chosen, found, text)
        spelled_out = (one for one in found if one.dimension == "rate" and one.number == chosen.number)
        chosen = chosen if chosen.dimension else next(spelled_out, chosen)  # "3 points, or 3%"
    fell, magnitude = direction.read((lead + text[: chosen.start])[-100:], text[chosen.end : chosen.end + 32])
    written = text[chosen.start : chosen.end]
    return Reading(
        Claim(chosen, fell, magnitude), f"-{written}" if fell and chosen.number > 0 else written, certain
    )


def _refuse_hedge(chosen: Quantity, found: list[Quantity], text: str) -> None:
    """A different value that is offered with "or", or listed beside the chosen one, voids it."""
    found = [other for other in found if other is chosen or not _is_remark(other, chosen, text)]
    for first, second in pairwise(found):
        if chosen is not first and chosen is not second:
            continue
        between = text[first.end : second.start]
        if between.strip() == "≈":
            continue
        listed = _LISTED.fullmatch(between) and not _MOVED.search(text[: first.start] + "|" + between)
        alike = len({first.dimension, second.dimension} - {None}) < 2
        ranged = text.endswith("between ", 0, first.start) or text.startswith("之间", second.end)
        if alike and (listed or _EITHER.search(between)) and (ranged or not restates(first, second)):
            raise hedged()
    if any(not restates(chosen, other) for other in found[2:]) and _only_values(found, text):
        raise hedged()


def _is_remark(other: Quantity, chosen: Quantity, text: str) -> bool:
    if other.dimension == "rate" != chosen.dimension and _RELATIVE.match(text, other.end):
        return True
    return role(other, text) == Role.TIME and not (is_year(chosen, text) and is_year(other, text))


def _only_values(found: list[Quantity], text: str) -> bool:
    between = (text[first.end : second.start] for first, second in pairwise(found))
    return all(_LISTED.fullmatch(_EITHER.sub("", part)) for part in between)


def _quantities(sentence: str) -> tuple[str, list[Quantity]]:
    sentence = _SPACED.sub(lambda groups: groups[0].replace(" ", ","), sentence)
    found = scan(sentence)
    if all(is_year(quantity, sentence) or is_bound(quantity, sentence) for quantity in found):
        sentence = with_digits(sentence)
        found = scan(sentence)
    return sentence, found


def _opening(text: str, lead: str) -> Reading[Claim] | None:
    parts = sentences(text)
    if not parts:
        return None
    sentence, found = _quantities(parts[0])
    if not found or not _OPENING.fullmatch(sentence, 0, found[0].start):
        return None
    first = found[0]
    if len(found) > 1 and (
        _EQUALS.search(sentence, first.end, found[1].start + 1)
        or role(first, sentence, announced=True) <= Role.TIME
    ):
        _refuse_list(found, sentence)
        return _asserted(sentence, found, lead)[1] if _EQUALS.search(sentence) else None
    if len(parts) > 1 and (other := _bare(parts[1])) and _bare(sentence) and not restates(first, other):
        raise hedged()
    return None if is_denied(first, sentence) else _reading(first, found, sentence, lead, True)


def _refuse_list(found: list[Quantity], sentence: str) -> None:
    if len(found) > 1 and _only_values(found, sentence):
        raise hedged()


def _bare(sentence: str) -> Quantity | None:
    found = scan(sentence)
    return found[0] if len(found) == 1 and len(sentence) - (found[0].end - found[0].start) < 2 else None


def _asserted(sentence: str, found: list[Quantity], lead: str = "") -> tuple[Role, Reading[Claim] | None]:
    """The last quantity of the highest role, in the clause that concludes the sentence."""
    ranked = concluding(sentence, found)
    if not ranked:
        _refuse_list(found, sentence)
        return Role.DENIED, None
    rivals = [quantity for rank, quantity in ranked if rank >= Role.MENTIONED]
    best, chosen = max(reversed(without_asides(sentence, ranked)), key=lambda pair: pair[0])
    alone = all(restates(chosen, rival) for rival in rivals)
    return best, _reading(chosen, found, sentence, lead, alone)


def _before_support(text: str) -> str:
    """What precedes an explanation, or a closing list of inputs with no working."""
    if heading := _SUPPORT.search(text):
        return "" if CONCLUSION.search(text, heading.end()) else text[: heading.start()]
    lines = [line for line in text.split("\n") if line.strip()]
    head = list(takewhile(lambda line: not _ITEM.match(line), lines))
    items = lines[len(head) :]
    if len(items) < 2 or not all(_ITEM.match(item) and len(item) < 80 for item in items):
        return ""
    worked = _EQUALS.search(items[-1]) and len(scan(items[-1][3:])) > 1
    return "" if worked or CONCLUSION.search(items[-1]) else "\n".join(head)


def _headline(text: str) -> Reading[Claim] | None:
    """The one result that a text opens with, where all the rest only supports it."""
    parts = sentences(_before_support(text))[-3:]
    results = [_asserted(*_quantities(part)) for part in parts if not _PREMISE.match(part)]
    asserted = [reading for rank, reading in results if reading and rank == Role.ASSERTED]
    return asserted[0]._replace(certain=False) if len(asserted) == 1 else None


def _prose(text: str) -> Reading[Claim] | None:
    """Look back from the end, past dates and comments, for the sentence that gives the result."""
    parts = sentences(text)
    leads = parts and _bare(parts[0]) and not any(map(is_alternative, parts[1:3]))
    if leads and not CONCLUSION.search(text) and (opening := _opening(text, "")):
        return opening
    if _UNFINISHED.search(text.rstrip()[-40:]):
        raise NoAnswer("the response breaks off before an answer", certain=False)
    if headline := _headline(text):
        return headline
    fallback = None
    for back, part in enumerate(reversed(parts[-5:])):
        sentence, found = _quantities(part)
        rank, reading = _asserted(sentence, found)
        if rank < Role.ASSERTED and _REFUSAL.search(sentence):
            raise NoAnswer("the response declines to answer")
        if not reading:
            if not back and len(part.split()) > 3 and text.rstrip()[-1].isalpha():
                raise NoAnswer("the response breaks off before an answer", certain=False)
            continue
        _refuse_other_case(reading, part, parts[-back - 2] if back + 1 < len(parts) else "")
        comment = _COMMENT.match(sentence) and not CONCLUSION.search(sentence) and rank < Role.ASSERTED
        if rank > Role.TIME and not comment and not _NOTE.match(sentence):
            return reading._replace(certain=reading.certain and not back)
        fallback = fallback or reading._replace(certain=len(parts) == 1)
        if CONCLUSION.search(sentence) and not _NOTE.match(sentence):
            break
    return fallback


def _refuse_other_case(reading: Reading[Claim], part: str, previous: str) -> None:
    """A different value just before voids it, as an alternative, in a bare list, or under another "if"."""
    if ";" in part and len(_CONDITION.findall(part)) > 1:
        previous = part.rpartition(";")[0]
    branches = _CONDITION.search(part) and _CONDITION.match(previous)
    if branches or is_alternative(part) or (_bare(part) and _bare(previous)):
        earlier = _asserted(*_quantities(previous))[1]
        if earlier and not restates(earlier.value.quantity, reading.value.quantity):
            raise hedged()


def _same(first: Claim, second: Claim) -> bool:
    one, other = first.quantity, second.quantity
    return restates(one, other) or ((first.fell or second.fell) and restates(-one, other))


NUMERIC = Reader(_opening, _prose, _same)
