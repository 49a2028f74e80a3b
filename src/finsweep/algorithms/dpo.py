"""Direct preference optimisation (Rafailov et al., 2023)."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from finsweep.algorithms.base import Algorithm

if TYPE_CHECKING:
    from finsweep.trainers.training import Training

_DECIDE_PAIRS = ("name", "pairs", "steps", "batch", "samples", "temperature", "top_p", "max_new_tokens")


class DPO(Algorithm):
    uses_reward = False

    name: str = "dpo"
    beta: float = Field(0.1, gt=0)
    """How closely the policy is tied to the SFT model."""
    pairs: Literal["auto", "data", "sampled"] = "auto"
    """Reject the data's failed trace, or a wrong answer of the SFT model; `auto` prefers the first."""

    @property
    def pair_settings(self) -> dict[str, Any] | None:
        return {name: getattr(self, name) for name in _DECIDE_PAIRS}

    def train(self, training: "Training") -> None:
        from trl import DPOConfig

        from finsweep.trainers.drop_in import DPOTrainer

        training.fit(DPOTrainer, DPOConfig, training.pairs, sequences=2, beta=self.beta, max_length=None)
