"""PPO's critic: a value head on the policy's own states, so that one pass serves both."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from finsweep.models.sharing import without_adapter_wrapper

HEAD = "value_head"
"""The critic's name among the policy's modules. As one of them, it is wrapped and sharded with the rest."""


class ValueHead(nn.Linear):
    """Starts at 0. States are rescaled so that one Adam step moves a value equally far in any model."""

    def __init__(self, width: int, **placement: Any) -> None:
        super().__init__(width, 1, **placement)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, states: Tensor) -> Tensor:
        scaled = nn.functional.normalize(states, dim=-1) * (64 / self.in_features) ** 0.5
        return super().forward(scaled.to(self.weight.dtype)).squeeze(-1).float()


def attach_head(model: Any) -> ValueHead:
    """Give a causal LM a value head, typed and placed like its trained weights."""
    like = next(weight for weight in model.parameters() if weight.requires_grad)
    head = ValueHead(model.config.get_text_config().hidden_size, device=like.device, dtype=like.dtype)
    model.add_module(HEAD, head)
    return head


@contextmanager
def detached(model: Any) -> Iterator[None]:
    """Within this block, the critic is not among the policy's modules."""
    policy = without_adapter_wrapper(model)
    head = policy.get_submodule(HEAD)
    delattr(policy, HEAD)
    try:
        yield
    finally:
        policy.add_module(HEAD, head)
