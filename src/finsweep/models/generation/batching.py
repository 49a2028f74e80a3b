"""Decide which sequences share a cache, and which are generated together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from finsweep.models.sharing.tree import common_length

Prompt = tuple[int, ...]

MAX_ROWS = 256
CPU_CACHE_BYTES = 2 * 2**30


@dataclass(frozen=True, slots=True)
class Family:
    """Sequences that keep one copy of their first `shared` tokens, and each the `rest` of its own prompt."""

    rows: list[int]
    shared: int
    rest: int


def families(prompts: Sequence[Prompt]) -> list[Family]:
    """Equal prompts are one family. Others join up where that takes less memory than staying apart."""
    copies = defaultdict(list)
    for row, prompt in enumerate(prompts):
        copies[prompt].append(row)
    found: list[Family] = []
    for prompt, rows in sorted(copies.items()):
        family = Family(rows, len(prompt), 0)
        if found:
            last = found[-1]
            shared = min(last.shared, common_length(prompts[last.rows[-1]], prompt))
            rest = max(last.shared + last.rest, len(prompt)) - shared
            apart = last.shared + len(last.rows) * last.rest + len(prompt)
            # Each sequence holds the rest of its prompt, so the rest must also be the lesser part.
            if rest < shared and shared + (len(last.rows) + len(rows)) * rest < apart:
                family = Family(found.pop().rows + rows, shared, rest)
        found.append(family)
    return found


def batches(found: list[Family], new_tokens: int, budget: int) -> Iterator[list[Family]]:
    """Batches of like length whose cache holds at most `budget` tokens, or else a single sequence.

    The longest come first, so that a lack of memory shows at once.
    """
    batch: list[Family] = []
    for family in sorted(found, key=lambda family: -family.shared - family.rest):
        size = max(1, min(MAX_ROWS, (budget - family.shared) // (family.rest + new_tokens)))
        for start in range(0, len(family.rows), size):
            piece = Family(family.rows[start : start + size], family.shared, family.rest)
            if batch and not _fits([*batch, piece], new_tokens, budget):
                yield batch
                batch = []
            batch.append(piece)
    if batch:
        yield batch


def _fits(batch: list[Family], new_tokens: int, budget: int) -> bool:
    sizes = [len(family.rows) for family in batch]
    shared = len(batch) * max(family.shared for family in batch)
    own = sum(sizes) * (max(family.rest for family in batch) + new_tokens)
    # Queries are padded to the largest family.
    return shared + own <= budget and sum(sizes) <= MAX_ROWS and len(batch) * max(sizes) <= 4 * MAX_ROWS


def cache_budget(model: Any) -> int:
    """How many tokens' keys and values to hold at once: 2 GiB, or on a GPU half the memory that is left."""
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    width = (getattr(config, "num_key_value_heads", None) or heads) * head_size
    room = CPU_CACHE_BYTES
    if model.device.type == "cuda":
        cached = torch.cuda.memory_reserved(model.device) - torch.cuda.memory_allocated(model.device)
        room = (torch.cuda.mem_get_info(model.device)[0] + cached) // 2
    return room // (2 * config.num_hidden_layers * width * model.dtype.itemsize)
