"""PPO's arithmetic. Tensors are (rows, tokens), and `mask` is 1 on the tokens of a response, then 0."""

import torch
from torch import Tensor


def token_rewards(scores: Tensor, log_ratio: Tensor, mask: Tensor, beta: float) -> Tensor:
    """`-beta * log(policy / reference)` on every token, plus the row's score (rows,) on its last."""
    last = mask.bool() & (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))
    return -beta * log_ratio * mask + torch.where(last, scores[:, None], 0.0)


def gae(rewards: Tensor, values: Tensor, mask: Tensor, gamma: float, lam: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016). Nothing follows a response's last token."""
    values = values * mask
    errors = (rewards + gamma * torch.nn.functional.pad(values[:, 1:], (0, 1)) - values) * mask
    return discounted(errors, gamma * lam)


def discounted(x: Tensor, factor: float) -> Tensor:
    """At each token, the sum of `x` from there on, each term `factor` times as heavy as the one before."""
    span = 1
    while span < x.size(1):  # each round doubles the number of terms
        x = x + factor**span * torch.nn.functional.pad(x[:, span:], (0, span))
        span *= 2
    return x


def value_losses(values: Tensor, old_values: Tensor, returns: Tensor, clip: float) -> Tensor:
    """Half the larger squared error: of the value, or of the value held within `clip` of the old one."""
    held = old_values + (values - old_values).clamp(-clip, clip)
    return 0.5 * torch.maximum((values - returns).square(), (held - returns).square())
