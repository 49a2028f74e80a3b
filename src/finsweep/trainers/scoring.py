"""The rewards of rollouts, gathered from all ranks."""

from itertools import chain
from typing import Any

from accelerate import PartialState

from finsweep.prompts import Encoder, Prompt
from finsweep.records import Answer, Problem
from finsweep.rewards import Reward, Score
from finsweep.trainers.distributed import together


class Scorer:
    def __init__(
        self, rows: list[tuple[Problem, Prompt]], encoder: Encoder, reward: Reward, samples: int
    ) -> None:
        self.rows, self.encoder, self.reward, self.samples = rows, encoder, reward, samples
        self.groups: list[list[Score]] = []
        """The latest batch: a group for each problem."""

    def totals(self, prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float | None]:
        """The reward function that TRL calls. Given the parts, it would count a failed judge's as 0."""
        by_rank = together(lambda: self._score(prompts, completion_ids))
        scores = list(chain.from_iterable(by_rank))
        self.groups = [scores[start : start + self.samples] for start in range(0, len(scores), self.samples)]
        return [score.total for score in by_rank[PartialState().process_index]]

    def _score(self, numbers: list[str], completions: list[list[int]]) -> list[Score]:
        rows, encoder = [self.rows[int(number)] for number in numbers], self.encoder
        answers = [
            Answer(
                problem.id, 0, encoder.decode(ids), encoder.cut_off(ids), context_tokens=prompt.context_tokens
            )
            for (problem, prompt), ids in zip(rows, completions, strict=True)
        ]
        return self.reward([problem for problem, _ in rows], answers)
