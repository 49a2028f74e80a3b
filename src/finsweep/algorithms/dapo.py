"""DAPO's soft length penalty (Yu et al., 2025). The rest of DAPO is settings of GRPO."""

from dataclasses import replace
from typing import TYPE_CHECKING

from finsweep.algorithms import grpo
from finsweep.trainers.records import Rollouts

if TYPE_CHECKING:
    from torch import Tensor


def advantage(
    rollouts: Rollouts, baseline: str, scale_rewards: str, buffer: float = 0.2, penalty: float = 1.0
) -> "Tensor":
    """Over the last `buffer` share of `max_new_tokens`, a rollout's reward falls steadily by `penalty`."""
    overrun = (rollouts.lengths / rollouts.max_new_tokens - (1 - buffer)).clamp(min=0) / (buffer or 1)
    return grpo.advantage(
        replace(rollouts, rewards=rollouts.rewards - penalty * overrun), baseline, scale_rewards
    )
