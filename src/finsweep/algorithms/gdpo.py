"""GDPO (Liu et al., 2026): each part of the reward is standardised in its group, so none drowns another."""

from typing import TYPE_CHECKING

from finsweep.algorithms.maths import centred, spread
from finsweep.trainers.records import Rollouts

if TYPE_CHECKING:
    from torch import Tensor


def advantage(rollouts: Rollouts) -> "Tensor":
    weighted = [
        rollouts.weights[name] * centred(part) / spread(part) for name, part in rollouts.parts.items()
    ]
    total = sum(weighted[1:], weighted[0]).flatten()
    return (centred(total) / spread(total)).view_as(rollouts.rewards)
