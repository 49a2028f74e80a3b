"""PPO's critic: a value head on the policy's own states, so that one pass serves both."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

HEAD = "value_head"
"""The critic's name among the policy's modules. As one of them, it is wrapped and sharded with the rest."""


class ValueHead(nn.Linear):
    """Starts at 0. It reads states of length 1, so that one learning rate suits models of any scale."""

    def __init__(self, width: int, **placement: Any) -> None:
        super().__init__(width, 1, **placement)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, states: Tensor) -> Tensor:
        unit = nn.functional.normalize(states, dim=-1).to(self.weight.dtype)
        return super().forward(unit).squeeze(-1).float()


def attach_head(model: Any) -> ValueHead:
    """Give a causal LM a value head, typed and placed like its trained weights."""
    like = next(weight for weight in model.parameters() if weight.requires_grad)
    head = ValueHead(model.config.get_text_config().hidden_size, device=like.device, dtype=like.dtype)
    model.add_module(HEAD, head)
    return head


@contextmanager
def reading_values(model: Any, masks: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Collect values from scoring passes of `model`, whose completions have `masks` in turn.

    Each pass adds the value of the state before each token: (rows, tokens), 0 where masked.
    """
    found: list[Tensor] = []

    def read(backbone: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
        values, mask = getattr(model, HEAD)(output.last_hidden_state), masks[len(found)]
        if "shared_pick" in kwargs:  # one packed row, and the places in it of the scored tokens
            scored = values[0, kwargs["shared_pick"]][: int(mask.sum())]
            found.append(values.new_zeros(mask.shape).index_put((mask.bool(),), scored))
        else:
            found.append(values[:, -mask.size(1) - 1 : -1] * mask)

    with model.base_model.register_forward_hook(read, with_kwargs=True, prepend=True):
        yield found
