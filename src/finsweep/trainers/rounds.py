"""Feeds a trainer rows that are made round by round, so that they can come from the policy as it then is."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from transformers import default_data_collator

from finsweep.trainers.drop_in import EncodedRows
from finsweep.trainers.rows import schedule
from finsweep.trainers.skipping import MaySkipSteps


class Rounds(EncodedRows, MaySkipSteps):
    """Comes before one of TRL's trainers among a class's bases. Its dataset holds only each row's `place`."""

    data_collator: Any

    def __init__(self, *, make_rows: Callable[[range], Sequence[Any]], rounds: int, **for_trl: Any) -> None:
        """`make_rows` gets a round's places. Too few rows are used again; with none, it is skipped."""
        super().__init__(**for_trl)
        self._collate, self.data_collator = self.data_collator, default_data_collator
        self._make_rows, steps = make_rows, self.args.max_steps
        self._batch = len(self.train_dataset) // steps
        starts = sorted({steps * number // rounds * self._batch for number in range(rounds + 1)})
        self._rounds = [range(*ends) for ends in pairwise(starts)]
        self._rows: dict[int, Any] = {}

    def get_batch_samples(self, batches: Iterator[Any], *rest: Any) -> Any:
        """Called as each step begins."""
        first = self.state.global_step * self._batch
        if first not in self._rows:
            places = next(places for places in self._rounds if first in places)
            rows = self._make_rows(places)
            order = [rows[n] for n in schedule(len(rows), len(places), self.args.seed)] if rows else None
            self._rows = dict(zip(places, order or [None] * len(places), strict=True))
            self.skipping = not rows
        if not self.skipping:
            batches = (self._collate([self._rows[n] for n in batch["place"].tolist()]) for batch in batches)
        return super().get_batch_samples(batches, *rest)
