"""Faster linear layers while a small model generates on a CPU.

With few sequences, a step's time goes on reading weights and on LoRA's many small calls. So each layer gets a
copy of its weight, with the adapter merged in and laid out for the kernel. The model's own weights stay as
they are.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from finsweep.models.matmul import fixed_linear

MAX_BYTES = 2 * 2**30
"""Larger models are not copied."""


@contextmanager
def frozen_layers(model: Any) -> Iterator[None]:
    """Within this block, passes in inference mode use the copies."""
    suits = all(p.is_cpu and p.dtype == torch.float32 for p in model.parameters())
    suits = (
        suits
        and sum(p.nbytes for p in model.parameters()) <= MAX_BYTES
        and not torch.is_autocast_enabled("cpu")
    )
    layers = list(_linear_layers(model)) if suits else []
    try:
        for layer in layers:
            layer.forward = partial(_forward, _copy(layer), layer.forward)
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)


def _linear_layers(module: Any) -> Iterator[Any]:
    """Those that compute a plain product, or one plus plain LoRA."""
    if "forward" in vars(module) and not hasattr(module, "config"):
        return
    if type(module) is nn.Linear:
        yield module
    elif not hasattr(module, "base_layer"):
        for child in module.children():
            yield from _linear_layers(child)
    elif type(module).__module__ == "peft.tuners.lora.layer" and type(module.base_layer) is nn.Linear:
        special = (
            module.merged or module.disable_adapters or module.lora_variant or any(module.lora_bias.values())
        )
        if not special:
            yield module


@torch.inference_mode()
def _copy(layer: Any) -> Callable[[Tensor], Tensor]:
    weight = layer.weight
    for name in getattr(layer, "active_adapters", ()):
        if name in layer.lora_A:
            weight = weight.addmm(
                layer.lora_B[name].weight, layer.lora_A[name].weight, alpha=layer.scaling[name]
            )
    return fixed_linear(weight, layer.bias)


def _forward(fast: Callable, usual: Callable, *args: Any, **kwargs: Any) -> Tensor:
    return (fast if torch.is_inference_mode_enabled() else usual)(*args, **kwargs)
