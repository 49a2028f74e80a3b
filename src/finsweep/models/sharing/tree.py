"""Lay out rows of tokens as one row that holds their common beginnings once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MIN_SAVING = 16
"""A common run of tokens gets a node, and so an attention call of its own, if that saves this many tokens."""


@dataclass(frozen=True, slots=True)
class Node:
    """A run of tokens, as slices of the packed row. It attends to its ancestors, and causally to itself."""

    own: slice
    descendants: slice
    ancestors: tuple[slice, ...]


class PrefixTree:
    """A prefix tree, packed depth first, so that the descendants of a node directly follow it.

    Row `i` is `tokens[path(i)]`, and `positions` holds each token's place in its rows.
    """

    def __init__(self, rows: Sequence[Sequence[int]]) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.nodes: list[Node] = []
        self._runs: dict[int, tuple[slice, ...]] = {}
        self._order = sorted(range(len(rows)), key=lambda index: tuple(rows[index]))
        self._rows = [rows[index] for index in self._order]
        self._common = [common_length(a, b) for a, b in pairwise(self._rows)]
        self._add(0, len(rows), 0, ())

    def path(self, row: int) -> np.ndarray:
        """Where the tokens of `row` lie in the packed row."""
        return np.r_[(slice(0, 0), *self._runs[row])]

    def _add(self, first: int, end: int, depth: int, ancestors: tuple[slice, ...]) -> None:
        """Pack the sorted rows `first:end`, whose first `depth` tokens are already in `ancestors`."""
        alone = end - first == 1
        common = len(self._rows[first]) if alone else min(self._common[first : end - 1])
        alike = common == len(self._rows[end - 1])
        own, runs = None, ancestors
        if common > depth and (alike or (common - depth) * (end - first - 1) >= MIN_SAVING):
            own = slice(len(self.tokens), len(self.tokens) + common - depth)
            self.tokens += self._rows[first][depth:common]
            self.positions += range(depth, common)
            depth, runs = common, (*ancestors, own)
        if alone:
            self._runs[self._order[first]] = runs
        else:
            forks = [at + 1 for at in range(first, end - 1) if self._common[at] == common]
            for branch in pairwise([first, *forks, end]):
                self._add(*branch, depth, runs)
        if own is not None:
            self.nodes.append(Node(own, slice(own.stop, len(self.tokens)), ancestors))


def common_length(a: Sequence[int], b: Sequence[int]) -> int:
    """How many tokens `a` and `b` start with in common."""
    if a == b:
        return len(a)
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
