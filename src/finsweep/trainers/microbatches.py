"""Deal the rollouts of an optimiser step into micro-batches that keep each prompt's rollouts together."""

from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from trl.trainer.utils import pad, permute_sequence_dict

Batch = dict[str, Any]


def same_step(count: int, first: int, accumulation: int, iterations: int) -> list[list[int]]:
    """Which of a generation's `count` micro-batches train in the same optimiser step on every iteration.

    `first` is the number of micro-batches trained before this generation.
    """

    def steps(batch: int) -> list[int]:
        return [(first + iteration * count + batch) // accumulation for iteration in range(iterations)]

    return [list(batches) for _, batches in groupby(range(count), key=steps)]


def deal(
    rows: Sequence[int],
    count: int,
    prompts: Sequence[Hashable],
    prompt_lengths: Sequence[int],
    completion_lengths: Sequence[int],
) -> list[list[int]]:
    """Split `rows` into `count` micro-batches, in which a prompt is read once.

    A batch takes its even share, and then more rows of its last prompt while it holds no more tokens than
    the longest even share would without sharing. Batches that this leaves empty come first.
    """
    share = len(rows) // count
    budget = share * (max(prompt_lengths[row] for row in rows) + max(completion_lengths[row] for row in rows))
    batches: list[list[int]] = [[]]
    tokens = 0
    for row in sorted(rows):  # The sampler puts the rows of a prompt next to each other.
        batch = batches[-1]
        continues = bool(batch) and prompts[batch[-1]] == prompts[row]
        if len(batch) >= share and not (continues and tokens + completion_lengths[row] <= budget):
            batches.append([])
            tokens, continues = 0, False
        batches[-1].append(row)
        tokens += completion_lengths[row] + (0 if continues else prompt_lengths[row])
    return [[] for _ in range(count - len(batches))] + batches


def joined(batches: list[Batch]) -> Batch:
    """Micro-batches as one batch in the order of generation, undoing TRL's shuffle and its trimming."""
    joined = dict(batches[0])
    for name, value in batches[0].items():
        if isinstance(value, list):
            joined[name] = [row for batch in batches for row in batch[name]]
        elif isinstance(value, Tensor) and value.ndim:
            rows = [row for batch in batches for row in batch[name]]
            fill = -1 if name == "sampling_mask" else 0
            joined[name] = torch.stack(rows) if value.ndim == 1 else pad(rows, padding_value=fill)
    return permute_sequence_dict(joined, joined["row"].argsort().cpu())
