"""Picks, among the quantities of a text, the one that it asserts."""

import re
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from finsweep.grading import direction
from finsweep.grading.agreement import Finding, compare, restates
from finsweep.grading.layout import NoAnswer, hedged
from finsweep.grading.quantity import Quantity, Scale, scan
from finsweep.grading.reading import OR, Reader, Reading, is_alternative
from finsweep.grading.spelled import with_digits
from finsweep.grading.text import ABOUT, leading_to, sentences


class Role(IntEnum):
    """What a quantity does in its sentence. The highest role present is the answer."""

    DENIED = 0
    """Negated, a mere bound, or an operand."""
    TIME = 1
    BACKGROUND = 2
    MENTIONED = 3
    ASSERTED = 4


class Claim(NamedTuple):
    quantity: Quantity
    fell: bool = False
    """Words put it below zero: "fell by 12%"."""
    magnitude: bool = False
    """It is the size of a fall or loss: "the decrease was 12%"."""


_MONTH = (
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?\b\.?"
)
_OPERATOR = r"[-+*/^±]|\bx\b|\b(?:plus|minus|(?:divided|multiplied) by)\b|加上|减去|乘以|除以"
_DENIED = leading_to(
    r"\bnot(?: be| equal to)?|n't(?: be)?|\bnever|\binstead of"
    r"|\bthan|\bat (?:least|most)|[<>≠]|不是|不为|而非|并非|不等于|[大小高低]于|至少"
    r"|\b(?:over|above|below|under)(?= )|\bexceed(?:s|ed|ing)?|(?:^|\b(?:is|was|be) )up to|±|超过|不足|不到"
    r"|(?:\bnot|n't) (?:think|believe) [^,;]{1,24}"
)
_BOUND_AFTER = re.compile(r" or (?:more|less|higher|lower|above|below)(?!\W*\w)|及?以[上下]")
_OPERAND_BEFORE = re.compile(
    rf"(?:[\d%)\]元万亿]|illion|thousand)\s*(?:{_OPERATOR}|\btimes)[\s(\[]*$|\^$|\\sqrt\W*$", re.I
)
_OPERAND_AFTER = re.compile(rf"[\s)\]]*(?:(?:{_OPERATOR}|times)[\s(\[$¥€£-]*\.?\d|\^|\\(?:sqrt|pi))", re.I)
_LABEL = leading_to(
    rf"{_MONTH}|\b(?:step|note|table|item|page|year|quarter|day|month|tier|level|section|fy|per)|第|每"
)
_CALENDAR = re.compile(rf" ?(?:{_MONTH}|[月日号]|季度|decimal|d\.?p\b|significant|位小数)|-[a-z]|/\d", re.I)
_DURATION = re.compile(
    r" ?(?:(?:fiscal |trading )?(?:year|month|quarter|week|day|period)s?\b|年|个月|天)", re.I
)
_PREPOSITION = leading_to(
    r"\b(?:from|versus|vs\.?|against|compared (?:to|with)"
    r"|over|on|in|for|at|with|after|given|assuming|using|if"
    r"|across|during|out of|including|excluding)|[从由较比按在]|\("
)
_ASSERTION = leading_to(
    r"\b(?:is|was|are|were|be|been|by|equals?|equal to|totals?|total+ed|gives?|yields?|leaves?|gets?|reach\w*"
    r"|(?:comes?|came|amount\w*|works?|rounds?|rounded)(?: out)? to"
    r"|c[ao]mes? in at|(?:stands?|stood|valued|arrive\w*) at"
    r"|accounts? for|accounted for|represent\w*|ma[kd]es? up|t(?:akes?|ook)"
    r"|result\w* in)|[=≈:为是得达]|等于|得到|达到|合计|共计?|增长|增加|上升|下降|减少"
)
_OPENING = re.compile(rf"[\s:\"'\[(=]*{ABOUT}(?:either|between|likely|probably|maybe)?\s*", re.I)
_CONCLUSION = re.compile(
    r"\b(?:therefore|thus|hence|so|in conclusion|overall|finally)\b|因此|所以|综上|故|最终", re.I
)
_ASIDE = re.compile(
    r"\b(?:because|since|while|whereas|although|though|driven|due to|of which|where|when|assuming|given"
    r"|based on|(?:up|down) from|compared|if|meaning)\b"
    r"|因为|其中|由于|即每|意味着|, ?[同环]比|\((?=[^()]*\)$)",
    re.I,
)
_NOTE = re.compile(
    r"\W*(?:note\b|n\.b|for (?:reference|comparison)|注|说明"
    r"|(?:this|that|it) (?:\w+ )?(?:is|was) (?:calculated|computed|obtained|derived|found|determined)\b"
    r"(?!.*(?:[=≈]|\b(?:result|giv|yield|equal|get|to be\b))))",
    re.I,
)
_BASE = re.compile(r"(?:%|percent) of (?:[a-z'-]+ ){0,8}$", re.I)
_CONDITION = re.compile(r"(?:^|; ?)(?:but |and )?(?:if\b(?! we (?:then|now))|若|如果)", re.I)
_UNFINISHED = re.compile(r"(?:\b(?:the|an?|to|of|and|is|by|then|we|I|need)|需要|计算|然后|接下来|[,=:])$")
_RELATIVE = re.compile(r" (?:more|less|higher|lower|above|below|increase|decrease|of)\b")
_COMMENT = re.compile(r"\W*(?:(?:this|that|it|which)\b|这|其中)", re.I)
_REFUSAL = re.compile(
    r"(?:\bcannot|\bcan't|\bunable to|\bimpossible to) (?:be )?(?:determin|tell|answer|calculat|comput|say)"
    r"|\b(?:not|n't) (?:sure|know)|(?:enough"
    r"|insufficient) (?:information|data)|无法(?:确定|计算|判断|回答)|不确定",
    re.I,
)
_EITHER = re.compile(rf"{OR}|\b(?:maybe|perhaps|otherwise|(?:could|might) be)\b|否则", re.I)
_LISTED = re.compile(rf"[\s\"',;、/|~至到和与±-]*(?:(?:and|to)\b)?[\s\"']*{ABOUT}", re.I)
_MOVED = re.compile(r"(?<!range )(?<!ranges )from\W*\|[^|]*$|\bby \| to $")
_DECIMAL = re.compile(r"\.0*[1-9]")
_EQUALS = re.compile(r"[=≈→]")


