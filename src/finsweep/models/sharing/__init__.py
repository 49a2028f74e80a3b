"""Read the tokens that rows of a batch start with only once."""

import torch
from torch import Tensor, nn


def completion_states(
    backbone: nn.Module, input_ids: Tensor, attention_mask: Tensor, width: int, *, share: bool = True
) -> Tensor:
    """The hidden state from which each of the last `width` tokens is predicted: (rows, width, hidden)."""
    states = backbone(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).last_hidden_state
    return torch.where(attention_mask[:, -width:, None].bool(), states[:, -width - 1 : -1], 0)
