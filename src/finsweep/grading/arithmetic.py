"""Finds the equations in a sentence and works them out. Nothing is passed to `eval`."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from finsweep.grading.quantity import Quantity

Token = Quantity | str

OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_SPELLINGS = {
    "+": r"\+|\bplus\b|加上?",
    "-": r"-|\bminus\b|\bless\b(?! than)|减去?",
    "*": r"[*·]|\bx\b|\btimes\b|\bmultiplied by\b|乘以?",
    "/": r"/|\bdivided by\b|除以",
    "^": r"\^",
    "(": r"[(\[{]",
    ")": r"[)\]}]",
    "=": r"[=≈]|(?:, )?(?:\b(?:which|that) )?\b(?:is equal to|is"
    r"|equals|gives(?: us| me)?|leaves|makes|comes(?: out)? to)\b"
    r"|,?(?:约?等于|得到?|约?为|是)",
    "": r"\s+|\b(?:about|approximately|roughly|around|shares|units)\b|[~$]",
}
_SYMBOL = re.compile("|".join(f"({spelling})" for spelling in _SPELLINGS.values()) + r"|[A-Za-z]+|.", re.I)
_NAMES = list(_SPELLINGS)
_WORDS = "?"
_LONGEST = 200
"""Tokens in one side of an equation."""


class Operand(NamedTuple):
    quantity: Quantity
    scales: bool
    """Whether it multiplies, divides or is a power, as opposed to being added."""


@dataclass(frozen=True, slots=True)
class Side:
    """One side of an equation."""

    values: tuple[float, float]
    """Taking the numbers as printed, and at their scales: `5% * 200` is 1000 and 10."""
    operands: tuple[Operand, ...]
    partial: tuple[float, ...] = ()
    """The values of its parts, which a following side may use."""


def equations(sentence: str, quantities: list[Quantity]) -> Iterator[list[Side]]:
    """Each run of sides that are joined by an equals sign and do some arithmetic."""
    chain: list[Side] = []
    for piece in _split(_tokens(sentence, quantities), "="):
        runs = _split(piece, _WORDS)
        if opening := _side(runs[0]):
            chain.append(opening)
        if len(runs) > 1 or not opening:
            if _calculates(chain):
                yield chain
            chain = [closing] if len(runs) > 1 and (closing := _side(runs[-1])) else []
    if _calculates(chain):
        yield chain


def _calculates(chain: list[Side]) -> bool:
    return len(chain) > 1 and any(len(side.operands) > 1 for side in chain)


def _tokens(sentence: str, quantities: list[Quantity]) -> list[Token]:
    tokens: list[Token] = []
    position = 0
    for quantity in [*quantities, None]:
        for symbol in _SYMBOL.finditer(sentence, position, quantity.start if quantity else len(sentence)):
            if name := _NAMES[symbol.lastindex - 1] if symbol.lastindex else _WORDS:
                tokens.append(name)
        if quantity:
            tokens.append(quantity)
            position = quantity.end
    return _without_labels(tokens)


def _without_labels(tokens: list[Token]) -> list[Token]:
    """Drop bracketed words after a figure, as in `45 (revenue) - 12 (costs)`."""
    shape = "".join(token if isinstance(token, str) else "n" for token in tokens)
    labels = {
        i for match in re.finditer(r"(?<=n)\((?:\?[?n]{0,8}|n\?{1,8})\)", shape) for i in range(*match.span())
    }
    return [token for i, token in enumerate(tokens) if i not in labels]


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _side(tokens: list[Token]) -> Side | None:
    """None unless the tokens are a whole expression, give or take the bracket of an aside."""
    tokens = tokens[: -1 if tokens[-1:] == ["("] or tokens.count(")") > tokens.count("(") else None]
    tokens = tokens[tokens.count("(") > tokens.count(")") :]
    if not 0 < len(tokens) <= _LONGEST or tokens.count("(") != tokens.count(")"):
        return None
    stack = tokens[::-1]
    try:
        side = _expression(stack, 0)
    except (IndexError, SyntaxError):
        return None
    return None if stack else side


_LEVELS = (("+", "-"), ("*", "/", "("), ("^",))


def _expression(stack: list[Token], level: int) -> Side:
    if level == len(_LEVELS):
        return _atom(stack)
    left = _expression(stack, level + 1)
    while stack and stack[-1] in _LEVELS[level]:
        symbol = "*" if stack[-1] == "(" else str(stack.pop())
        left = _combined(left, symbol, _expression(stack, level + 1))
    return left


def _atom(stack: list[Token]) -> Side:
    token = stack.pop()
    if isinstance(token, Quantity):
        return Side((token.number, token.value), (Operand(token, False),))
    if token == "-":
        side = _atom(stack)
        return replace(side, values=(-side.values[0], -side.values[1]))
    if token == "(":
        side = _expression(stack, 0)
        if stack.pop() == ")":
            return side
    raise SyntaxError(token)


def _combined(left: Side, symbol: str, right: Side) -> Side:
    printed, scaled = (apply(symbol, a, b) for a, b in zip(left.values, right.values, strict=True))
    operands = tuple(
        Operand(operand.quantity, operand.scales or (symbol in "*/^" and len(side.operands) == 1))
        for side in (left, right)
        for operand in side.operands
    )
    return Side((printed, scaled), operands, (*left.partial, *right.partial, printed, scaled))


def apply(symbol: str, left: float, right: float) -> float:
    """NaN, which equals nothing, where the operation has no result."""
    try:
        return OPERATIONS[symbol](left, right)
    except (ArithmeticError, ValueError):
        return math.nan