def check(claim: Claim, gold: Quantity, unit: Scale | None, question: str, working: str) -> Finding:
    """Words of decline make a number negative, unless the size of the decline is what was asked for."""
    inexact = bool(_DECIMAL.search(working))
    if not (claim.fell or claim.magnitude) or claim.quantity.number < 0:
        return compare(claim.quantity, gold, unit, inexact=inexact)
    size_was_asked = direction.asks_size_of_fall(question) if question else claim.magnitude
    answer = claim.quantity if size_was_asked and gold.number > 0 else -claim.quantity
    found = compare(answer, gold, unit, inexact=inexact)
    return found._replace(certain=False) if found.reason == "wrong sign" else found


def is_year(quantity: Quantity, text: str) -> bool:
    return 1900 <= quantity.number <= 2100 and quantity.end - quantity.start == 4


def _is_bound(quantity: Quantity, text: str) -> bool:
    before = text[max(0, quantity.start - 40) : quantity.start]
    return bool(_DENIED.search(before) or _BOUND_AFTER.match(text, quantity.end))


def role(quantity: Quantity, text: str) -> Role:
    before, end = text[max(0, quantity.start - 40) : quantity.start], quantity.end
    if _OPERAND_AFTER.match(text, end) or _OPERAND_BEFORE.search(before) or _is_bound(quantity, text):
        return Role.DENIED
    asserted = _ASSERTION.search(before)
    if not quantity.dimension:
        if is_year(quantity, text) and not (
            asserted and asserted[0][:2] != "by" and text[end : end + 1] != "年"
        ):
            return Role.TIME
        if _CALENDAR.match(text, end) or _LABEL.fullmatch(before[before.rstrip().rfind(" ") + 1 :]):
            return Role.TIME
        period = quantity.step == 1 and _DURATION.match(text, end)  # 45.6 days is a result
        if not asserted and (period or before.endswith(("第", "每"))):
            return Role.TIME
    if asserted:
        return Role.ASSERTED
    is_base = _BASE.search(text, max(0, quantity.start - 80), quantity.start)  # "25% of the $400 total"
    return Role.BACKGROUND if is_base or _PREPOSITION.search(before) else Role.MENTIONED


