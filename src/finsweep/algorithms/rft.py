"""Rejection sampling (RAFT; Dong et al., 2023): fine-tune on the policy's own right answers."""

from typing import TYPE_CHECKING

from finsweep.algorithms.grpo import GRPO
from finsweep.trainers.records import Rollouts, Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor


def advantage(rollouts: Rollouts) -> "Tensor":
    """0 for a wrong answer, and for the others what makes the loss a mean over them."""
    right = (rollouts.parts["accuracy"] == 1).float()
    return right * right.numel() / right.sum().clamp(min=1)


@zero_without_advantage
def objective(tokens: Tokens) -> "Tensor":
    return -tokens.advantage * tokens.new


class RFT(GRPO):
    uses_reward = False
