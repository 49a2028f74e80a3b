"""Proximal policy optimisation with a learned critic (Schulman et al., 2017)."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from finsweep.algorithms import grpo
from finsweep.algorithms.function import Function
from finsweep.algorithms.on_policy import OnPolicy
from finsweep.config.base import KeyedIfChanged
from finsweep.config.critic import CriticConfig
from finsweep.trainers.records import Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor

    from finsweep.trainers.training import Training


@zero_without_advantage
def objective(tokens: Tokens, clip: float) -> "Tensor":
    return grpo.objective(tokens, clip, clip_high=None, ratio="token")


class PPO(CriticConfig, OnPolicy):
    version = 2

    name: str = "ppo"
    objective: Annotated[Function, KeyedIfChanged] = Function(target=f"{__name__}.objective")
    """`f(tokens, **settings)`, the loss of each token."""
    epochs: int = Field(2, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    beta: float = Field(0.03, ge=0)
    """The weight of the KL penalty to the SFT model, which is taken from each token's reward."""

    def train(self, training: "Training") -> None:
        from finsweep.trainers.on_policy import CriticTrainer, train_on_policy

        arguments = self.trl_arguments() | self.model_dump(include=set(CriticConfig.model_fields))
        train_on_policy(training, arguments, self.normalisation, CriticTrainer, **self.plug_ins())
