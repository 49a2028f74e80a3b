"""What an advantage function and an objective are given."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Rollouts:
    """A batch of rollouts, from all ranks. Tensors are (problems, samples)."""

    rewards: "Tensor"
    """The weighted sum of the parts; NaN where a rollout is ungraded."""


@dataclass(frozen=True)
class Tokens:
    """The responses of one pass. Tensors are (responses, tokens)."""

    new: "Tensor"
    """The log-probability of each token under the policy now."""
    old: "Tensor"
    """Under the policy that drew it."""
    advantage: "Tensor"
    mask: "Tensor"
    """1 on a response's tokens, and 0 on the padding after them."""

    def total(self, x: "Tensor | float") -> "Tensor":
        """The sum of `x` over each response's tokens, as (responses, 1)."""
        return (x * self.mask).sum(dim=1, keepdim=True)
