"""The percentile bootstrap of a mean, by item or by cluster."""

import numpy as np

from finsweep.stats.counts import ALPHA
from finsweep.stats.items import Items

DRAWS_AT_ONCE = 2_000_000


def bootstrap(scores: np.ndarray, items: Items, resamples: int = 4999, seed: int = 0) -> tuple[float, float]:
    """The 95% interval for the mean of one benchmark's `scores`; pass differences for a paired interval.

    Clusters with the same size and total are interchangeable, and verdicts make few such kinds. A resample
    is thus one multinomial draw over the kinds, whose cost does not grow with the number of items.
    """
    packed = (items.totals(scores) * items.n).round(9) + 1j * (items.shares * items.n).round()
    kinds, counts = np.unique(packed, return_counts=True)
    rng, step, means = np.random.default_rng(seed), max(DRAWS_AT_ONCE // len(kinds), 1), []
    for done in range(0, resamples, step):
        drawn = rng.multinomial(items.clusters, counts / items.clusters, min(step, resamples - done))
        means.append(drawn @ kinds.real / (drawn @ kinds.imag))
    low, high = np.quantile(np.concatenate(means), [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)
