"""The settings that all algorithms share, and how `algo` finds an algorithm's class."""

import inspect
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import Field, field_validator

from finsweep import user_code
from finsweep.config.base import KeyedIfChanged, Section
from finsweep.config.training import Optimised, RewardConfig
from finsweep.errors import UserError


class AlgoConfig(Section):
    """Which algorithm follows SFT. By itself, it stands for none."""

    name: str = "sft"
    """One of finsweep's own, or `sft` to stop after SFT, or `none` to train nothing."""
    target: Annotated[str | None, KeyedIfChanged] = Field(None, alias="_target_")
    """An algorithm's class, as `package.module.Name`, in place of the one that `name` stands for."""

    @classmethod
    def setting_names(cls, values: dict[str, Any]) -> set[str]:
        """The keys under `algo` that it obeys, given their `values`. `loss` may be another algorithm's."""
        return {
            field.alias or name
            for name, field in cls.model_fields.items()
            if get_origin(field.annotation) is not Literal
            or values.get(name, field.default) in get_args(field.annotation)
        }


class RLConfig(Optimised, AlgoConfig):
    """What every algorithm that trains sets."""

    uses_reward: ClassVar[bool] = True
    """Whether `reward` can change its training. If not, a response earns 1 when right and 0 when wrong."""

    name: str = ""
    """Which of finsweep's own it is, or builds on."""
    steps: int = Field(gt=0)
    """Batches of `batch` problems. On policy, each is drawn afresh and serves `epochs` optimiser steps."""
    samples: int = Field(8, ge=2)
    """Responses drawn per problem: a group of rollouts, or DPO's tries at finding a wrong answer."""
    temperature: float = Field(1.0, gt=0)
    """The temperature that they are drawn at."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw from the likeliest tokens that hold this much probability."""
    max_new_tokens: int = Field(gt=0)
    """A response that reaches this length is cut off, and wrong."""
    dev_every: int = Field(ge=0)
    """Score dev at the start, at the end and every so many steps; 0 never does."""
    dev_problems: int = Field(gt=0)
    """The most dev problems that are scored."""

    @field_validator("name")
    @classmethod
    def _is_an_algorithm(cls, name: str) -> str:
        if name in ("sft", "none"):
            raise UserError(f"algo={name} runs no algorithm, so it takes no `_target_`.")
        return name

    def reward_in_use(self, reward: RewardConfig) -> RewardConfig:
        return reward if self.uses_reward else RewardConfig(alpha2=0, alpha3=0, alpha4=0)


def algorithm_class(values: dict[str, Any]) -> type[AlgoConfig]:
    """The class that `_target_` names, or else the one in `finsweep/algorithms/NAME.py`."""
    if target := values.get("_target_"):
        found = user_code.load(target)
        if not (inspect.isclass(found) and issubclass(found, RLConfig)) or inspect.isabstract(found):
            raise UserError(
                f"algo._target_ '{target}' is not a finsweep.algorithms.Algorithm with a `train`."
            )
        return found
    name = values.get("name")
    if name in ("sft", "none"):
        return AlgoConfig
    home = f"finsweep.algorithms.{name}"
    classes = inspect.getmembers(import_module(home), inspect.isclass) if find_spec(home) else []
    for _, found in classes:
        if found.__module__ == home and issubclass(found, RLConfig) and not inspect.isabstract(found):
            return found
    raise UserError(
        "An `algo` file needs a `_target_`, or one of finsweep's to build on: `defaults: [grpo]`."
    )
