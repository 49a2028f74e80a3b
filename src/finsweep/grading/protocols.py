"""The papers' own definitions of "correct", for comparing with their tables. Never use one as a reward."""

import math
from typing import Literal, get_args

from finsweep.errors import unknown
from finsweep.grading.agreement import Finding
from finsweep.grading.quantity import Quantity

Protocol = Literal["finsweep", "fin_o1", "dianjin"]
PROTOCOLS: tuple[Protocol, ...] = get_args(Protocol)


def require_protocol(name: str) -> None:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)


def fin_o1(answer: float, gold: float) -> Finding:
    """DocMath-Eval's comparison, which Fin-o1 used: 0.15%, any power of ten, and at times either sign."""
    small, large = sorted((abs(answer), abs(gold)))
    if abs(answer - gold) <= 0.0015 * abs(gold):
        return Finding(True, "within 0.15%")
    if small and math.log10(large / small).is_integer():
        return Finding(True, "equal but for the sign or a power of ten")
    if any(abs(small * factor - large) <= 0.0015 * large for factor in (1e2, 1e3, 1e5)):
        return Finding(True, "within 0.15% at another scale")
    if large < 1e300 and math.ceil(small * 1000) == math.ceil(large * 1000):
        return Finding(True, "equal in size to three decimals")
    return Finding(False, "a different value")


def dianjin(answer: Quantity, gold: Quantity) -> Finding:
    """What DianJin-R1 tells its judge: the format is free, and either number may be the other rounded."""
    for ratio in (answer.factor / gold.factor, *([] if answer.scale and gold.scale else [1.0])):
        if abs(answer.number * ratio - gold.number) <= max(answer.step * ratio, gold.step, 1e-9) / 2:
            return Finding(True, "equal but for format or rounding")
    return Finding(False, "a different value")
