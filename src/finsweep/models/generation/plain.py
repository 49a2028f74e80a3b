"""Generation through transformers' own loop, for architectures that cannot share a prompt."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from finsweep.models.generation.batching import Family, Prompt
from finsweep.models.generation.sampler import Sampler


def decode(
    model: PreTrainedModel,
    batch: list[Family],
    prompts: Sequence[Prompt],
    seeds: Sequence[int],
    sampler: Sampler,
) -> Iterator[tuple[int, list[int]]]:
    """Complete one batch. Yields each sequence's row and new tokens."""
    rows = [row for family in batch for row in family.rows]
    prompts = [prompts[row] for row in rows]
    width = max(map(len, prompts))
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    noise = sampler.noise([seeds[row] for row in rows])

    def force_choice(so_far: Tensor, logits: Tensor) -> Tensor:
        step = so_far.size(1) - width
        tokens = sampler.choose(logits, step, noise[:, step])
        return torch.full_like(logits, -math.inf).scatter(1, tokens[:, None], 0.0)

    # Settings that a call leaves out are filled in from the model's own config, so that is replaced.
    own = model.generation_config
    model.generation_config = GenerationConfig(
        max_new_tokens=sampler.max_new_tokens, eos_token_id=list(sampler.stop_ids) or None, pad_token_id=0
    )
    try:
        output = model.generate(
            input_ids=ids.to(model.device),
            attention_mask=mask.to(model.device),
            logits_processor=[force_choice],
            use_cache=True,
            synced_gpus=False,
        )
    finally:
        model.generation_config = own
    for row, tokens in zip(rows, output[:, width:].tolist(), strict=True):
        end = next((at + 1 for at, token in enumerate(tokens) if token in sampler.stop_ids), len(tokens))
        yield row, tokens[:end]
