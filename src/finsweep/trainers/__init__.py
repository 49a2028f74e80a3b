"""TRL's trainers, reading each prompt once, and a PPO trainer built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from finsweep.trainers.drop_in import DPOTrainer, GRPOTrainer
    from finsweep.trainers.ppo import PPOConfig, PPOTrainer

__all__ = ["DPOTrainer", "GRPOTrainer", "PPOConfig", "PPOTrainer"]
_HOMES = {"DPOTrainer": "drop_in", "GRPOTrainer": "drop_in", "PPOConfig": "ppo", "PPOTrainer": "ppo"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the light modules of this package load no torch."""
    if name in _HOMES:
        return getattr(import_module(f"finsweep.trainers.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'finsweep.trainers' has no attribute {name!r}")
