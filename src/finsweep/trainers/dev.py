"""Accuracy on dev, while training."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

from finsweep.config.algorithm import RLConfig
from finsweep.config.sampling import Sampling
from finsweep.grading import Grader
from finsweep.models.answering import answer
from finsweep.models.generation import Engine
from finsweep.prompts import Encoder
from finsweep.records import Problem
from finsweep.rewards import judged
from finsweep.trainers.distributed import own_share, together
from finsweep.trainers.drop_in import gathered_policy
from finsweep.trainers.rows import shuffled


class Dev:
    """Greedy accuracy on the same dev problems for every seed and algorithm, shared out between ranks."""

    def __init__(
        self,
        trainer: Any,
        problems: Sequence[Problem],
        encoder: Encoder,
        grader: Grader,
        algo: RLConfig,
        engine: Engine | None = None,
    ) -> None:
        self.engine = engine
        self.trainer, self.encoder, self.grader, self.algo = trainer, encoder, grader, algo
        chosen = shuffled(problems, "dev")[: algo.dev_problems]
        self.problems = [replace(problem, id=f"{problem.source}/{problem.id}") for problem in chosen]

    def metrics(self, step: int) -> dict[str, float]:
        every = self.algo.dev_every
        if not self.problems or not every or (step % every and step != self.algo.steps):
            return {}
        mine = own_share(self.problems)
        with nullcontext(self.engine) if self.engine else gathered_policy(self.trainer) as model:
            verdicts = list(chain.from_iterable(together(lambda: self._verdicts(model, mine))))
        metrics = {}
        for suffix, languages in {"": ("en", "zh"), "_en": ("en",), "_zh": ("zh",)}.items():
            if graded := [
                right for language, right in verdicts if language in languages and right is not None
            ]:
                metrics[f"dev/accuracy{suffix}"] = fmean(graded)
        return metrics

    def _verdicts(self, model: Any, problems: Sequence[Problem]) -> list[tuple[str, float | None]]:
        sampling = Sampling(max_new_tokens=self.algo.max_new_tokens)
        answers = {a.item: a for a in answer(model, self.encoder, problems, sampling, seed=0)}
        verdicts = judged(self.grader.accuracy, problems, [answers[problem.id] for problem in problems])
        return [(problem.language, right) for problem, right in zip(problems, verdicts, strict=True)]
