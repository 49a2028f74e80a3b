"""What an algorithm is to the rest of finsweep."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from finsweep import user_code
from finsweep.config.algorithm import RLConfig
from finsweep.config.root import Config
from finsweep.rewards import Normalisation

if TYPE_CHECKING:
    from finsweep.trainers.training import Training


class Algorithm(RLConfig):
    """Its fields are its settings, under `algo`."""

    version: ClassVar[int] = 1
    """Raised when one of finsweep's own changes its results. A user's is known by its code."""

    @abstractmethod
    def train(self, training: "Training") -> None:
        """Train the model. Every rank calls this, and does so again after an interruption."""

    def check(self, cfg: Config) -> None:
        """Called while the sweep is planned, to raise a `UserError` before anything is trained."""

    @property
    def planned_rollouts(self) -> int | None:
        """How many it will draw, for the dry run. None where that is known only afterwards."""
        return None

    @property
    def rows_per_problem(self) -> int:
        """A step has `batch` times this many rows, which the ranks share equally."""
        return 1

    @property
    def normalisation(self) -> Normalisation:
        """What it is known to do to a group's rewards. That decides which weights can have an effect."""
        return "none"

    @property
    def ignores_reward_scale(self) -> bool:
        return False

    @property
    def pair_settings(self) -> dict[str, Any] | None:
        """Where it trains on pairs that are made beforehand, the settings that decide them."""
        return None

    def code(self) -> dict[str, str]:
        """A digest of each module that its `_target_`s run."""
        return user_code.digests(self.identity() | {"_target_": self.target})
