"""Generation that reads each prompt once, and stops computing a sequence when it ends."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from finsweep.models.generation import loops
from finsweep.models.generation.batching import Family, Prompt
from finsweep.models.generation.cache import Cache
from finsweep.models.generation.sampler import Sampler
from finsweep.models.sharing.attention import attend_tree
from finsweep.models.sharing.backbone import Attend, arguments
from finsweep.models.sharing.tree import PrefixTree, common_length

PREFILL_TOKENS = 2048
"""A pass over prompts ends near this many tokens, unless the next prompt mostly repeats the last."""


@torch.inference_mode()
def decode(
    model: Any, batch: list[Family], prompts: Sequence[Prompt], seeds: Sequence[int], sampler: Sampler
) -> Iterator[tuple[int, list[int]]]:
    """Complete one batch. Yields each sequence's row and new tokens as it ends."""
    batch = sorted(batch, key=lambda family: prompts[family.rows[0]])
    rows = [row for family in batch for row in family.rows]
    cache = Cache(batch, [len(prompts[row]) for row in rows], sampler.max_new_tokens - 1, model.device)
    logits = _prefill(model, cache, [prompts[row] for row in rows])
    noise = sampler.noise([seeds[row] for row in rows])
    written: list[list[int]] = [[] for _ in rows]
    live, look_again = list(range(len(rows))), [0] * len(rows)
    for step in range(sampler.max_new_tokens):
        going = []
        greedy = not sampler.temperature and step >= sampler.min_new_tokens
        may_guess = greedy and len(live) <= loops.MOST_LIVE and step % loops.CHECK_EVERY == 0
        for number, token in enumerate(sampler.choose(logits, step, noise[live, step]).tolist()):
            at = live[number]
            prompt, own = prompts[rows[at]], written[at]
            own.append(token)
            if (
                may_guess
                and step >= look_again[at]
                and (rest := loops.guess(len(prompt), own, sampler.max_new_tokens))
            ):
                if (held := _holds(model, [*prompt, *own], rest)) == len(rest):
                    own += rest
                look_again[at] = max(step + held, 3 * step // 2)
            if token in sampler.stop_ids or len(own) == sampler.max_new_tokens:
                yield rows[at], own
            else:
                going.append(number)
        if not going:
            return
        if len(going) < len(live):
            live = [live[number] for number in cache.keep(going)]
        cache.new_tokens += 1
        tokens, positions = [written[at][-1] for at in live], [len(prompts[rows[at]]) + step for at in live]
        logits = _logits(model, tokens, positions, cache.attend, range(len(live)))


def _holds(model: Any, known: list[int], guessed: list[int]) -> int:
    """How many of the guessed tokens are the ones that greedy decoding would write."""
    tree = PrefixTree([known + guessed[:-1]])
    ids, places = torch.tensor([[tree.tokens], [tree.positions]], device=model.device)
    pick = torch.arange(len(known) - 1, len(tree.tokens))
    given = arguments(model.model, ids, places, lambda layer, *inputs: attend_tree(tree.nodes, *inputs), pick)
    states = model.model(**given).last_hidden_state[0]
    chosen = torch.cat([model.lm_head(some).argmax(-1) for some in states.split(256)]).tolist()
    return common_length(chosen, guessed)


def _prefill(model: Any, cache: Cache, prompts: list[Prompt]) -> Tensor:
    """Fill `cache`, and return the logits of each sequence's first token."""
    logits, first, size = [], 0, len(prompts[0])
    for at in range(1, len(prompts)):
        repeated = common_length(prompts[at - 1], prompts[at])
        fresh = len(prompts[at]) - repeated
        if size + fresh > PREFILL_TOKENS and fresh > repeated:
            logits.append(_read(model, cache, prompts, slice(first, at)))
            first, size = at, repeated
        size += fresh
    return torch.cat([*logits, _read(model, cache, prompts, slice(first, len(prompts)))])


def _read(model: Any, cache: Cache, prompts: list[Prompt], sequences: slice) -> Tensor:
    tree = PrefixTree(prompts[sequences])
    shared, rests, ends = {}, [], []
    for row, family in enumerate(cache.family_of[sequences]):
        path, split = tree.path(row), cache.shared.lengths[family]
        shared[family] = path[:split]
        rests.append(path[split:])
        ends.append(path[-1])
    targets = (
        (cache.shared, slice(min(shared), max(shared) + 1), cache.shared.columns(list(shared.values()))),
        (cache.own, sequences, cache.own.columns(rests)),
    )

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        for store, entries, columns in targets:
            store.fill(layer, entries, columns, key, value)
        return attend_tree(tree.nodes, query, key, value, scale)

    return _logits(model, tree.tokens, tree.positions, attend, ends)


def _logits(
    model: Any, tokens: list[int], positions: list[int], attend: Attend, pick: Sequence[int]
) -> Tensor:
    ids, places = torch.tensor([[tokens], [positions]], device=model.device)
    states = model.model(**arguments(model.model, ids, places, attend, torch.tensor(pick))).last_hidden_state
    return model.lm_head(states[0])
