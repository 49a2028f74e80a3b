"""Steps that have nothing to train on."""

from typing import Any

import torch
from transformers import Trainer


class MaySkipSteps(Trainer):
    """While `skipping`, a step moves neither the weights nor the optimiser's state, and logs no loss."""

    skipping = False

    def training_step(self, *args: Any) -> torch.Tensor:
        return torch.zeros((), device=self.args.device) if self.skipping else super().training_step(*args)

    def log(self, logs: dict[str, Any], *args: Any) -> None:
        super().log(
            logs | {"loss": None, "grad_norm": None} if self.skipping and "loss" in logs else logs, *args
        )
