"""RLOO (Ahmadian et al., 2024): a whole response is one action, measured against the rest of its group."""

from dataclasses import replace
from typing import TYPE_CHECKING

from finsweep.algorithms import grpo
from finsweep.trainers.records import Rollouts, Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor


def advantage(rollouts: Rollouts, beta: float) -> "Tensor":
    assert rollouts.log_ratio is not None
    penalised = replace(rollouts, rewards=rollouts.rewards - beta * rollouts.log_ratio.sum(dim=2))
    return grpo.advantage(penalised, baseline="leave_one_out", scale_rewards="none")


@zero_without_advantage
def objective(tokens: Tokens, clip: float, clip_high: float | None) -> "Tensor":
    """Every token bears its response's loss, so their mean is that loss."""
    ratio = tokens.total(tokens.new - tokens.old).exp()
    return -(ratio * tokens.advantage).minimum(
        ratio.clamp(1 - clip, 1 + (clip_high or clip)) * tokens.advantage
    )
