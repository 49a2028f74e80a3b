"""The dry run's sentence on what a planned sweep can detect."""

from collections.abc import Mapping, Sequence

import numpy as np

from finsweep.stats.counts import ALPHA
from finsweep.stats.items import Items
from finsweep.stats.planning import expected_gap

MANY_SEEDS = 10_000


def planned_gap(
    benchmarks: Mapping[str, int | Sequence[str]],
    seeds: int,
    *,
    comparisons: int = 1,
    disagreement: float = 0.2,
    seed_sd: float = 0.01,
    correlation: float = 0.1,
) -> str:
    """Say what gap `seeds` runs per method can detect, when Holm corrects for `comparisons` of them.

    Each benchmark is its number of items, or better, the cluster of each item ("" for one that stands alone).
    """
    clusters = {
        name: [c or f"{name}\0{i}" for i, c in enumerate([""] * given if isinstance(given, int) else given)]
        for name, given in benchmarks.items()
        if given
    }
    if not clusters:
        return "No benchmark has any items, so no gap can be detected."

    def points(names: Sequence[str], runs: int, tests: int) -> str:
        sizes = [len(clusters[name]) for name in names]
        items = Items(np.concatenate([clusters[name] for name in names]), np.repeat(names, sizes))
        gap = expected_gap(
            items,
            runs,
            disagreement=disagreement,
            seed_sd=seed_sd,
            correlation=correlation,
            alpha=ALPHA / max(tests, 1),
        )
        return f"{100 * gap:.1f} points" if gap < 1 else "no gap at all"

    names = list(clusters)
    runs = "1 seed, which compares checkpoints and not methods" if seeds == 1 else f"{seeds} seeds"
    lines = [f"Smallest detectable gap (80% power) with {runs}:"]
    for name in names:
        gap = points([name], seeds, comparisons * len(names))
        lines.append(f"  {name} ({len(clusters[name]):,} items): {gap}")
    if len(names) > 1:
        lines.append(f"  average: {points(names, seeds, comparisons)}")
    if seeds == 1:
        lines.append("  These leave out the luck of the seed, which a claim about methods must allow for.")
    on = "the average" if len(names) > 1 else names[0]
    more = [f"{n} seeds, {points(names, n, comparisons)}" for n in (3, 5, 10) if n > seeds]
    more.append(f"any number, {points(names, MANY_SEEDS, comparisons)}")
    lines.append(f"  Between methods, on {on}: {'; '.join(more)}.")
    assumed = f"two runs disagree on {disagreement:.0%} of items, and that a seed moves accuracy"
    return "\n".join([*lines, f"  Assumes that {assumed} by {100 * seed_sd:g} (SD, in points)."])
