"""Drawing weighted amounts of rows from several sources."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice

from finsweep.config.data import Budget
from finsweep.data.hashing import position
from finsweep.errors import UserError
from finsweep.records import Problem

MAX_ROWS = 10_000_000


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
        counts = {name: _rows_within(tokens[name], pools[name], seed, size) for name in pools}
    else:
        counts = {name: round(weights[name] * len(pools[name])) for name in pools}
    if empty := [name for name, rows in counts.items() if not rows]:
        raise UserError(f"The mix would hold no row of '{empty[0]}'. Raise its weight or the budget.")
    if sum(counts.values()) > MAX_ROWS:
        raise UserError(f"The mix would hold over {MAX_ROWS:,} rows. Lower its weights or the budget.")
    if limit is not None and sum(counts.values()) > limit:
        counts = _capped(counts, limit)
    # The order ignores the source's name, so arms on two renderings meet the same problems in step.
    placed = [
        (position(seed, "order", number, row.id.removeprefix(row.source)), row)
        for number, name in enumerate(pools)
        for row in islice(_endless(pools[name], seed), counts[name])
    ]
    return [row for _, row in sorted(placed, key=lambda pair: pair[0])]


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
        for row in shuffled:
            yield replace(row, id=f"{row.source}:{row.id}" + (f"#{lap}" if lap > 1 else ""))


def _rows_within(tokens: int, pool: Sequence[Problem], seed: int, size: Callable[[Problem], int]) -> int:
    """How many rows of `_endless` fit in `tokens`. No row is measured twice."""
    totals = [0]
    for row in islice(_endless(pool, seed), len(pool)):
        totals.append(totals[-1] + max(size(row), 1))
        if totals[-1] > tokens:
            break
    passes, rest = divmod(tokens, totals[-1])
    return passes * len(pool) + bisect_right(totals, rest) - 1
