"""REINFORCE++ (Hu, 2025): each token's return, KL penalty included, standardised over the whole batch."""

import math
from typing import TYPE_CHECKING

from finsweep.algorithms.maths import centred, spread
from finsweep.trainers.records import Rollouts

if TYPE_CHECKING:
    from torch import Tensor


def advantage(rollouts: Rollouts, beta: float) -> "Tensor":
    assert rollouts.log_ratio is not None
    penalty_to_come = beta * rollouts.log_ratio.flip(2).cumsum(2).flip(2)
    returns = (
        (rollouts.rewards[..., None] - penalty_to_come).masked_fill(rollouts.mask == 0, math.nan).flatten()
    )
    return (centred(returns) / spread(returns)).view_as(rollouts.mask)
