"""The rewards of rollouts, gathered from all ranks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from finsweep.prompts import Encoder, Prompt
from finsweep.records import Answer, Problem
from finsweep.rewards import Reward, Score
from finsweep.trainers.distributed import together

Asked = tuple[Problem, Prompt]


@dataclass(frozen=True)
class Scored:
    """A rollout for the problem at place `problem` among the scorer's."""

    problem: int
    length: int
    score: Score


def scores(
    reward: Reward, encoder: Encoder, asked: Sequence[Asked], completions: Sequence[list[int]]
) -> list[Score]:
    answers = [
        Answer(problem.id, 0, encoder.decode(ids), encoder.cut_off(ids), context_tokens=prompt.context_tokens)
        for (problem, prompt), ids in zip(asked, completions, strict=True)
    ]
    return reward([problem for problem, _ in asked], answers)


@dataclass
class Scorer:
    problems: list[Asked]
    encoder: Encoder
    reward: Reward
    work: Counter[str]
    """Where this rank counts what it drew."""
    latest: list[Scored] = field(default_factory=list)

    def __call__(self, numbers: list[int], completions: list[list[int]]) -> list[Scored]:
        """Score this rank's rollouts, and return those of all ranks."""

        def own() -> list[Scored]:
            found = scores(self.reward, self.encoder, [self.problems[n] for n in numbers], completions)
            return [Scored(*row) for row in zip(numbers, map(len, completions), found, strict=True)]

        self.latest = list(chain.from_iterable(together(own)))
        self.work.update(rollouts=len(completions), generated_tokens=sum(map(len, completions)))
        return self.latest
