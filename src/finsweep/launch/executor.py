"""What a launcher does for a sweep."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from finsweep.config.launch import LaunchConfig
from finsweep.config.root import Config
from finsweep.launch.job import Job


@dataclass
class Executor(ABC):
    settings: dict[str, Any]
    """Those under `hydra.launcher`."""
    launch: LaunchConfig
    dry_run: bool = False

    launchers: ClassVar[tuple[str, ...]]
    """The choices of `hydra/launcher` that select it."""
    outlives_command: ClassVar[bool] = False
    """Whether submitted jobs run, and the report is written, after the submitting process has ended."""

    @property
    @abstractmethod
    def ranks(self) -> int:
        """The training processes of one job, over all its nodes."""

    @property
    @abstractmethod
    def side_by_side(self) -> int:
        """How many trials of a search to run at a time."""

    @abstractmethod
    def submit(self, job: Job) -> None:
        """Queue a job. Those that it borrows stages from were submitted before it."""

    @abstractmethod
    def poll(self) -> set[str]:
        """The names of the jobs that have not ended. Quick enough to call many times a second."""

    @abstractmethod
    def close(self) -> None:
        """The user interrupted the sweep."""

    def check(self, cfg: Config) -> None:
        """Refuse an arm that it cannot run."""

    def holds(self, job: Job) -> bool:
        """Whether an earlier command's submission of the job is still queued or running."""
        return False

    def submit_report(self, job: Job) -> None:
        """Have the report of the job's sweep written when its jobs end, whatever becomes of this process."""

    def cancel_report(self) -> None:
        """This process has seen the jobs end, and writes the report itself."""

    def preview(self, jobs: Sequence[Job]) -> Iterable[str]:
        """What a dry run shows of how the jobs would be submitted."""
        return ()

    @classmethod
    def places(cls, jobs: Sequence[Job]) -> dict[str, str]:
        """By name, where those of the jobs stand that are in this launcher's queue."""
        return {}

    @classmethod
    def death(cls, job: Job) -> str:
        """What became of a job that this launcher queued and that is gone. Empty for any other."""
        return ""
