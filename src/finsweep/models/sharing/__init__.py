"""Read the tokens that the rows of a batch start with only once.

The rows become one packed row (`tree`), in which each token attends to just the tokens that it would see in
its own row (`attention`). Padding, and tokens that no wanted state depends on, are left out.
"""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from finsweep.models.sharing.attention import attend_tree
from finsweep.models.sharing.backbone import arguments, prepare, why_not
from finsweep.models.sharing.tree import PrefixTree

__all__ = ["alongside", "can_share", "share_scoring", "without_adapter_wrapper"]


def can_share(model: nn.Module) -> bool:
    """Whether sharing is exact for `model`. Warns where it is not."""
    reason = why_not(model)
    if reason:
        warnings.warn(f"Prompts are not shared, which is slower, because {reason}.", stacklevel=1)
    return reason is None


def without_adapter_wrapper(model: Any) -> Any:
    """The transformers model inside a PEFT model. Its LoRA layers stay in place."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def share_scoring(model: nn.Module) -> None:
    """Make the scoring pass of TRL's trainers, `model(..., labels=labels, fused_lm_head=True)`, share.

    Only positions that have a label reach the LM head. Other calls of the model do not change.
    """
    model = without_adapter_wrapper(model)
    plain = model.forward
    if getattr(plain, "shares_prompts", False):
        return
    prepare(model.get_submodule("model"))

    @functools.wraps(plain.__func__)  # `generate` checks its arguments against the signature.
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        given = {name: value for name, value in kwargs.items() if value is not None}
        needed = {"input_ids", "attention_mask", "labels", "fused_lm_head"}
        known = needed | {"support_ids", "num_items_in_batch", "use_cache", "return_dict"}
        if not args and needed <= given.keys() <= known and given["fused_lm_head"]:
            wanted = given["labels"][:, 1:] != -100
            if _packable(given["attention_mask"], wanted):
                return _score(plain, self.get_submodule("model"), given, wanted)
        return plain(*args, **kwargs)

    vars(forward)["shares_prompts"] = True
    model.forward = MethodType(forward, model)


@contextmanager
def alongside(model: nn.Module, other: nn.Module, width: int) -> Iterator[list[Tensor]]:
    """In each scoring pass, shared or not, `other` is given what the model's layers are, and so shares too.

    Collects its outputs at the places that predict the last `width` tokens, as (rows, width). Where a token
    has no label, they mean nothing.
    """
    found: list[Tensor] = []

    def hook(backbone: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
        values, wanted = other(*args, **kwargs), kwargs.get("shared_wanted")
        found.append(values[:, -width - 1 : -1] if wanted is None else _spread(values[0], wanted[:, -width:]))

    with without_adapter_wrapper(model).base_model.register_forward_hook(hook, with_kwargs=True):
        yield found


def _score(plain: Any, backbone: nn.Module, batch: dict[str, Any], wanted: Tensor) -> Any:
    def targets(per_token: Tensor) -> Tensor:
        """The entries at the wanted positions, as one row. With none wanted, one stand-in."""
        return (per_token[:, 1:][wanted] if wanted.any() else torch.zeros_like(per_token[0, :1])).unsqueeze(0)

    labels = targets(batch["labels"])
    with _head_tiles(labels):
        output = plain(
            **_pack(backbone, batch["input_ids"], batch["attention_mask"], wanted),
            shared_wanted=wanted,
            fused_lm_head=True,
            num_items_in_batch=batch.get("num_items_in_batch"),
            shift_labels=labels,
            support_ids=targets(batch["support_ids"]) if "support_ids" in batch else None,
        )
    for name, value in list(output.items()):
        output[name] = _spread(value[0], wanted) if value.ndim else value * wanted.any().to(value.device)
    return output


@contextmanager
def _head_tiles(labels: Tensor) -> Iterator[None]:
    """On a CPU, TRL's head passes over a tile of logits some twenty times, so make tiles fit the cache."""
    from trl.trainer import utils  # Generation imports this module too, and needs no TRL.

    usual = utils._CHUNKED_LOGPROB_CHUNK_SIZE
    if labels.is_cpu:
        utils._CHUNKED_LOGPROB_CHUNK_SIZE = 512 * min(max(1024 // labels.numel(), 1), 64)
    try:
        yield
    finally:
        utils._CHUNKED_LOGPROB_CHUNK_SIZE = usual


def _packable(attention_mask: Tensor, wanted: Tensor) -> bool:
    """Whether each row is one unbroken run of tokens, and every wanted state is that of a real token."""
    real = attention_mask.bool()
    runs = real[:, 0] + (real[:, 1:] & ~real[:, :-1]).sum(1)
    return bool((runs <= 1).all() and real[:, :-1][wanted].all())


def _pack(backbone: nn.Module, input_ids: Tensor, attention_mask: Tensor, wanted: Tensor) -> dict[str, Any]:
    """Arguments with which `backbone` returns the states at `wanted` (rows, length - 1), in reading order."""
    rows, places = [], []
    for ids, real, want in zip(*(x.cpu().numpy() for x in (input_ids, attention_mask, wanted)), strict=True):
        if want.any():
            start, columns = real.argmax(), np.flatnonzero(want)
            rows.append(ids[start : columns[-1] + 1].tolist())
            places.append(columns - start)
    if not rows:
        # One token still goes through every layer: all ranks then make the same collective calls, and the
        # optimiser sees zero gradients rather than none.
        rows, places = [[0]], [np.array([0])]
    tree = PrefixTree(rows)
    pick = np.concatenate([tree.path(row)[place] for row, place in enumerate(places)])
    return arguments(
        backbone,
        input_ids.new_tensor([tree.tokens]),
        input_ids.new_tensor([tree.positions]),
        lambda layer, *inputs: attend_tree(tree.nodes, *inputs),
        torch.from_numpy(pick),
    )


def _spread(values: Tensor, where: Tensor) -> Tensor:
    """`values` at the true entries of `where`, and zeros elsewhere. A stand-in value is dropped."""
    spread = values.new_zeros(where.shape + values.shape[1:])
    return spread.index_put((where.to(values.device),), values[: int(where.sum())])
