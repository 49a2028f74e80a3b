"""Tests and intervals from counts. All broadcast, and all but `power` take fractional (effective) counts.

In a paired table, `only_a` items were right for A alone and `only_b` for B alone. scipy.special stands in
for scipy.stats and statsmodels, which take over a second to import; the tests compare the two.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, chdtrc, gammaln, ndtri, xlog1py, xlogy

ALPHA = 0.05
POWER = 0.8
Z = float(ndtri(1 - ALPHA / 2))

Interval = tuple[np.ndarray, np.ndarray]
Variant = Literal["mid-p", "exact", "asymptotic", "corrected"]


def mcnemar(only_a: ArrayLike, only_b: ArrayLike, variant: Variant = "mid-p") -> np.ndarray:
    """The two-sided p-value of McNemar's test."""
    few, many = np.minimum(only_a, only_b), np.maximum(only_a, only_b)
    if variant in ("asymptotic", "corrected"):
        gap = np.maximum(many - few - (variant == "corrected"), 0)
        return chdtrc(1, gap**2 / np.where(many > 0, few + many, 1))
    at_most = betainc(many, few + 1, 0.5)
    below = np.where(few > 0, betainc(many + 1, few, 0.5), 0)
    p = 2 * at_most if variant == "exact" else at_most + below
    return np.where(many > few, np.minimum(p, 1), 1.0)


def wilson(right: ArrayLike, n: ArrayLike) -> Interval:
    """The 95% score interval of a proportion."""
    right, n = np.asarray(right, float), np.asarray(n, float)
    centre = (right + Z**2 / 2) / (n + Z**2)
    half = Z * np.sqrt(np.maximum(right * (n - right), 0) / n + Z**2 / 4) / (n + Z**2)
    return np.where(right > 0, centre - half, 0.0), np.where(right < n, centre + half, 1.0)


def tango(only_a: ArrayLike, only_b: ArrayLike, n: ArrayLike) -> Interval:
    """Tango's 95% score interval for the accuracy of A minus that of B."""
    a, b, size = (np.asarray(count, float) for count in (only_a, only_b, n))

    def plausible(delta: np.ndarray) -> np.ndarray:
        slope = (2 * size - a + b) * delta - a - b
        root = np.sqrt(np.maximum(slope**2 + 8 * size * b * delta * (1 - delta), 0))
        variance = (root - slope) / 2 + size * delta * (1 - delta)
        return (a - b - size * delta) ** 2 <= Z**2 * variance

    diff = (a - b) / size
    low, high = bisect(plausible, np.stack([diff, diff]), np.stack([0 * diff - 1, 0 * diff + 1]))
    return low, high


def newcombe(both: int, only_a: int, only_b: int, neither: int) -> tuple[float, float]:
    """Newcombe's square-and-add 95% interval for the accuracy of A minus that of B."""
    n = both + only_a + only_b + neither
    right = np.array([both + only_a, both + only_b])
    low, high = wilson(right, n)
    down, up = right / n - low, high - right / n
    cross, spread = both * neither - only_a * only_b, np.sqrt(np.prod(right * (n - right), dtype=float))
    phi = (max(cross - n / 2, 0) if cross > 0 else cross) / spread if spread else 0
    diff = (only_a - only_b) / n
    return (
        diff - np.sqrt(down[0] ** 2 + up[1] ** 2 - 2 * phi * down[0] * up[1]),
        diff + np.sqrt(down[1] ** 2 + up[0] ** 2 - 2 * phi * down[1] * up[0]),
    )


def power(n: int, rate_a: float, rate_b: float, variant: Variant = "exact") -> float:
    """The chance that McNemar's test rejects, when an item is right for A alone at `rate_a`, and so for B."""
    total = 0.0
    for differing in range(1, n + 1):
        if (chance := _binomial(differing, n, rate_a + rate_b)) > 1e-12:
            only_a = np.arange(differing + 1)
            rejected = only_a[mcnemar(only_a, differing - only_a, variant) < ALPHA]
            total += chance * _binomial(rejected, differing, rate_a / (rate_a + rate_b)).sum()
    return float(total)


def bisect(holds: Callable[[np.ndarray], np.ndarray], inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The point between `inside` and `outside` where `holds` stops being true, for every element at once."""
    for _ in range(36):
        middle = (inside + outside) / 2
        held = holds(middle)
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return inside


def _binomial(k: int | np.ndarray, n: int, p: float) -> np.ndarray:
    return np.exp(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k, -p))
