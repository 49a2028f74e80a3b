"""Group relative policy optimisation, by default as in DeepSeekMath (Shao et al., 2024)."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from finsweep.algorithms.function import Function
from finsweep.algorithms.maths import centred, count, spread
from finsweep.algorithms.on_policy import OnPolicy
from finsweep.config.base import KeyedIfChanged
from finsweep.rewards import Normalisation
from finsweep.trainers.records import Rollouts, Tokens, zero_without_advantage

if TYPE_CHECKING:
    from torch import Tensor

    from finsweep.trainers.training import Training


def advantage(rollouts: Rollouts, baseline: str, scale_rewards: str) -> "Tensor":
    """Each reward against the others of its group."""
    rewards = rollouts.rewards
    gains = centred(rewards)
    if baseline == "leave_one_out":  # The distance from the mean of the n - 1 others is n / (n - 1) as far.
        gains = gains * count(rewards) / (count(rewards) - 1).clamp(min=1)
    if scale_rewards == "none":
        return gains
    return gains / spread(rewards if scale_rewards == "group" else rewards.flatten())


@zero_without_advantage
def objective(tokens: Tokens, clip: float, clip_high: float | None, ratio: str) -> "Tensor":
    """Clipped: a token stops gaining once its probability has moved far enough the right way."""
    log_ratio = tokens.new - tokens.old
    if ratio == "sequence":
        log_ratio = (tokens.total(log_ratio) / tokens.total(1)).expand_as(log_ratio)
    moved = log_ratio.exp()
    held = moved.clamp(1 - clip, 1 + (clip_high or clip))
    return -(moved * tokens.advantage).minimum(held * tokens.advantage)


_OWN_ADVANTAGE = Function(target=f"{__name__}.advantage")


class GRPO(OnPolicy):
    name: str = "grpo"
    advantage: Annotated[Function, KeyedIfChanged] = _OWN_ADVANTAGE
    """`f(rollouts, **settings)`, the advantage of each rollout or of each token."""
    objective: Annotated[Function, KeyedIfChanged] = Function(target=f"{__name__}.objective")
    """`f(tokens, **settings)`, the loss of each token."""
    clip_high: float | None = Field(None, gt=0)
    """A separate upper clip; null is `clip`."""
    ratio: Literal["token", "sequence"] = "token"
    """Whether the probability ratio is taken per token or per response."""
    baseline: Literal["mean", "leave_one_out"] = "mean"
    """What a reward is compared with: its group's mean, or the mean of the rest of its group."""
    scale_rewards: Literal["group", "batch", "none"] = "group"
    """Whose standard deviation divides the advantages."""
    loss: Literal["grpo", "dr_grpo", "dapo"] = "grpo"
    """Token losses are divided by their response's length, by `max_new_tokens`, or by the batch's tokens."""
    mask_cut_off: bool = False
    """Leave cut-off responses out of the loss."""
    dynamic_sampling: Annotated[bool, KeyedIfChanged] = False
    """Update only once `batch` groups have gathered that each hold a right and a wrong answer."""

    @model_validator(mode="after")
    def _baseline_matters(self) -> Self:
        if self.baseline == "leave_one_out" and self.scale_rewards != "none":
            raise ValueError("baseline=leave_one_out needs scale_rewards=none, as scaling would undo it")
        return self

    @property
    def normalisation(self) -> Normalisation:
        if self.advantage != _OWN_ADVANTAGE:
            return "none"
        return "standardise" if self.scale_rewards == "group" else "centre"

    @property
    def ignores_reward_scale(self) -> bool:
        return self.advantage == _OWN_ADVANTAGE and self.scale_rewards != "none"

    def trl_arguments(self) -> dict[str, Any]:
        return super().trl_arguments() | {
            "loss_type": self.loss,
            "mask_truncated_completions": self.mask_cut_off,
        }

    def train(self, training: "Training") -> None:
        from finsweep.trainers.dynamic_sampling import DynamicSamplingTrainer
        from finsweep.trainers.on_policy import PolicyTrainer, train_on_policy

        trainer = DynamicSamplingTrainer if self.dynamic_sampling else PolicyTrainer
        train_on_policy(training, self.trl_arguments(), self.normalisation, trainer, **self.plug_ins())
