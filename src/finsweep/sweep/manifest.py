"""`sweep.json`: what a sweep's folder holds."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from finsweep.disk import read_versioned, write_json
from finsweep.errors import UserError
from finsweep.launch.job import Job

FORMAT = 1


class Manifest(BaseModel):
    version: int = FORMAT
    name: str
    command: str
    baseline: str | None = None
    family: str = "baseline"
    missing: dict[str, str] = {}
    notes: list[str] = []
    published: dict[str, Any] | None = None
    sections: list[dict[str, Any]] = []
    trials: dict[str, int] = {}
    """By method, the trials of the search that chose its settings."""
    jobs: list[str]
    """The names of the folders in `jobs/`, parents first."""
    runs: list[dict[str, Any]] = []
    """How each job ended, for the report."""

    def save(self, out: Path) -> None:
        write_json(out / "sweep.json", self.model_dump())

    @classmethod
    def load(cls, out: Path) -> "Manifest":
        if not (out / "sweep.json").is_file():
            raise UserError(f"{out} is not a sweep's folder: it has no sweep.json.")
        return cls.model_validate(read_versioned(out / "sweep.json", FORMAT))

    def load_jobs(self, out: Path) -> list[Job]:
        return [Job.load(out / "jobs" / name) for name in self.jobs]
