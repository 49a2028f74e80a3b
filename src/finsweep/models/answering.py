"""From problems to a local model's answers."""

from collections.abc import Iterator, Sequence
from typing import Any

from finsweep.config.sampling import Sampling
from finsweep.models.generation import generate
from finsweep.prompts import Encoder
from finsweep.records import Answer, Problem


def answer(
    model: Any, encoder: Encoder, problems: Sequence[Problem], sampling: Sampling, seed: int
) -> Iterator[Answer]:
    """`sampling.samples` answers to each problem, in the order that they finish."""
    prompts = [encoder.prompt(problem, sampling.max_new_tokens) for problem in problems]
    finished = generate(model, [p.ids for p in prompts], sampling, stop_ids=encoder.stop_ids, seed=seed)
    for index, responses in finished:
        prompt = prompts[index]
        for sample, ids in enumerate(responses):
            yield Answer(
                item=problems[index].id,
                sample=sample,
                response=encoder.decode(ids),
                cut_off=encoder.cut_off(ids),
                shortened=prompt.shortened,
                context_tokens=prompt.context_tokens,
                prompt_tokens=len(prompt.ids),
                response_tokens=len(ids),
            )
