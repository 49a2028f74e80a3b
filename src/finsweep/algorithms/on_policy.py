"""What GRPO and PPO share: fresh rollouts at every step, and a loss on each of their tokens."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from finsweep.algorithms.base import Algorithm
from finsweep.algorithms.function import Function
from finsweep.config.base import KeyedIfChanged
from finsweep.trainers.records import Tokens

if TYPE_CHECKING:
    from torch import Tensor


def clipped(tokens: Tokens, clip: float, clip_high: float | None, ratio: str) -> "Tensor":
    """PPO's objective: a token stops gaining once its probability has moved far enough the right way."""
    log_ratio = tokens.new - tokens.old
    if ratio == "sequence":
        log_ratio = (tokens.total(log_ratio) / tokens.total(1)).expand_as(log_ratio)
    moved = log_ratio.exp()
    held = moved.clamp(1 - clip, 1 + (clip_high or clip))
    return -(moved * tokens.advantage).minimum(held * tokens.advantage)


class OnPolicy(Algorithm):
    epochs: int = Field(1, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    beta: float = Field(0.04, ge=0)
    """The weight of the KL penalty to the SFT model."""
    objective: Annotated[Function, KeyedIfChanged] = Function(target=f"{__name__}.clipped")
    """`f(tokens, **settings)`, the loss of each token."""
    clip: float = Field(0.2, gt=0)
    """How far the probability ratio may move from 1 before it is clipped."""
    clip_high: float | None = Field(None, gt=0)
    """A separate upper clip; null is `clip`."""
    ratio: Literal["token", "sequence"] = "token"
    """Whether the probability ratio is taken per token or per response."""

    @property
    def rows_per_problem(self) -> int:
        return self.samples

    def trl_arguments(self) -> dict[str, Any]:
        """Spelt out, since TRL's defaults are no paper's."""
        return {
            "num_generations": self.samples,
            "max_completion_length": self.max_new_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "top_k": 0,
            "num_iterations": self.epochs,
            "beta": self.beta,
            "disable_dropout": True,
            "shuffle_dataset": False,
        }
