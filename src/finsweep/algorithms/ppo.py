"""Proximal policy optimisation with a learned critic (Schulman et al., 2017)."""

from typing import TYPE_CHECKING

from pydantic import Field

from finsweep.algorithms.on_policy import OnPolicy

if TYPE_CHECKING:
    from finsweep.trainers.training import Training


class PPO(OnPolicy):
    name: str = "ppo"
    epochs: int = Field(2, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    beta: float = Field(0.03, ge=0)
    """The weight of the per-token KL penalty to the SFT model."""
    gamma: float = Field(1.0, gt=0, le=1)
    """The discount per token."""
    lam: float = Field(0.95, ge=0, le=1)
    """GAE's lambda."""
    value_clip: float = Field(0.2, gt=0)
    """How far a value may move from its estimate at rollout time before it is clipped."""
    value_weight: float = Field(0.1, gt=0)
    """The weight of the value loss."""
    critic_lr: float = Field(1e-2, gt=0)
    """The learning rate of the critic's head."""

    def train(self, training: "Training") -> None:
        from finsweep.trainers.on_policy import CriticTrainer, train_on_policy

        critic = self.model_dump(include=PPO.model_fields.keys() - OnPolicy.model_fields.keys())
        arguments, objective = self.trl_arguments() | critic, self.objective.bound(self)
        train_on_policy(training, arguments, self.normalisation, CriticTrainer, objective=objective)
