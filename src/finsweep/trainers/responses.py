"""A trainer for any loss on whole responses. A row is the graded responses to one problem."""

from typing import Any

import torch
from torch import Tensor, nn
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import pad, use_adapter

from finsweep.trainers import checks
from finsweep.trainers.drop_in import DPOTrainer
from finsweep.trainers.records import PlugIn, Response, Responses


class ResponseTrainer(DPOTrainer):
    """From DPO's trainer it takes the reference model and the shared passes."""

    def __init__(self, *, loss: PlugIn, **for_trl: Any) -> None:
        super().__init__(data_collator=_collate, **for_trl)
        self._loss = loss

    def compute_loss(self, model: nn.Module, inputs: dict[str, Tensor], **_: Any) -> Tensor:
        batch = {name: inputs[name] for name in ("input_ids", "attention_mask", "labels")}

        def log_probs(scorer: nn.Module) -> Tensor:
            return scorer(**batch, use_cache=False, fused_lm_head=True).log_probs.sum(dim=1)

        with (
            torch.no_grad(),
            disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs),
        ):
            if self.ref_model is None:
                with use_adapter(self.model, None):
                    reference = log_probs(self.model)
            else:
                reference = log_probs(self.ref_model)
        lengths = (batch["labels"] != -100).sum(dim=1).float()
        columns = log_probs(model), reference, lengths, inputs["right"], inputs["rewards"]
        problems = zip(*(column.split(inputs["sizes"].tolist()) for column in columns), strict=True)
        return torch.stack(
            [checks.response_losses(self._loss, Responses(*own)).mean() for own in problems]
        ).mean()


def _collate(groups: list[list[Response]]) -> dict[str, Tensor]:
    responses = [response for group in groups for response in group]
    rows = [torch.tensor(r.prompt_ids + r.ids) for r in responses]
    return {
        "input_ids": pad(rows),
        "attention_mask": pad([torch.ones_like(row) for row in rows]),
        "labels": pad(
            [torch.tensor([-100] * len(r.prompt_ids) + r.ids) for r in responses], padding_value=-100
        ),
        "right": torch.tensor([bool(r.right) for r in responses]),
        "rewards": torch.tensor([r.reward for r in responses], dtype=torch.float32),
        "sizes": torch.tensor(list(map(len, groups))),
    }
