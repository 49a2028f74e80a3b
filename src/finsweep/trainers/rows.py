"""Which rows a stage trains on, and in what order."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from typing import TypeVar

from finsweep.errors import UserError
from finsweep.prompts import Prompt, TooLong
from finsweep.records import Problem

T = TypeVar("T")


class Tally:
    """Counts, per source, the rows that were kept (whole or shortened), shortened and dropped."""

    def __init__(self) -> None:
        self.sources: dict[str, Counter[str]] = defaultdict(lambda: Counter(kept=0, shortened=0, dropped=0))
        self.last_drop: TooLong | None = None

    def keep(self, problem: Problem, prompt: Prompt) -> None:
        self.sources[problem.source].update(kept=1, shortened=int(prompt.shortened))

    def drop(self, problem: Problem, why: TooLong) -> None:
        self.sources[problem.source].update(dropped=1)
        self.last_drop = why

    def notes(self) -> list[str]:
        """One for each source that lost something."""
        return [
            f"{source or 'data'}: of {n['kept'] + n['dropped']} training rows, {n['shortened']} lost the "
            f"middle of their document and {n['dropped']} were dropped, to fit the model's window."
            for source, n in self.sources.items()
            if n["shortened"] or n["dropped"]
        ]


def shuffled(items: Sequence[T], seed: int | str) -> list[T]:
    return random.Random(seed).sample(items, len(items))


def distinct_chunks(problems: Sequence[Problem], most: int = 256) -> Iterator[list[Problem]]:
    """The problems in order, in chunks that hold none twice."""
    chunk: dict[Problem, None] = {}
    for problem in problems:
        if problem in chunk or len(chunk) == most:
            yield list(chunk)
            chunk = {}
        chunk[problem] = None
    if chunk:
        yield list(chunk)


def encode(
    problems: Sequence[Problem],
    row: Callable[[Problem], tuple[Prompt, T]],
    most: int | None,
    seed: int,
    tally: Tally,
) -> list[T]:
    rows: list[T] = []
    for problem in shuffled(problems, seed):
        if len(rows) == most:
            break
        try:
            prompt, encoded = row(problem)
        except TooLong as why:
            tally.drop(problem, why)
        else:
            tally.keep(problem, prompt)
            rows.append(encoded)
    if not rows:
        raise UserError(f"There is nothing to train on. {tally.last_drop or 'The training data is empty.'}")
    return rows


def schedule(rows: int, length: int, seed: int) -> list[int]:
    """`length` row numbers: every row in turn, then reshuffled passes.

    Fixing the whole order in advance keeps every batch full, and the same on any number of devices.
    """
    later = chain.from_iterable(shuffled(range(rows), f"{seed}/{epoch}") for epoch in count(1))
    return list(islice(chain(range(rows), later), length))