def _reading(chosen: Quantity, found: list[Quantity], text: str, lead: str, certain: bool) -> Reading[Claim]:
    _refuse_hedge(chosen, found, text)
    before = (lead + text[: chosen.start])[-100:]
    fell = direction.fell(before, text[chosen.end : chosen.end + 32])
    magnitude = not fell and direction.is_size_of_fall(before)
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
    found = scan(sentence)
    if all(is_year(quantity, sentence) or _is_bound(quantity, sentence) for quantity in found):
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
        _EQUALS.search(sentence, first.end, found[1].start + 1) or role(first, sentence) <= Role.TIME
    ):
        _refuse_list(found, sentence)
        return _asserted(sentence, found, lead)[1] if _EQUALS.search(sentence) else None
    if len(parts) > 1 and (other := _bare(parts[1])) and _bare(sentence) and not restates(first, other):
        raise hedged()
    return None if role(first, sentence) == Role.DENIED else _reading(first, found, sentence, lead, True)


def _refuse_list(found: list[Quantity], sentence: str) -> None:
    if len(found) > 1 and _only_values(found, sentence):
        raise hedged()


def _bare(sentence: str) -> Quantity | None:
    found = scan(sentence)
    return found[0] if len(found) == 1 and len(sentence) - (found[0].end - found[0].start) < 2 else None


def _asserted(sentence: str, found: list[Quantity], lead: str = "") -> tuple[Role, Reading[Claim] | None]:
    """The last quantity of the highest role, in the clause that concludes the sentence."""
    ranked = [(rank, quantity) for quantity in found if (rank := role(quantity, sentence))]
    if not ranked:
        _refuse_list(found, sentence)
        return Role.DENIED, None
    for cue in _CONCLUSION.finditer(sentence):
        after = [(rank, quantity) for rank, quantity in ranked if quantity.start >= cue.end()]
        ranked = after if any(rank > Role.TIME for rank, _ in after) else ranked
    rivals = [quantity for rank, quantity in ranked if rank >= Role.MENTIONED]
    if aside := _ASIDE.search(sentence, ranked[0][1].end):
        main = [(rank, quantity) for rank, quantity in ranked if quantity.end <= aside.start()]
        ranked = main if any(rank > Role.TIME for rank, _ in main) else ranked
    best, chosen = max(reversed(ranked), key=lambda pair: pair[0])
    alone = all(restates(chosen, rival) for rival in rivals)
    return best, _reading(chosen, found, sentence, lead, alone)


def _prose(text: str) -> Reading[Claim] | None:
    """Look back from the end, past dates and comments, for the sentence that gives the result."""
    parts = sentences(text)
    if (
        parts
        and _bare(parts[0])
        and not any(map(is_alternative, parts[1:3]))
        and not _CONCLUSION.search(text)
    ):
        return _opening(text, "")
    if _UNFINISHED.search(text.rstrip()[-12:]):
        raise NoAnswer("the response breaks off before an answer", certain=False)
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
        comment = _COMMENT.match(sentence) and not _CONCLUSION.search(sentence) and rank < Role.ASSERTED
        if rank > Role.TIME and not comment and not _NOTE.match(sentence):
            return reading._replace(certain=reading.certain and not back)
        fallback = fallback or reading._replace(certain=len(parts) == 1)
        if _CONCLUSION.search(sentence):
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
