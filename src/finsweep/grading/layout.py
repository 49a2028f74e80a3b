"""Finds the part of a response that answers, and in it the places that announce the answer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from finsweep.grading.text import lower

WINDOW = 4000
"""Characters at the end of the final part in which the answer is sought."""


class NoAnswer(Exception):
    """The response commits to no single answer."""

    def __init__(self, reason: str, *, certain: bool = True) -> None:
        super().__init__(reason)
        self.certain = certain


def hedged() -> NoAnswer:
    return NoAnswer("hedged: more than one answer is given")


class Parts(NamedTuple):
    reasoning: str
    final: str


class Statement(NamedTuple):
    """What follows an announcement such as "the answer is", or the start of a box."""

    lead: str
    """The text just before."""
    text: str
    """From here to the end of the response."""
    box: str | None = None


_TAG = re.compile(r"<(/?)(think|answer)(?:ing)?>", re.I)
_HEADING = re.compile(
    r"## {0,2}(?:(Thinking|思考过程|思考)|Final Response|最终回答|最终回复)(?![^\W\d])[:：]?", re.I
)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s,;，、$%.。*/]|\\[][()]|\\q?quad|\\text|[{}]|and|or|maybe|和|或者?|及){0,24}"
)
_STARS = r'[*_" ]{0,4}'
_ANNOUNCEMENT = re.compile(
    rf"answers?(?: to (?:the|this|your) question|,[^,\n]{{1,40}},| \([^()\n]{{1,40}}\))?{_STARS}"
    r"(?:(?:is|are|(?:would|should|will|must|could|might"
    r"|may) be)\b[ *]{0,3}[:：]?|[:：=]|(?<=final answer)\**\n)"
    r"|(?:correct|right|best|final) (?:option|choice|order(?:ing)?|sequence)s? ?(?:is\b|are\b|would be|:)"
    rf"|答案{_STARS}(?:应该?|就|可能)?(?:[是为选][:：]?|[:：】\n])"
    r"|答[:：]|(?<![不能])(?:故|应该?|因此|所以|本题)选择?(?!项)"
    r"|正确的?(?:选项|顺序|排序)应?[是为有:：]|####(?= ?-?[\d,.]{1,20}\s*$)"
)
_KEYWORDS = ("answer", "option", "choice", "order", "sequence", "答", "选", "正确", "####")
_DENIED = re.compile(r"(?:wrong|incorrect|not the|(?:'t|not|might|may) think the|错误的?)\s?$")


def split(response: str) -> Parts:
    """Part the reasoning from the final response, in either paper's format or in none."""
    reasoning, final = "", response
    tags = list(_TAG.finditer(response))
    if thoughts := [tag for tag in tags if tag[2].lower() == "think"]:
        if not thoughts[-1][1]:
            raise NoAnswer("the reasoning is never closed")
        if sum(bool(tag[1]) for tag in thoughts) > 1:
            raise NoAnswer("the reasoning tags are repeated")
        reasoning = response[thoughts[0].end() if len(thoughts) > 1 else 0 : thoughts[-1].start()]
        final = response[thoughts[-1].end() :]
    if headings := list(_HEADING.finditer(final)):
        if headings[-1][1]:
            raise NoAnswer("the reasoning is not followed by a final response")
        if sum(not heading[1] for heading in headings) > 1:
            raise NoAnswer("the final response is repeated")
        reasoning += final[headings[0].end() if len(headings) > 1 else 0 : headings[-1].start()]
        final = final[headings[-1].end() :]
    if tags:
        before, final = _answer_block(final)
        reasoning += before
    if not (final := final.strip()):
        raise NoAnswer("the final response is empty")
    return Parts(reasoning, final)


def _answer_block(text: str) -> tuple[str, str]:
    """What precedes the answer block, and what is in it."""
    tags = list(_TAG.finditer(text))
    opening, closing = [tag for tag in tags if not tag[1]], [tag for tag in tags if tag[1]]
    if len(opening) > 1 or len(closing) > 1:
        raise NoAnswer("the answer tags are repeated")
    start, inside = (opening[0].start(), opening[0].end()) if opening else (0, 0)
    end = closing[0].start() if closing else text.rfind("</", inside) if opening else len(text)
    if end < 0 and not text.rstrip("$\\])。. \n").endswith("}"):
        raise NoAnswer("the answer block is never closed")
    return text[:start], text[inside : end if end >= 0 else None]


def statements(final: str) -> Iterator[Statement]:
    """The last box and the last announcement of an answer, the later one first."""
    text = final[-WINDOW:]
    box = _last_box(text)
    spoken = last_announcement(text)
    places = [box] if box else []
    if spoken:
        place = spoken.end(), Statement(text[max(0, spoken.end() - 300) : spoken.end()], text[spoken.end() :])
        places.insert(len(places) if box and box[0] >= spoken.start() else 0, place)
    return (statement for _, statement in places)


def last_announcement(text: str) -> re.Match[str] | None:
    lowered = lower(text)
    starts = [start for keyword in _KEYWORDS if (start := lowered.find(keyword)) >= 0]
    if not starts:
        return None
    first = max(0, min(starts) - 8)
    for start in dict.fromkeys((max(first, len(lowered) - 160), first)):  # it is nearly always at the end
        for match in reversed(list(_ANNOUNCEMENT.finditer(lowered, start))):
            if not _DENIED.search(lowered[max(0, match.start() - 16) : match.start()]):
                return match
    return None


def _last_box(text: str) -> tuple[int, Statement] | None:
    """Boxes that stand side by side are one statement, so that listing every candidate earns nothing."""
    contents: list[str] = []
    start = end = -1
    for opening in reversed(list(_BOX.finditer(text))[-30:]):
        close = _closing_brace(text, opening.end())
        if close is None and not contents:
            raise NoAnswer("the box is never closed")
        if close is None or (contents and not _BETWEEN_BOXES.fullmatch(text[close + 1 : start])):
            break
        content = text[opening.end() : close].strip()
        if not contents:
            contents, end = [content], close + 1
        elif content not in contents:
            contents[:0] = [content, " or " if re.search("or|或", text[close:start]) else ", "]
        start = opening.start()
    if not contents:
        return None
    box = "".join(contents)
    lead, rest = text[max(0, start - 300) : start], text[end:]
    if lead.endswith("$") and "$" in rest:
        lead, rest = lead.rstrip("$"), re.sub(r"\$\$?", "", rest, count=1)
    return end, Statement(lead, box.replace("\n", " ") + rest, box)


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return brace.start()
    return None
