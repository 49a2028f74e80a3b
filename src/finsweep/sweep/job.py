"""A job: one method with one seed, run by one process and logged as one W&B run.

<out>/jobs/<name>/job.json      all that the process needs
                  config.yaml   the resolved config, for people
                  status.json   where it stands
                  log.txt       what it printed
                  stop          if present, the job saves and stops
                  pruned        the step at which a search's trial fell behind
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from finsweep.config.root import Config
from finsweep.disk import read_json, read_versioned, write_json
from finsweep.store import Stage, Store, digest

FORMAT = 1
State = Literal["queued", "running", "done", "failed", "stopped", "pruned"]


class Status(BaseModel):
    state: State = "queued"
    stage: str = ""
    """The label of the stage under way, or of the one that failed."""
    progress: float = 0.0
    cause: str = ""
    work: str = ""
    """Which version of the job this is about; see `Job.work`."""
    wandb: str = ""
    """The run's address, or its offline folder."""


class Trial(BaseModel):
    """What a trial of a search needs to prune itself."""

    objectives: tuple[str, ...]
    checks: list[int]
    """The steps at which it may stop."""
    reduction: int
    rivals: str
    """A pattern for the names of the search's jobs."""


class Job(BaseModel):
    method: str
    seed: int | None
    folder: Path
    config: Config
    varied: dict[str, Any] = {}
    parent: str | None = None
    """The method of the SFT run that this one starts from."""
    data: list[Stage] = []
    stages: list[Stage] = []
    """From the base model to the verdicts, in order."""
    borrowed: dict[str, str] = {}
    """The stages that another job makes: that job's name, by key."""
    provenance: dict[str, Any] = {}
    code: Path | None = None
    """The copy of the code that the job runs."""
    trial: Trial | None = None
    agent: dict[str, str] = {}
    """The variables of the `wandb agent` that started the sweep. Only the arm's job has the run's id."""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        return self.method if self.seed is None else f"{self.method} (seed {self.seed})"

    @property
    def out(self) -> Path:
        return self.folder.parents[1]

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"

    @property
    def pruned_file(self) -> Path:
        return self.folder / "pruned"

    @property
    def store(self) -> Store:
        return Store(self.config.store)

    @property
    def work(self) -> str:
        """Changes when the job has something new to make or to log."""
        return digest([[stage.key for stage in self.stages], self.config.wandb.model_dump(), self.agent])

    def of_kind(self, *kinds: str) -> list[Stage]:
        return [stage for stage in self.stages if stage.kind in kinds]

    def pending(self) -> list[Stage]:
        """The stages that this job has yet to make."""
        return [s for s in self.stages if s.key not in self.borrowed and not self.store.done(s)]

    def finished(self) -> bool:
        status = self.status()
        return (status.state, status.work) == ("done", self.work) and all(map(self.store.done, self.stages))

    def status(self) -> Status:
        path = self.folder / "status.json"
        return Status(**read_json(path)) if path.exists() else Status()

    def set_status(self, status: Status) -> None:
        write_json(self.folder / "status.json", status.model_dump())

    def died(self, cause: str) -> None:
        """Record the end of a process that could not say so itself."""
        status = self.status()
        if status.state in ("queued", "running"):
            self.set_status(status.model_copy(update={"state": "failed", "cause": cause}))

    def save(self) -> None:
        write_json(self.folder / "job.json", {"version": FORMAT} | self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> "Job":
        return cls.model_validate(read_versioned(folder / "job.json", FORMAT) | {"folder": folder.absolute()})
