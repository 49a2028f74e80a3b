"""Direct preference optimisation (Rafailov et al., 2023), with any of TRL's losses on pairs."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from finsweep.algorithms.base import Algorithm
from finsweep.config.base import KeyedIfChanged
from finsweep.config.root import Config
from finsweep.errors import UserError

if TYPE_CHECKING:
    from finsweep.trainers.training import Training

# fmt: off
Loss = Literal[
    "sigmoid", "sigmoid_norm", "hinge", "ipo", "exo_pair", "nca_pair", "robust", "bco_pair", "sppo_hard",
    "aot", "aot_unpaired", "apo_zero", "apo_down", "discopop", "udpo",
]
# fmt: on
_SMOOTHED = ("exo_pair", "robust", "udpo", "aot", "aot_unpaired")
_DECIDE_PAIRS = ("name", "pairs", "steps", "batch", "samples", "temperature", "top_p", "max_new_tokens")


class DPO(Algorithm):
    uses_reward = False

    name: str = "dpo"
    beta: float = Field(0.1, gt=0)
    """How closely the policy is tied to the SFT model. The default is 0.3 for `loss=discopop`."""
    pairs: Literal["auto", "data", "sampled"] = "auto"
    """Reject the data's failed trace, or a wrong answer of the SFT model; `auto` prefers the first."""
    loss: Annotated[Loss, KeyedIfChanged] = "sigmoid"
    """As TRL names it."""
    label_smoothing: Annotated[float, KeyedIfChanged] = Field(0.0, ge=0, lt=0.5)
    """The chance that a pair is the wrong way round, for the losses that allow for it."""
    rounds: Annotated[int, KeyedIfChanged] = Field(1, gt=0)
    """Above 1, the steps are split into rounds, each on fresh pairs from the policy as it then is."""

    @model_validator(mode="before")
    @classmethod
    def _beta_for_discopop(cls, given: Any) -> Any:
        """That loss has a local minimum beside the start, in which pairs stay at the usual beta."""
        return {"beta": 0.3} | given if given.get("loss") == "discopop" else given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.loss == "exo_pair" and not self.label_smoothing:
            raise ValueError("loss=exo_pair needs algo.label_smoothing above 0, such as 0.001")
        if self.rounds > 1 and self.pairs == "data":
            raise ValueError("rounds draw fresh pairs, which pairs=data forbids")
        return self

    @classmethod
    def setting_names(cls, values: dict[str, Any]) -> set[str]:
        unused = set() if values.get("loss") in _SMOOTHED else {"label_smoothing"}
        return super().setting_names(values) - unused

    @property
    def pair_settings(self) -> dict[str, Any] | None:
        return {name: getattr(self, name) for name in _DECIDE_PAIRS} if self.rounds == 1 else None

    @property
    def planned_rollouts(self) -> int:
        return 0 if self.pair_settings else self.steps * self.batch * self.samples

    @property
    def _sorts_the_batch(self) -> bool:
        return self.loss.startswith("aot")

    def check(self, cfg: Config) -> None:
        if self._sorts_the_batch and (cfg.launch.ranks, cfg.launch.nodes) != (1, 1):
            raise UserError(
                f"algo.loss={self.loss} sorts a step's pairs in one pass, so it needs launch.ranks=1."
            )

    def train(self, training: "Training") -> None:
        from trl import DPOConfig

        from finsweep.trainers.drop_in import DPOTrainer
        from finsweep.trainers.pairs import fresh_pairs

        training.fit(
            DPOTrainer,
            DPOConfig,
            training.pairs if self.pair_settings else partial(fresh_pairs, training),
            self.rounds,
            rows_per_pass=self.batch if self._sorts_the_batch else training.cfg.model.micro_batch // 2,
            loss_type=[self.loss],
            beta=self.beta,
            label_smoothing=self.label_smoothing,
        )
