"""What a study could detect, before it is run or from its published means."""

import numpy as np
from numpy.typing import ArrayLike

from finsweep.stats.counts import ALPHA, mcnemar
from finsweep.stats.estimates import detectable, detectable_when_fixed
from finsweep.stats.items import Items, Term


def expected_gap(
    items: Items, seeds: int, *, disagreement: float, seed_sd: float, correlation: float, alpha: float = ALPHA
) -> float:
    """The smallest gap between two methods that `seeds` runs of each would find with 80% power.

    Two runs differ on the share `disagreement` of items, with `correlation` between items of one cluster.
    Half of that variance is taken to belong to the methods, so that more seeds do not average it away.
    """
    alone, together = np.sum(items.weights**2), np.sum(items.shares**2)
    step = (1 - correlation) * alone + correlation * together
    variance = disagreement * step
    if seeds == 1:
        return float(detectable_when_fixed(variance, step, alpha))
    terms = [Term((2 * seed_sd**2 + variance / 2) / seeds, seeds - 1), Term(variance / 2, items.df)]
    return float(detectable(terms, alpha))


def p_from_means(a: ArrayLike, b: ArrayLike, sizes: ArrayLike, disagreement: float) -> float:
    """McNemar's mid-p for the mean gap over benchmarks, from accuracies alone and with no clusters.

    The share of items that differ is `disagreement`, or the nearest that the accuracies allow: 0 thus gives
    the smallest p that the unpublished answers could yield, and 1 the largest.
    """
    a, b, sizes = np.atleast_1d(a, b, sizes)
    differing = np.clip(disagreement, np.abs(a - b), np.minimum(a + b, 2 - a - b))
    if not differing.any():
        return 1.0
    step = np.sum(differing / sizes) / np.sum(differing) / len(sizes)
    only_a, only_b = (max(np.mean(differing + gap) / 2 / step, 0) for gap in (a - b, b - a))
    return float(mcnemar(only_a, only_b))
