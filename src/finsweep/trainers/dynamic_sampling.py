"""DAPO's dynamic sampling: update only on a batch of groups that each have a right and a wrong answer.

Every step draws one batch, as in any other algorithm. Its mixed groups wait, while the policy stays as it is,
until there are enough of them. Those beyond a batch are dropped, and the last step takes what there is.
"""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from torch import Tensor, nn

from finsweep.trainers.distributed import together
from finsweep.trainers.drop_in import Batch
from finsweep.trainers.policy import PolicyTrainer
from finsweep.trainers.scoring import Scored
from finsweep.trainers.skipping import MaySkipSteps

_FILE = "waiting.json"


class _Rollout(NamedTuple):
    scored: Scored
    generated: list[Any]
    """Its row of each thing that `generate` returns."""


_GROUPS = TypeAdapter(list[list[_Rollout]])


class DynamicSamplingTrainer(MaySkipSteps, PolicyTrainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._waiting: list[list[_Rollout]] = []
        self._chosen: list[_Rollout] = []
        """The rollouts of all ranks that TRL is about to be handed as if they were fresh."""
        self._drawn_at = -1

    def training_step(self, model: nn.Module, inputs: list[Batch], *rest: Any) -> Tensor:
        step = self.state.global_step
        model.train()  # TRL files metrics by this mode.
        if step % self.num_iterations == 0 and step != self._drawn_at:
            self._draw(
                [row["prompt"] for row in inputs], last=step + self.num_iterations == self.state.max_steps
            )
            self._drawn_at = step
        return super().training_step(model, inputs, *rest)

    def _draw(self, prompts: list[str], last: bool) -> None:
        size = self.num_generations
        columns = super().generate(self.tokenize(prompts)[0], None, size)
        scored = super().score(prompts, columns[0])
        own = [[column and column[row] for column in columns] for row in range(len(prompts))]
        rollouts = list(map(_Rollout, scored, chain.from_iterable(together(lambda: own))))
        groups = [rollouts[start : start + size] for start in range(0, len(rollouts), size)]
        mixed = list(filter(_is_mixed, groups))
        self.record("groups_kept", len(mixed) / len(groups))
        self._waiting += mixed
        self.skipping = not (len(self._waiting) >= len(groups) or (last and self._waiting))
        if not self.skipping:
            filler = list(map(_ungraded, self._waiting[0]))
            self._chosen = list(chain(*self._waiting, *[filler] * len(groups)))[: len(rollouts)]
            self._waiting = []

    def rollout_batch(self, inputs: list[Batch]) -> Batch:
        batch = super().rollout_batch(
            [{"prompt": str(r.scored.problem)} for r in self.own_rows(self._chosen)]
        )
        self._chosen = []
        return batch

    def generate(self, *args: Any) -> tuple:
        if not self._chosen:  # Dev is being scored.
            return super().generate(*args)
        columns = zip(*(rollout.generated for rollout in self.own_rows(self._chosen)), strict=True)
        return tuple(None if column[0] is None else list(column) for column in columns)

    def score(self, prompts: list[str], completions: list[list[int]]) -> list[Scored]:
        return [rollout.scored for rollout in self._chosen]

    def save_more(self, checkpoint: Path) -> None:
        (checkpoint / _FILE).write_bytes(_GROUPS.dump_json(self._waiting))

    def load_more(self, checkpoint: Path) -> None:
        self._waiting = _GROUPS.validate_json((checkpoint / _FILE).read_bytes())


def _is_mixed(group: list[_Rollout]) -> bool:
    scores = (rollout.scored.score for rollout in group)
    return len({score.parts["accuracy"] for score in scores if score.total is not None}) > 1


def _ungraded(rollout: _Rollout) -> _Rollout:
    """A rollout that fills a place and has no gradient."""
    return rollout._replace(scored=replace(rollout.scored, score=replace(rollout.scored.score, total=None)))
