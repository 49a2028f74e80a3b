"""`finsweep dashboard`: a W&B workspace; given a sweep, for its project, benchmarks and varied settings."""

from pathlib import Path

from finsweep.config.checking import validate
from finsweep.config.root import WandbConfig
from finsweep.stages.verdicts import Verdicts
from finsweep.sweep.manifest import Manifest
from finsweep.tracking.dashboard import create


def run(folder: Path | None, **where: str | None) -> None:
    jobs = Manifest.load(folder).load_jobs(folder) if folder else []
    settings = jobs[0].settings["wandb"] if jobs else {}
    cfg = validate(WandbConfig, settings | {name: value for name, value in where.items() if value})
    benchmarks = {stage.inputs["benchmark"] for job in jobs for stage in job.of(Verdicts)}
    print(
        f"Dashboard: {create(cfg, sorted(benchmarks), sorted({key for job in jobs for key in job.varied}))}"
    )
