"""PPO's critic: a copy of the policy's layers, with a head that gives a value for each token.

Only weights that are trained are copied. Under LoRA it is thus a second adapter on the frozen model.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from torch import Tensor, nn
from trl.distributed import DistributedBackend

from finsweep.models.sharing import without_adapter_wrapper

NAME = "critic"
"""Its name among the policy's modules. As one of them, it is wrapped and sharded with the rest."""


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


class Critic(nn.Module):
    def __init__(self, policy: Any, backend: DistributedBackend) -> None:
        super().__init__()
        backbone = without_adapter_wrapper(policy).base_model
        weights = {id(w): _copied(w, backend) if w.requires_grad else w for w in backbone.parameters()}
        self.backbone = deepcopy(backbone, weights | {id(backbone.config): backbone.config})
        like = next(weight for weight in policy.parameters() if weight.requires_grad)
        self.head = ValueHead(
            policy.config.get_text_config().hidden_size, device=like.device, dtype=like.dtype
        )

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Takes the arguments of the policy's layers."""
        return self.head(self.backbone(*args, **kwargs).last_hidden_state)

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}


def _copied(weight: Any, backend: DistributedBackend) -> nn.Parameter:
    """A weight that ZeRO-3 has sharded is sharded again at once, so that no rank holds a whole critic."""
    sharded = hasattr(weight, "convert_to_zero_parameters")
    with backend.gather_params([weight] if sharded else []):
        copy = nn.Parameter(weight.detach().clone())
    if sharded:
        weight.convert_to_zero_parameters([copy])
    return copy


def owns(weight_name: str) -> bool:
    return NAME in weight_name.split(".")


@contextmanager
def detached(model: Any) -> Iterator[None]:
    """Within this block, a critic is not among the policy's modules."""
    policy = without_adapter_wrapper(model)
    if critic := getattr(policy, NAME, None):
        delattr(policy, NAME)
    try:
        yield
    finally:
        if critic:
            policy.add_module(NAME, critic)
