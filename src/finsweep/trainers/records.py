"""What an algorithm's functions are given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from finsweep.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

F = TypeVar("F", bound=Callable)


@dataclass(frozen=True)
class Rollouts:
    """A batch of rollouts, from all ranks. Tensors are (problems, samples), unless they say otherwise."""

    rewards: "Tensor"
    """The weighted sum of the parts; NaN where a rollout is ungraded."""
    parts: dict[str, "Tensor"]
    """Each part of the reward before weighting; NaN in the same places."""
    weights: dict[str, float]
    lengths: "Tensor"
    """In tokens, the stop token included."""
    cut_off: "Tensor"
    max_new_tokens: int
    mask: "Tensor"
    """(problems, samples, tokens): 1 on a rollout's tokens, and 0 on the padding after them."""
    log_ratio: "Tensor | None"
    """Shaped like `mask`: log(policy / reference). Only a function that takes `beta` gets it."""


@dataclass(frozen=True)
class Tokens:
    """The rollouts of one pass. Tensors are (rollouts, tokens)."""

    new: "Tensor"
    """The log-probability of each token under the policy now."""
    old: "Tensor"
    """Under the policy that drew it."""
    reference: "Tensor | None"
    """Under the model that training started from. None where `algo.beta` is 0."""
    entropy: "Tensor"
    advantage: "Tensor"
    mask: "Tensor"
    """1 on a rollout's tokens, and 0 on the padding after them."""

    def total(self, x: "Tensor | float") -> "Tensor":
        """The sum of `x` over each rollout's tokens, as (rollouts, 1)."""
        return (x * self.mask).sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Response:
    """One response that a model drew."""

    prompt_ids: list[int]
    ids: list[int]
    cut_off: bool
    right: bool | None
    reward: float | None
    """None, like `right`, where it could not be graded."""


@dataclass(frozen=True)
class Responses:
    """The graded responses to one problem. Tensors have one value for each."""

    new: "Tensor"
    """The log-probability of the whole response under the policy now."""
    reference: "Tensor"
    """Under the model that training started from."""
    lengths: "Tensor"
    right: "Tensor"
    rewards: "Tensor"


def zero_without_advantage(objective: F) -> F:
    """Declares that an objective has no gradient where the advantage is 0, so those rollouts are skipped."""
    vars(objective)["zero_without_advantage"] = True
    return objective


@dataclass(frozen=True)
class PlugIn:
    """An algorithm's function, with its settings. Whatever it raises comes back under its name."""

    name: str
    function: Callable[..., Any]
    settings: dict[str, Any]
    applies_kl: bool = False
    """Whether it takes `algo.beta`, and so the KL penalty is left to it."""

    def __call__(self, given: Rollouts | Tokens | Responses) -> Any:
        try:
            return self.function(given, **self.settings)
        except Exception as error:
            raise UserError(f"{self.name} raised {type(error).__name__}: {error}") from error
