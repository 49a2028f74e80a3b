"""Generate from token ids, reading what prompts have in common once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext

from torch import nn

from finsweep.config.sampling import Sampling
from finsweep.errors import UserError
from finsweep.models.generation import plain, shared
from finsweep.models.generation.batching import Family, batches, cache_budget, families
from finsweep.models.generation.frozen import frozen_layers
from finsweep.models.generation.sampler import Sampler
from finsweep.models.sharing import can_share, without_adapter_wrapper

__all__ = ["Engine", "Sampler", "complete", "generate"]

Engine = Callable[[Sequence[Sequence[int]], Sequence[int], Sampler], list[list[int]]]
"""Stands in for a model, as vLLM does: from prompts, seeds and the sampler to a completion of each."""


def generate(
    model: nn.Module | Engine,
    prompts: Sequence[Sequence[int]],
    sampling: Sampling,
    *,
    stop_ids: Iterable[int],
    seed: int,
) -> Iterator[tuple[int, list[list[int]]]]:
    """Yield each prompt's index and the new tokens of its samples, as prompts finish.

    A sample ends in a stop id unless it was cut off. Its random numbers depend on `seed`, its prompt and its
    number, not on the other prompts.
    """
    sampler = Sampler(sampling.max_new_tokens, tuple(stop_ids), sampling.temperature, top_p=sampling.top_p)
    rows, seeds = [], []
    for prompt in map(tuple, prompts):
        digest = hashlib.blake2b(" ".join(map(str, (seed, *prompt))).encode(), digest_size=16).hexdigest()
        rows += [prompt] * sampling.samples
        seeds += [int(digest, 16) + sample for sample in range(sampling.samples)]
    done: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
    for row, tokens in complete(model, rows, seeds, sampler):
        index = row // sampling.samples
        done[index][row] = tokens
        if len(done[index]) == sampling.samples:
            yield index, [tokens for _, tokens in sorted(done.pop(index).items())]


def complete(
    model: nn.Module | Engine, prompts: Sequence[Sequence[int]], seeds: Sequence[int], sampler: Sampler
) -> Iterator[tuple[int, list[int]]]:
    """Yield each prompt's index and one completion, drawn with its seed, as they finish.

    Makes no collective call, so each rank may have different work.
    """
    rows = [tuple(prompt) for prompt in prompts]
    if not all(rows):
        raise UserError(f"Prompt {rows.index(())} has no tokens.")
    if not isinstance(model, nn.Module):
        yield from enumerate(model(rows, seeds, sampler))
        return
    sharing = can_share(model)
    if sharing:
        model, decode, found = without_adapter_wrapper(model), shared.decode, families(rows)
    else:
        decode, found = plain.decode, [Family([at], len(row), 0) for at, row in enumerate(rows)]
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        with frozen_layers(model) if sharing and rows else nullcontext():
            for batch in batches(found, sampler.max_new_tokens, cache_budget(model)):
                yield from decode(model, batch, rows, seeds, sampler)
    finally:
        for module in training:
            module.training = True
