"""What GRPO and PPO share: fresh rollouts at every step, and a loss on each of their tokens."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from finsweep.algorithms.base import Algorithm
from finsweep.algorithms.function import Function
from finsweep.config.root import Config
from finsweep.rewards import weights
from finsweep.trainers.records import PlugIn

_FUNCTIONS = ("advantage", "objective")
_ONLY_FOR_FUNCTIONS = {"clip", "clip_high", "ratio", "baseline", "scale_rewards"}


class OnPolicy(Algorithm):
    epochs: int = Field(1, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    beta: float = Field(0.04, ge=0)
    """The weight of the KL penalty to the SFT model."""
    objective: Function
    """`f(tokens, **settings)`, the loss of each token."""
    clip: float = Field(0.2, gt=0)
    """How far the probability ratio may move from 1 before it is clipped."""

    @field_validator(*_FUNCTIONS, check_fields=False)
    @classmethod
    def _can_be_called(cls, function: Function, info: ValidationInfo) -> Function:
        return function.completed(f"algo.{info.field_name}", cls.model_fields)

    @classmethod
    def setting_names(cls, values: dict[str, Any]) -> set[str]:
        names = super().setting_names(values) - _ONLY_FOR_FUNCTIONS
        for role in cls.model_fields.keys() & _FUNCTIONS:
            given = values.get(role)
            target = given.get("_target_") if isinstance(given, dict) else None
            function = Function(target=str(target)) if target else cls.model_fields[role].default
            names |= function.asks_for & cls.model_fields.keys()
            own = {p.name for p in function.parameters} if target else set()
            names |= {f"{role}.{name}" for name in own | {"_target_"}}
        return names

    def identity(self) -> dict[str, Any]:
        """The optimiser's steps tell this from a stored stage whose `steps` counted those."""
        return super().identity() | ({"optimiser_steps": self.steps * self.epochs} if self.epochs > 1 else {})

    def plug_ins(self) -> dict[str, Any]:
        return {role: getattr(self, role).bound(self) for role in _FUNCTIONS if hasattr(self, role)}

    def check(self, cfg: Config) -> None:
        """Try a user's functions on made-up rollouts. Ours are tested, and torch is slow to import."""
        theirs: dict[str, PlugIn] = {
            role: f for role, f in self.plug_ins().items() if not f.name.startswith("finsweep.")
        }
        if theirs:
            from finsweep.trainers import checks

            if "advantage" in theirs:
                parts = weights(self.reward_in_use(cfg.reward))
                checks.try_advantage(
                    theirs["advantage"], (self.batch, self.samples), parts, self.max_new_tokens
                )
            if "objective" in theirs:
                checks.try_objective(theirs["objective"], has_reference=self.beta > 0)

    @property
    def planned_rollouts(self) -> int:
        return self.steps * self.batch * self.samples

    @property
    def rows_per_problem(self) -> int:
        return self.samples

    def trl_arguments(self) -> dict[str, Any]:
        """Spelt out, since TRL's defaults are no paper's."""
        return {
            "num_generations": self.samples,
            "max_completion_length": self.max_new_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "top_k": 0,
            "num_iterations": self.epochs,
            "beta": self.beta,
            "disable_dropout": True,
            "shuffle_dataset": False,
        }
