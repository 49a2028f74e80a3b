"""The settings of PPO's critic, for `algo=ppo` and for the trainer in a script of one's own."""

from pydantic import Field

from finsweep.config.base import Section


class CriticConfig(Section):
    gamma: float = Field(1.0, gt=0, le=1)
    """The discount per token."""
    lam: float = Field(1.0, ge=0, le=1)
    """GAE's lambda for the policy. Below 1, an early token hears of the reward only through the critic."""
    critic_lam: float = Field(1.0, ge=0, le=1)
    """GAE's lambda for the critic's targets. At 1 they are what really happened."""
    critic_warmup: float = Field(0.1, ge=0, lt=1)
    """The share of steps at the start that train only the critic."""
    critic_lr: float = Field(1e-2, gt=0)
    """The learning rate of the critic's head."""
    critic_lr_scale: float = Field(5.0, gt=0)
    """The learning rate of the critic's other weights, as a multiple of the policy's."""
    value_clip: float = Field(0.2, gt=0)
    """How far a value may move from its estimate at rollout time before it is clipped."""
    value_weight: float = Field(0.1, gt=0)
    """The weight of the value loss."""
