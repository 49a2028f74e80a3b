"""Generate from token ids."""

from collections.abc import Iterable, Iterator, Sequence

from torch import nn

from finsweep.config.sampling import Sampling
from finsweep.models.generation import plain
from finsweep.models.generation.sampler import Sampler


def generate(
    model: nn.Module,
    prompts: Sequence[Sequence[int]],
    sampling: Sampling,
    *,
    stop_ids: Iterable[int],
    seed: int,
) -> Iterator[tuple[int, list[list[int]]]]:
    """Yield each prompt's index and the new tokens of its samples, as prompts finish."""
    sampler = Sampler(sampling.max_new_tokens, tuple(stop_ids), sampling.temperature, top_p=sampling.top_p)
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    for index, prompt in enumerate(prompts):
        seeds = [abs(hash((seed, sample, *prompt))) for sample in range(sampling.samples)]
        yield index, [tokens for _, tokens in plain.decode(model, [prompt] * len(seeds), seeds, sampler)]
