"""Drawing weighted amounts of rows from several sources."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice

from finsweep.config.data import Budget
from finsweep.data.hashing import position
from finsweep.errors import UserError
from finsweep.records import Problem

MAX_PASSES = 1000


def draw(
    pools: Mapping[str, Sequence[Problem]],
    weights: Mapping[str, float],
    *,
    budget: Budget,
    size: Callable[[Problem], int],
    limit: int | None,
    seed: int,
) -> list[Problem]:
    """A shuffled mix with unique ids. A source repeats a row only once it has given all of them.

    Without a budget a weight is the number of passes over its pool; with one, its share of the budget.
    """
    weights = {name: weights[name] for name in pools}
    if budget.rows:
        counts = apportion(budget.rows, weights)
    elif budget.tokens:
        tokens = apportion(budget.tokens, weights)
        counts = {name: _rows_within(tokens[name], _endless(pools[name], seed), size) for name in pools}
    else:
        counts = {name: round(weights[name] * len(pools[name])) for name in pools}
    if empty := [name for name, rows in counts.items() if not rows]:
        raise UserError(f"The mix would hold no row of '{empty[0]}'. Raise its weight or the budget.")
    if limit is not None and sum(counts.values()) > limit:
        counts = _capped(counts, limit)
    rows = [row for name in pools for row in islice(_endless(pools[name], seed), counts[name])]
    return sorted(rows, key=lambda row: position(seed, "order", row.id))


def apportion(total: int, weights: Mapping[str, float]) -> dict[str, int]:
    """Whole shares that add up to `total`, by largest remainder."""
    exact = {name: total * weight / sum(weights.values()) for name, weight in weights.items()}
    shares = {name: int(share) for name, share in exact.items()}
    for name in sorted(exact, key=lambda name: shares[name] - exact[name])[: total - sum(shares.values())]:
        shares[name] += 1
    return shares


def _capped(counts: Mapping[str, int], limit: int) -> dict[str, int]:
    """`limit` rows in about the same proportions, with one of each source where there is room."""
    shares = apportion(limit, counts)
    for name in shares:
        largest = max(shares, key=shares.__getitem__)
        if not shares[name] and shares[largest] > 1:
            shares[largest] -= 1
            shares[name] = 1
    return shares


def _endless(pool: Sequence[Problem], seed: int) -> Iterator[Problem]:
    """Pass after pass over a pool. Renderings of one problem have one id, so they are drawn alike."""
    shuffled = sorted(pool, key=lambda row: position(seed, "draw", row.id))
    for lap in count(1):
        if lap > MAX_PASSES:
            raise UserError(
                f"'{pool[0].source}' would repeat over {MAX_PASSES} times. Lower its weight or the budget."
            )
        for row in shuffled:
            yield replace(row, id=f"{row.source}:{row.id}" + (f"#{lap}" if lap > 1 else ""))


def _rows_within(tokens: int, rows: Iterator[Problem], size: Callable[[Problem], int]) -> int:
    taken = 0
    while (tokens := tokens - size(next(rows))) >= 0:
        taken += 1
    return taken
