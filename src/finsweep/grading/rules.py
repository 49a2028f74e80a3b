"""Grading by rules: find the final answer, then compare it with the gold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from finsweep.errors import unknown
from finsweep.grading import numeric, protocols, spans, symbolic
from finsweep.grading.agreement import Finding, compare
from finsweep.grading.gold import KINDS, Gold, parse
from finsweep.grading.labels import CHOICE, ORDER, YES_NO, letters, polarity
from finsweep.grading.layout import NoAnswer, split, statements
from finsweep.grading.numeric import NUMERIC
from finsweep.grading.quantity import Quantity, whole
from finsweep.grading.reading import Reader, Reading
from finsweep.grading.retractions import standing
from finsweep.grading.text import plain
from finsweep.records import Verdict

_READERS: dict[str, Reader[Any]] = {"numeric": NUMERIC, "yes_no": YES_NO, "choice": CHOICE, "order": ORDER}


def grade(
    response: str | None,
    gold: Any,
    kind: str | None = None,
    unit: str | None = None,
    *,
    protocol: str = "finsweep",
    question: str = "",
    options: Sequence[str] = (),
) -> Verdict:
    """Decide whether a response's final answer is the gold.

    Args:
        response: The model's whole output. None, for a call that failed, is ungraded.
        gold: Text, a number, a bool, or a list of spans or options.
        kind: numeric, yes_no, choice, order, math or span. Inferred from the gold if None.
        unit: The scale of a bare gold, such as percent or million.
        protocol: finsweep, or a paper's own rule: fin_o1 or dianjin.
        question: If it asks for the size of a fall, "fell by 5" answers a gold of 5 as well as one of -5.
        options: The texts of options A, B, ..., so that an option may be named by its text.
    """
    protocols.require_protocol(protocol)
    parsed = parse(gold, kind, unit)
    if response is None:
        return Verdict(None, None, "there is no response")
    try:
        final = split(str(response)).final
        kept = final if final == parsed.text else standing(final)
        reading, finding = _decide(kept, parsed, protocol, question, options, str(response))
    except NoAnswer as missing:
        return Verdict(False, None, str(missing), missing.certain)
    settled = kept == final or any(statements(kept))
    return Verdict(
        finding.correct, reading.text, finding.reason, finding.certain and reading.certain and settled
    )


def final_answer(response: str, kind: str | None = None) -> str | None:
    """The answer that a response commits to, written so that it can serve as a gold, or None."""
    if kind is not None and kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    try:
        final = standing(split(response).final)
        return _read(final, kind or _apparent_kind(final)).text or None
    except NoAnswer:
        return None


def _read(final: str, kind: str) -> Reading[Any]:
    if kind in _READERS:
        return _READERS[kind].read(final)
    text = symbolic.expression(final) if kind == "math" else spans.stated(final).rstrip(".。")
    return Reading(text, text)


def _apparent_kind(final: str) -> str:
    text = spans.stated(final)
    if (statement := next(statements(final), None)) and statement.box:
        return parse(statement.box).kind
    if YES_NO.opening(text, "") and not whole(text):
        return "yes_no"
    if text.isupper() and letters(text) and polarity(text) is None:
        return parse(text.rstrip(".。")).kind
    return "numeric" if any(char.isdigit() for char in text) else "span"


def _decide(
    final: str, gold: Gold, protocol: str, question: str, options: Sequence[str], response: str
) -> tuple[Reading[Any], Finding]:
    needs_box = protocol == "dianjin" and gold.kind in ("choice", "math") and not letters(final)
    if needs_box and not any(statement.box for statement in statements(final)):
        raise NoAnswer("this protocol reads choices and maths only from a box")
    if isinstance(gold.value, Quantity):
        number = NUMERIC.read(final)
        return number, _check_number(number.value, gold, protocol, question, response)
    reading = read_choice(final, options) if gold.kind == "choice" else _read(final, gold.kind)
    if isinstance(gold.value, tuple):
        return reading, spans.check(final, gold.value, gold.unit)
    if gold.kind == "math":
        return reading, symbolic.check(reading.value, str(gold.value))
    same = reading.value == gold.value
    return reading, Finding(same, "equal" if same else "a different answer")


def _check_number(claim: numeric.Claim, gold: Gold, protocol: str, question: str, response: str) -> Finding:
    assert isinstance(gold.value, Quantity)
    if protocol == "fin_o1":
        return protocols.fin_o1(claim.quantity.number, gold.value.number)
    if protocol == "dianjin":
        answer = (
            -claim.quantity
            if claim.fell and gold.value.number < 0 < claim.quantity.number
            else claim.quantity
        )
        return protocols.dianjin(answer, replace(gold.value, scale=gold.value.scale or gold.unit))
    return numeric.check(claim, gold.value, gold.unit, question, response)


def read_choice(final: str, options: Sequence[str]) -> Reading[str]:
    """The chosen letters. An answer that is the text or the value of just one option chooses that one."""
    try:
        return CHOICE.read(final)
    except NoAnswer as missing:
        named = [] if missing.certain else [i for i, option in enumerate(options) if _names(final, option)]
        if len(named) != 1:
            raise
        letter = chr(ord("A") + named[0])
        return Reading(letter, letter, certain=False)


def _names(final: str, option: str) -> bool:
    if quantity := whole(plain(option)):
        with suppress(NoAnswer):
            return compare(NUMERIC.read(final).value.quantity, quantity).correct
        return False
    return spans.check(final, [option], None).correct
