"""Draws and grades responses for an algorithm, on all ranks, and keeps them so that a rerun finds them."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from finsweep.config.sampling import Sampling
from finsweep.disk import append_lines, read_json, read_lines, write_json
from finsweep.errors import Stopped
from finsweep.models.generation import generate
from finsweep.prompts import Encoder
from finsweep.rewards import Reward
from finsweep.store import digest
from finsweep.trainers.distributed import on_main_rank, own_share, together
from finsweep.trainers.records import Response
from finsweep.trainers.scoring import Asked, scores
from finsweep.trainers.session import Session

_COUNTS = "drawn.jsonl"


@dataclass(frozen=True)
class Drawer:
    policy: Callable[[], AbstractContextManager[Any]]
    encoder: Encoder
    sampling: Sampling
    reward: Reward
    session: Session

    def __call__(self, asked: Sequence[Asked], seed: int) -> list[list[Response]]:
        """A group for each problem. With the same seed and prompt, a problem gets the same group."""
        name = digest([seed, [[problem.id, prompt.ids] for problem, prompt in asked]])
        file = self.session.work / "checkpoints" / "drawn" / f"{name}.json"
        saved = on_main_rank(lambda: read_json(file) if file.exists() else None)
        if saved is not None:
            return [[Response(**response) for response in group] for group in saved]
        if any(together(self.session.should_stop)):
            raise Stopped("Stopped while drawing responses. The same command continues it.")
        with self.policy() as model:
            own = own_share(asked)
            drawn = together(lambda: self._draw(model, own, seed))
        groups = list(chain.from_iterable(drawn))

        def save() -> None:
            lengths = [len(response.ids) for group in groups for response in group]
            append_lines(
                self.session.work / _COUNTS,
                [[name, {"rollouts": len(lengths), "generated_tokens": sum(lengths)}]],
            )
            write_json(file, [list(map(asdict, group)) for group in groups])

        on_main_rank(save)
        return groups

    def _draw(self, model: Any, asked: Sequence[Asked], seed: int) -> list[list[Response]]:
        prompts, size = [prompt.ids for _, prompt in asked], self.sampling.samples
        drawn = dict(generate(model, prompts, self.sampling, stop_ids=self.encoder.stop_ids, seed=seed))
        completions = [ids for number in range(len(asked)) for ids in drawn[number]]
        found = scores(self.reward, self.encoder, [each for each in asked for _ in range(size)], completions)
        responses = [
            Response(
                prompts[row // size],
                ids,
                s.cut_off,
                None if s.total is None else bool(s.parts["accuracy"]),
                s.total,
            )
            for row, (ids, s) in enumerate(zip(completions, found, strict=True))
        ]
        return [responses[start : start + size] for start in range(0, len(responses), size)]


def drawn_so_far(session: Session) -> Counter[str]:
    """The rollouts and tokens of all attempts at the stage. What was drawn twice counts once."""
    return sum(map(Counter, dict(read_lines(session.work / _COUNTS)).values()), Counter())
