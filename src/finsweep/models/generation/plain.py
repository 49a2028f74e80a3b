"""Generation through transformers' own loop, for architectures that cannot share a prompt."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from finsweep.models.generation.sampler import Sampler


def decode(
    model: PreTrainedModel, prompts: Sequence[Sequence[int]], seeds: list[int], sampler: Sampler
) -> Iterator[tuple[int, list[int]]]:
    """Complete one batch. Yields each prompt's index and new tokens."""
    width = max(map(len, prompts))
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    noise = sampler.noise(seeds)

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
    for row, tokens in enumerate(output[:, width:].tolist()):
        end = next((at + 1 for at, token in enumerate(tokens) if token in sampler.stop_ids), len(tokens))
        yield row, tokens[:end]
