"""Choose next tokens, each sequence from its own stream of random numbers."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True, slots=True)
class Sampler:
    """The filters mean what they do in transformers, and apply in the same order. Temperature 0 is greedy."""

    max_new_tokens: int
    stop_ids: tuple[int, ...]
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    min_new_tokens: int = 0

    def noise(self, seeds: list[int]) -> Tensor:
        """All the random numbers of each sequence, in (0, 1]: (sequences, steps, 2)."""
        draws = [np.random.default_rng(seed).random((self.max_new_tokens, 2), np.float32) for seed in seeds]
        return 1 - torch.from_numpy(np.stack(draws))

    def choose(self, logits: Tensor, step: int, noise: Tensor) -> Tensor:
        """One token per row of `logits` (sequences, vocabulary), given this step's `noise` (sequences, 2)."""
        if step < self.min_new_tokens and self.stop_ids:
            logits = logits.index_fill(1, torch.tensor(self.stop_ids, device=logits.device), -math.inf)
        if self.temperature == 0:
            return logits.argmax(-1)
        weights = self.filter((logits.float() / self.temperature).softmax(-1))
        return _draw(weights, noise.to(weights.device))

    def filter(self, probs: Tensor) -> Tensor:
        """`probs`, with zeros for the tokens that may not be drawn."""
        if 0 < self.top_k < probs.size(1):
            probs = probs * (probs >= probs.topk(self.top_k).values[:, -1:])
        if self.top_p < 1:
            probs = probs * (probs >= _nucleus_floor(probs, self.top_p))
        if self.min_p > 0:
            probs = probs * (probs >= self.min_p * probs.amax(-1, keepdim=True))
        return probs


def _nucleus_floor(probs: Tensor, top_p: float) -> Tensor:
    """The least probability among the likeliest tokens that hold `top_p` of each row's total."""
    mass = top_p * probs.sum(-1, keepdim=True)
    # NumPy's vectorised sort is over ten times faster than torch's on a CPU.
    top = (torch.from_numpy(np.sort(probs.numpy())) if probs.is_cpu else probs.sort().values).flip(-1)
    return top.gather(1, torch.searchsorted(top.cumsum(-1), mass).clamp(max=top.size(1) - 1))


def _draw(weights: Tensor, noise: Tensor) -> Tensor:
    """Draw a block of the vocabulary, then a token in it.

    Two short running sums have few boundaries, so the rounding that varies with the batch hardly ever changes
    a token. One sum over the vocabulary would often do so.
    """
    rows, size = weights.shape
    side = math.isqrt(size - 1) + 1
    blocks = torch.nn.functional.pad(weights, (0, side * side - size)).view(rows, side, side)
    block = _invert(blocks.sum(-1), noise[:, :1])
    return block * side + _invert(blocks[torch.arange(rows, device=block.device), block], noise[:, 1:])


def _invert(weights: Tensor, uniform: Tensor) -> Tensor:
    running = weights.cumsum(-1)
    if running[:, -1].isnan().any():
        raise FloatingPointError("The model's logits are not finite. Training may have diverged.")
    return torch.searchsorted(running, uniform * running[:, -1:]).squeeze(1)
