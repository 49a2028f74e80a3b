"""Run a transformers backbone with our own attention, and leave its other calls as they are."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
"""(layer, query, key, value, scale) to output. Tensors are (batch, heads, tokens, head size)."""

_ATTENTION = "finsweep_shared"
_BACKBONES = ("llama", "qwen2", "qwen3")


def why_not(model: nn.Module) -> str | None:
    """Why sharing would not be exact for `model`, or None where it is."""
    config: Any = model.config
    if config.model_type not in _BACKBONES:
        return f"the architecture is {config.model_type}, not one of {', '.join(_BACKBONES)}"
    if not type(model.base_model).__module__.startswith(("transformers.", "peft.")):
        return "the model brings its own code"
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        return "the model has sliding-window attention"
    if config.rope_parameters["rope_type"] in ("dynamic", "longrope"):
        return "the model's rotary positions depend on the length of the batch"
    if config.attention_dropout:
        return "the model has attention dropout"
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.peft_type != "LORA" or getattr(adapter, "alora_invocation_tokens", None):
            return "the adapter is not a LoRA that treats all tokens alike"
    return None


def prepare(backbone: nn.Module) -> None:
    """Add the hooks that `arguments` rely on, once."""
    if _pick not in backbone._forward_hooks.values():
        backbone.register_forward_hook(_pick, with_kwargs=True)
        for layer in backbone.get_submodule("layers").children():
            attention = layer.get_submodule("self_attn")
            attention.register_forward_pre_hook(_switch, with_kwargs=True)
            attention.register_forward_hook(_switch_back, always_call=True)


def arguments(
    backbone: nn.Module, tokens: Tensor, positions: Tensor, attend: Attend, pick: Tensor
) -> dict[str, Any]:
    """The keyword arguments that make `backbone` use `attend`, and return the states at `pick` alone."""
    prepare(backbone)
    return {
        "input_ids": tokens,
        "position_ids": positions,
        # transformers builds no mask where it is handed one with four dimensions.
        "attention_mask": tokens.new_ones((1, 1, 1, 1), dtype=torch.bool),
        "use_cache": False,
        "shared_attend": attend,
        "shared_pick": pick,
    }


def _pick(backbone: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
    if "shared_pick" in kwargs:
        states = output.last_hidden_state
        output.last_hidden_state = states.index_select(1, kwargs["shared_pick"].to(states.device))


def _switch(attention: Any, args: Any, kwargs: dict[str, Any]) -> None:
    # Switched call by call, since activation checkpointing calls a layer again during the backward pass.
    if "shared_attend" in kwargs:
        vars(attention)["config"] = SimpleNamespace(_attn_implementation=_ATTENTION, usual=attention.config)


def _switch_back(attention: Any, args: Any, output: Any) -> None:
    if isinstance(attention.config, SimpleNamespace):
        vars(attention)["config"] = attention.config.usual


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, *, scaling: float, **kwargs: Any
) -> tuple[Tensor, None]:
    # Under autocast, the rotation leaves queries and keys in a wider type than the values.
    output = kwargs["shared_attend"](
        module.layer_idx, query.to(value.dtype), key.to(value.dtype), value, scaling
    )
    return output.transpose(1, 2), None


AttentionInterface.register(_ATTENTION, _attention)
