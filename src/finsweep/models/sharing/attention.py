"""Attention over a packed prefix tree, with no mask. Tensors are (batch, heads, tokens, head size)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from finsweep.models.sharing.tree import Node

_cpu_flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
_cpu_flash_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default

Part = tuple[Tensor, Tensor]
"""Attention to some of the keys: its output, and the log of its softmax's denominator."""


def attend_tree(nodes: Sequence[Node], query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Each token attends to the tokens before it in its own rows."""
    if query.is_cpu:
        return _ByParts.apply(nodes, query, key, value, scale)
    return attend_by_paths(nodes, query, key, value, scale)


def attend_by_paths(nodes: Sequence[Node], query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """One call per node, on the keys of its path. CUDA's kernels take this causal pattern without a mask."""
    nodes = sorted(nodes, key=lambda node: node.own.start)
    sizes = [node.own.stop - node.own.start for node in nodes]
    number = {node.own.start: at for at, node in enumerate(nodes)}
    # Only the flash kernel, which needs half precision, lets query heads share a key head.
    repeats = query.size(1) // key.size(1) if query.dtype == torch.float32 else 1
    keys, values = (x.repeat_interleave(repeats, dim=1).split(sizes, dim=2) for x in (key, value))
    outputs = []
    for node, own in zip(nodes, query.split(sizes, dim=2), strict=True):
        path = [number[run.start] for run in (*node.ancestors, node.own)]
        k, v = (torch.cat([runs[at] for at in path], dim=2) for runs in (keys, values))
        pattern = causal_lower_right(own.size(2), k.size(2)) if node.ancestors else None
        options: Any = {"is_causal": pattern is None, "scale": scale, "enable_gqa": k.size(1) != own.size(1)}
        outputs.append(scaled_dot_product_attention(own, k, v, pattern, **options))
    return torch.cat(outputs, dim=2)


def attend_part(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float) -> Part:
    """Attention to all of `key`, for merging with another part. Has no gradient."""
    if query.is_cpu:
        return _cpu_flash(query, key, value, attn_mask=bias, scale=scale)
    return attend_part_by_products(query, key, value, bias, scale)


def attend_part_by_products(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float
) -> Part:
    """`attend_part` on any device. It holds all the scores, so it suits a few queries at a time."""
    q, k = query.flatten(0, 1), key.flatten(0, 1).mT
    with torch.autocast(query.device.type, enabled=False):
        exact = q.is_cuda and q.dtype != torch.float32
        scores = torch.bmm(q, k, out_dtype=torch.float32) if exact else torch.bmm(q.float(), k.float())
    scores = scores.unflatten(0, query.shape[:2]).mul_(scale)
    if bias is not None:
        scores += bias
    return scores.softmax(-1).to(value.dtype) @ value, scores.logsumexp(-1)


def merge(a: Part, b: Part) -> Tensor:
    """The output of attending to the keys of both parts."""
    return torch.lerp(a[0].float(), b[0].float(), (b[1] - a[1]).sigmoid().unsqueeze(-1))


class _ByParts(torch.autograd.Function):
    """A node's keys serve two calls of the CPU's flash kernel: for itself, and for all its descendants.

    Given the merged output and denominator, the kernel's backward pass gives each call's exact share.
    """

    @staticmethod
    def forward(
        ctx: Any, nodes: Sequence[Node], query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        out = torch.empty_like(query, dtype=torch.float32)
        log_sum = out.new_empty(query.shape[:-1])
        ctx.calls = [(node.own, node.own, True) for node in nodes]
        ctx.calls += [
            (n.descendants, n.own, False) for n in nodes if n.descendants.stop > n.descendants.start
        ]
        for q, k, causal in ctx.calls:
            part = _cpu_flash(query[:, :, q], key[:, :, k], value[:, :, k], 0.0, causal, scale=scale)
            if not causal:
                part = merge((out[:, :, q], log_sum[:, :, q]), part), log_sum[:, :, q].logaddexp(part[1])
            out[:, :, q], log_sum[:, :, q] = part
        out = out.to(query.dtype)
        ctx.save_for_backward(query, key, value, out, log_sum)
        ctx.scale = scale
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, out, log_sum = ctx.saved_tensors
        totals = [torch.zeros_like(x, dtype=torch.float32) for x in (query, key, value)]
        for q, k, causal in ctx.calls:
            inputs = (
                grad[:, :, q],
                query[:, :, q],
                key[:, :, k],
                value[:, :, k],
                out[:, :, q],
                log_sum[:, :, q],
            )
            shares = _cpu_flash_backward(*inputs, 0.0, causal, scale=ctx.scale)
            for total, where, share in zip(totals, (q, k, k), shares, strict=True):
                total[:, :, where].add_(share)
        return None, *totals, None
