"""Keys and values, with one copy of what a family of sequences shares."""

import math
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from finsweep.models.generation.batching import Family
from finsweep.models.sharing.attention import attend_part, merge


class _Store:
    """Each layer's keys and values, (entries, heads, columns, head size).

    Prompt tokens end at column `width`, so that the new tokens of all entries go in the same column.
    """

    def __init__(self, lengths: list[int], spare: int, device: torch.device) -> None:
        self.width = max(lengths)
        self.lengths = lengths
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}
        self._shape = len(lengths), self.width + spare
        self._bias = None
        if min(lengths) < self.width:
            padding = torch.arange(self._shape[1]) < self.width - torch.tensor(lengths)[:, None]
            self._bias = torch.where(padding, -math.inf, 0.0)[:, None, None].to(device)

    def columns(self, paths: list[np.ndarray]) -> Tensor:
        """For each path through a packed row, the packed token that goes in each prompt column."""
        return torch.from_numpy(np.stack([np.pad(path, (self.width - len(path), 0)) for path in paths]))

    def fill(self, layer: int, entries: slice, columns: Tensor, key: Tensor, value: Tensor) -> None:
        """Copy the prompts of `entries` from a packed row's `key` and `value`."""
        if layer not in self.layers:
            shape = self._shape[0], key.size(1), self._shape[1], key.size(3)
            self.layers[layer] = key.new_empty(shape), value.new_empty(shape)
        for held, packed in zip(self.layers[layer], (key, value), strict=True):
            held[entries, :, : self.width] = packed[0].transpose(0, 1)[columns].transpose(1, 2)

    def read(self, layer: int, new_tokens: int) -> tuple[Tensor, Tensor, Tensor | None]:
        """Keys, values and the bias that hides padding."""
        used = slice(self.width - max(self.lengths), self.width + new_tokens)
        key, value = self.layers[layer]
        bias = None if self._bias is None else self._bias[..., used].to(key.device)
        return key[:, :, used], value[:, :, used], bias

    def keep(self, entries: list[int], new_tokens: int) -> list[int]:
        """Drop the other entries, moving the last ones into the gaps. Returns the old index of each."""
        count, used = len(entries), self.width + new_tokens
        gaps = sorted(set(range(count)) - set(entries))
        moves = dict(zip(gaps, (entry for entry in entries if entry >= count), strict=True))
        order = [moves.get(entry, entry) for entry in range(count)]
        for layer, (key, value) in self.layers.items():
            for gap, last in moves.items():
                key[gap, :, :used], value[gap, :, :used] = key[last, :, :used], value[last, :, :used]
            self.layers[layer] = key[:count], value[:count]
        self._bias = None if self._bias is None else self._bias[order]
        self.lengths = [self.lengths[entry] for entry in order]
        return order


class Cache:
    """The state of one batch. Its sequences are numbered family by family."""

    def __init__(
        self, batch: list[Family], lengths: list[int], new_tokens: int, device: torch.device
    ) -> None:
        self.family_of = [number for number, family in enumerate(batch) for _ in family.rows]
        rests = [
            length - batch[number].shared for length, number in zip(lengths, self.family_of, strict=True)
        ]
        self.shared = _Store([family.shared for family in batch], 0, device)
        self.own = _Store(rests, new_tokens, device)
        self.new_tokens = 0
        self._device = device
        self._seat()

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Store each sequence's newest token, and attend from it. Tensors: (1, heads, sequences, size)."""
        own_key, own_value, bias = self.own.read(layer, self.new_tokens)
        own_key[:, :, -1], own_value[:, :, -1] = key[0].transpose(0, 1), value[0].transpose(0, 1)
        # The query heads that share a key head, and then a family's sequences, count as queries of one call.
        queries = query[0].transpose(0, 1).unflatten(1, (key.size(1), -1))
        own = attend_part(queries, own_key, own_value, bias, scale)
        seated = queries[self._seats.to(key.device)].transpose(1, 2).flatten(2, 3)
        where = self._where.to(key.device)
        out, log_sum = (
            x.unflatten(2, (-1, queries.size(2)))[where[0], :, where[1]]
            for x in attend_part(seated, *self.shared.read(layer, 0), scale)
        )
        return merge(own, (out, log_sum)).to(value.dtype).flatten(1, 2).transpose(0, 1).unsqueeze(0)

    def keep(self, sequences: list[int]) -> list[int]:
        """Drop the other sequences, and families with none left. Returns the old number of each sequence."""
        order = self.own.keep(sequences, self.new_tokens)
        family_of = [self.family_of[sequence] for sequence in order]
        renumbered = {old: new for new, old in enumerate(self.shared.keep(sorted(set(family_of)), 0))}
        self.family_of = [renumbered[family] for family in family_of]
        self._seat()
        return order

    def _seat(self) -> None:
        """Give each sequence a seat in a table of (families, most sequences in one). Spare seats hold any."""
        taken: Counter[int] = Counter()
        seats = []
        for family in self.family_of:
            seats.append(taken[family])
            taken[family] += 1
        self._where = torch.tensor([self.family_of, seats], device=self._device)
        self._seats = self._where.new_zeros(len(taken), max(taken.values()))
        self._seats[self._where[0], self._where[1]] = torch.arange(len(seats), device=self._device)
