"""SAPO (Gao et al., 2025): a smooth gate in place of the clip, which closes sooner on bad rollouts."""

from typing import TYPE_CHECKING

from finsweep.trainers.records import Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor


@zero_without_advantage
def objective(tokens: Tokens, tau_positive: float = 1.0, tau_negative: float = 1.05) -> "Tensor":
    tau = tau_negative + (tau_positive - tau_negative) * (tokens.advantage > 0)
    ratio = (tokens.new - tokens.old).exp()
    return -4 / tau * (tau * (ratio - 1)).sigmoid() * tokens.advantage
