"""Grading while training: the reward of rollouts, and accuracy on dev."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

from trl.models.utils import unwrap_model_for_generation

from finsweep.config.sampling import Sampling
from finsweep.config.training import GRPO, PPO, RL
from finsweep.grading import Grader
from finsweep.models.answering import answer
from finsweep.models.generation import Engine
from finsweep.prompts import Encoder, Prompt
from finsweep.records import Answer, Problem
from finsweep.rewards import Normalisation, Reward, Score, judged, summarise
from finsweep.trainers.rows import shuffled
from finsweep.trainers.supervisor import together


class Rollouts:
    """The reward function that TRL calls. A "prompt" is the number of one of `rows`."""

    def __init__(
        self,
        rows: list[tuple[Problem, Prompt]],
        encoder: Encoder,
        reward: Reward,
        algo: GRPO | PPO,
        rank: int,
    ) -> None:
        self.rows, self.encoder, self.reward, self.algo = rows, encoder, reward, algo
        self.latest: dict[str, float] = {}
        self.rank = rank

    def tokenize(self, prompts: list[str]) -> tuple[list[list[int]], None]:
        return [self.rows[int(prompt)][1].ids for prompt in prompts], None

    def total(self, prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float | None]:
        """One reward per rollout. Given the parts, TRL would count a failed judge's part as 0."""
        scores = list(chain.from_iterable(together(lambda: self._score(prompts, completion_ids))))
        size = self.algo.samples
        groups = [scores[start : start + size] for start in range(0, len(scores), size)]
        self.latest = summarise(groups, self._normalisation())
        totals = [total for group in groups for total in self._totals(group)]
        return totals[self.rank * len(prompts) : (self.rank + 1) * len(prompts)]

    def metrics(self, step: int) -> dict[str, float]:
        """Those of the batch that this step trained on."""
        return self.latest

    def _score(self, prompts: list[str], completions: list[list[int]]) -> list[Score]:
        rows = [self.rows[int(prompt)] for prompt in prompts]
        answers = [
            Answer(
                p.id,
                0,
                self.encoder.decode(ids),
                self.encoder.cut_off(ids),
                context_tokens=prompt.context_tokens,
            )
            for (p, prompt), ids in zip(rows, completions, strict=True)
        ]
        return self.reward([problem for problem, _ in rows], answers)

    def _totals(self, group: list[Score]) -> list[float | None]:
        """A reward's distance from the mean of the n - 1 others is n / (n - 1) times that from the mean."""
        n = sum(score.total is not None for score in group)
        leave_one_out = isinstance(self.algo, GRPO) and self.algo.baseline == "leave_one_out" and n > 1
        scale = n / (n - 1) if leave_one_out else 1.0
        return [None if score.total is None else scale * score.total for score in group]

    def _normalisation(self) -> Normalisation:
        if isinstance(self.algo, PPO):
            return "none"
        return "standardise" if self.algo.scale_rewards == "group" else "centre"


class Dev:
    """Greedy accuracy on the same dev problems for every seed and algorithm, shared out between ranks."""

    def __init__(
        self,
        trainer: Any,
        problems: Sequence[Problem],
        encoder: Encoder,
        grader: Grader,
        algo: RL,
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
        args = self.trainer.args
        mine = self.problems[args.process_index :: args.world_size]
        gathered = unwrap_model_for_generation(self.trainer.model_wrapped, self.trainer.accelerator)
        with nullcontext(self.engine) if self.engine else gathered as model:
            verdicts = list(chain.from_iterable(together(lambda: self._verdicts(model, mine))))
        metrics = {}
        for suffix, languages in {"": ("en", "zh"), "_en": ("en",), "_zh": ("zh",)}.items():
            if graded := [
                right for language, right in verdicts if language in languages and right is not None
            ]:
                metrics[f"dev/accuracy{suffix}"] = fmean(graded)
        return metrics

    def _verdicts(self, model: Any, problems: list[Problem]) -> list[tuple[str, float | None]]:
        sampling = Sampling(max_new_tokens=self.algo.max_new_tokens)
        with nullcontext() if self.engine else self.trainer.accelerator.autocast():
            answers = {a.item: a for a in answer(model, self.encoder, problems, sampling, seed=0)}
        verdicts = judged(self.grader.accuracy, problems, [answers[problem.id] for problem in problems])
        return [(problem.language, right) for problem, right in zip(problems, verdicts, strict=True)]
