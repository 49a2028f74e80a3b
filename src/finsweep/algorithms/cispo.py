"""CISPO (MiniMax, 2025): a large probability ratio is capped, and its token still learns."""

from typing import TYPE_CHECKING

from finsweep.trainers.records import Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor


@zero_without_advantage
def objective(tokens: Tokens, max_ratio: float = 5.0) -> "Tensor":
    weight = (tokens.new - tokens.old).exp().clamp(max=max_ratio).detach()
    return -weight * tokens.advantage * tokens.new
