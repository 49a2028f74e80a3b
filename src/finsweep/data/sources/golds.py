"""Golds that come without a kind: typed by a user, or taken from a teacher's final response."""

import re
from string import ascii_uppercase

from finsweep.data.sources.common import number_or_span, yes_or_no
from finsweep.errors import UserError
from finsweep.records import Kind

_SCALED = re.compile(
    r"[-−+(]?\s*(?:[$€£¥]|USD|EUR|GBP|RMB)?\s*[-−(]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?\)?\s*"
    r"(?:thousand|[mb]illion|trillion|percent|bps|basis points|[kmbx]|bn|％|[千万亿]*)\s*(?:元|dollars|USD|EUR)?\)?",
    re.IGNORECASE,
)
_LOCAL_NUMBER = re.compile(
    r"[-−(]?[$€£]?\s*(\d[\d. '’\u00a0\u202f]*,(?!\d{3}\b)\d+|0,\d+|\d{1,3}([. '’\u00a0\u202f]\d{3}){2,}|\d{1,3}[ '’\u00a0\u202f]\d{3}(\.\d+)?)\s*[%€)]?"
)


def check_gold(gold: str, kind: Kind | None, options: tuple[str, ...], *, multiple: bool) -> tuple[str, Kind]:
    """A user's gold in its standard form, with its kind. One that cannot be graded as meant is an error."""
    if options:
        return _letters(gold, kind, options, multiple)
    if kind == "yes_no" or (kind is None and gold.casefold() not in ("0", "1", "y", "n") and yes_or_no(gold)):
        if (flag := yes_or_no(gold)) is None:
            raise UserError(f"the gold '{gold[:40]}' is not yes or no.")
        return flag, "yes_no"
    if kind not in (None, "numeric"):
        return gold, kind
    if _LOCAL_NUMBER.fullmatch(gold):
        raise UserError(f"the gold '{gold}' could be read in two ways. Write it like 1234.5 or 1,234.5.")
    if _SCALED.fullmatch(gold) and (kind or not re.fullmatch(r"\d{4}", gold)):
        return gold, "numeric"
    if kind and number_or_span(gold)[1] != kind:
        raise UserError(f"the gold '{gold[:40]}' is not a number.")
    return number_or_span(gold)


def _letters(gold: str, kind: Kind | None, options: tuple[str, ...], multiple: bool) -> tuple[str, Kind]:
    valid = ascii_uppercase[: len(options)]
    letters = re.sub(r"[\s,;，、>()→.-]", "", gold).upper()
    if gold in options and letters not in valid:
        letters = valid[options.index(gold)]
    if not letters or not set(letters) <= set(valid) or len(set(letters)) < len(letters):
        raise UserError(f"the gold '{gold[:40]}' is neither letters among {valid} nor the text of an option.")
    if kind == "order":
        return ", ".join(letters), "order"
    if len(letters) > 1 and not multiple:
        raise UserError(
            f"the gold '{gold}' has several letters. Set the source's multiple=true, or kind=order."
        )
    return "".join(sorted(letters)), "choice"
