"""What a quantity does in its sentence: a result, a date, an operand or background."""

import re
from enum import IntEnum

from finsweep.grading.quantity import Quantity
from finsweep.grading.text import leading_to


class Role(IntEnum):
    """What a quantity does in its sentence. The highest role present is the answer."""

    DENIED = 0
    """Negated, a mere bound, or an operand."""
    TIME = 1
    BACKGROUND = 2
    MENTIONED = 3
    ASSERTED = 4


_MONTH = (
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|ober)?\b\.?"
)
MOVE = "rose|grew|fell|(?:in|de)creased|declined|dropped|climbed|jumped|up|down"
_OPERATOR = r"[-+*/^±]|\bx\b|\b(?:plus|minus|(?:divided|multiplied) by)\b|加上|减去|乘以|除以"
_DENIED = leading_to(
    r"\bnot(?: be| equal to)?|n't(?: be)?|\bnever|\binstead of"
    r"|\bthan|\bat (?:least|most)|[<>≠]|不(?:会|可能|应该?)?[是为]|而非|并非|不等于|[大小高低]于|至少"
    r"|\b(?:(?<!turns )(?<!turned )over|above|below|under)(?= )|\bexceed(?:s|ed|ing)?"
    r"|(?:^|\b(?:is|was|be) )up to|±|超过|不足|不到"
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
    r"|across|during|out of|including|excluding|per|of which|despite|before|net of|less)"
    r"|\b(?:towards?|on|at|with|given|using|after|despite) (?:[a-z-]+ ){1,3}of|[从由较比按在]|\("
)
_ASSERTION = leading_to(
    r"\b(?:is|was|are|were|be|been|by|equals?|equal to|totals?|total+ed|gives?|yields?|leav(?:es?|ing)"
    r"|giving|yielding|gets?|obtain|worth|reach\w*"
    r"|(?:comes?|came|amount\w*|works?|rounds?|rounded)(?: out)? to"
    r"|c[ao]mes? in at|(?:stands?|stood|valued|arrive\w*) at"
    r"|accounts? for|accounted for|represent\w*|ma[kd]es? up|t(?:akes?|ook)"
    rf"|{MOVE}|returned|earned|result\w* in)|[=≈→:为是得达]|等于|得到|达到|合计|共计?|增长|增加|上升|下降"
    r"|减少"
)
_OPERATION = re.compile(
    r"\b(?:divid|multipl|subtract|deduct|add|discount)(?:e|y|ing"
    r"|ying)?\b(?:(?!, |\b(?:giv|get|is|yield|leav))[^=≈:;])*"
    r" (?:by|from|to|and) (?:[a-z-]+ ){0,5}$",
    re.I,
)
_BASE = re.compile(r"(?:%|percent) of (?:[a-z'-]+ ){0,8}$", re.I)
CONCLUSION = re.compile(
    r"\b(?:therefore|thus|hence|so|in conclusion|overall|finally)\b|因此|所以|综上|故|最终", re.I
)
ELSEWHERE = (
    r"(?:last|(?:in )?the (?:prior|previous)) (?:year|quarter)|a year (?:ago|earlier)"
    r"|(?:by|in) (?:contrast|comparison)"
    r"|for (?:reference|comparison|context)|the (?:industry|peer|sector) \w+|而?(?:[上去]年|上期|行业|同业)"
)
_RESULTING = "giv|yield|leav|result|mak|imply|represent|indicat|produc|equal|total|amount|round|operating"
_COMPARING = r"above|below|\w+er than|ahead of|in line|an? (?:discount|premium) to|[高低大小优]于|超[过出]"
_ASIDE = re.compile(
    r"\b(?:because|since|while|whereas|although|though|driven|due to|of which|where|when|assuming|given"
    r"|based on|(?:up|down) from|compared|if|meaning|by \w+ing|against|versus"
    r"|(?:in order )?to (?:earn|achieve|meet|cover))\b"
    rf"|[,;] ?(?:(?:and |but )?(?:{ELSEWHERE})|as\b"
    rf"|(?!{_RESULTING})[a-z]{{3,}}ing\b(?! (?:\w+ )?(?:is|was|are)\b)"
    rf"|(?:which is |well |slightly |[远略已])*(?:{_COMPARING})|[同环]比|较|达到|包[括含])"
    r"|因为|其中|由于|即每|意味着|主要|,而(?=[^,]*$)|\((?=[^()]*\)$)",
    re.I,
)
_REASON = re.compile(r"\b(?:because|since)\b|, as\b|因为|\((?=[a-z]{2})")
_BREAKDOWN = re.compile(r"[^,;:]*:(?!.*[=≈])")

Ranked = list[tuple[Role, Quantity]]


def is_year(quantity: Quantity, text: str) -> bool:
    return 1900 <= quantity.number <= 2100 and quantity.end - quantity.start == 4


def is_bound(quantity: Quantity, text: str) -> bool:
    before = text[max(0, quantity.start - 40) : quantity.start]
    return bool(_DENIED.search(before) or _BOUND_AFTER.match(text, quantity.end))


def is_denied(quantity: Quantity, text: str) -> bool:
    before = text[max(0, quantity.start - 40) : quantity.start]
    is_operand = _OPERAND_AFTER.match(text, quantity.end) or _OPERAND_BEFORE.search(before)
    return bool(is_operand) or is_bound(quantity, text)


def role(quantity: Quantity, text: str, *, announced: bool = False) -> Role:
    before, end = text[max(0, quantity.start - 40) : quantity.start], quantity.end
    if is_denied(quantity, text):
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
        if not (asserted or announced) and (period or before.endswith(("第", "每"))):
            return Role.TIME
    clause = text[max(0, quantity.start - 80) : quantity.start]
    if _OPERATION.search(clause):  # "dividing 1,700 by 500"
        return Role.BACKGROUND
    if asserted:
        return Role.ASSERTED
    is_base = _BASE.search(clause)  # "25% of the $400 total"
    return Role.BACKGROUND if is_base or _PREPOSITION.search(before) else Role.MENTIONED


def concluding(sentence: str, found: list[Quantity]) -> Ranked:
    """The quantities that are not denied; of those, only the ones after a "therefore" that leads to any."""
    ranked = [(rank, quantity) for quantity in found if (rank := role(quantity, sentence))]
    for cue in CONCLUSION.finditer(sentence):
        reason = _REASON.search(sentence, cue.end() + 12)  # "so it is accepted, as the IRR is 9%"
        stop = reason.start() if reason else len(sentence)
        after = [(rank, quantity) for rank, quantity in ranked if cue.end() <= quantity.start < stop]
        ranked = after if any(rank >= Role.MENTIONED for rank, _ in after) else ranked
    return ranked


def without_asides(sentence: str, ranked: Ranked) -> Ranked:
    """The quantities before the sentence turns to reasons, comparisons or the parts of a total."""
    first_rank, first = ranked[0]
    if first_rank == Role.ASSERTED and _BREAKDOWN.match(sentence, first.end):
        return ranked[:1]
    aside = _ASIDE.search(sentence, first.end)
    main = [(rank, quantity) for rank, quantity in ranked if aside and quantity.end <= aside.start()]
    return main if any(rank > Role.TIME for rank, _ in main) else ranked
