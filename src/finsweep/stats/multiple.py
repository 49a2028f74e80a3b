"""Several comparisons at once."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from finsweep.stats.items import Items


def holm(p: ArrayLike) -> np.ndarray:
    """Holm's adjusted p-values. A test that could not be made (NaN) stays NaN, and counts in the family."""
    p = np.asarray(p, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def cochran_q(scores: np.ndarray, items: Items) -> tuple[float, int, float]:
    """Cochran's Q, its degrees of freedom and p, for `scores` of shape (checkpoints, items).

    It is taken over cluster totals, which is the textbook test where every item stands alone.
    """
    totals = items.totals(scores)
    within = totals - totals.mean(axis=0)
    df, spread = len(scores) - 1, np.sum(within**2)
    q = float(df * np.sum(within.sum(axis=1) ** 2) / spread) if spread > 1e-24 else 0.0
    return q, df, float(chdtrc(df, q))
