"""What a study could detect, before it is run."""

import numpy as np

from finsweep.stats.counts import ALPHA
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
