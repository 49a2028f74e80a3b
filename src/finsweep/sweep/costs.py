"""What each run cost: the rows of `costs.parquet`."""

from collections.abc import Mapping, Sequence
from typing import Any

from finsweep.launch.job import Job
from finsweep.stages.base import RunStage

COUNTS = ("problems", "rollouts", "generated_tokens", "trained_tokens")


def own_stages(job: Job, jobs: Sequence[Job]) -> list[RunStage]:
    """Its stages, less those of the run that it starts from."""
    parents = [other for other in jobs if other.method == job.parent and other.seed in (job.seed, None)]
    inherited = {stage.key for parent in parents for stage in parent.stages}
    return [stage for stage in job.stages if stage.key not in inherited]


def costs(jobs: Sequence[Job], trials: Mapping[str, int], *, planned: bool = False) -> Any:
    """A data frame with a row for each run. With `planned`, a stage not yet made counts as it is planned."""
    import pandas as pd

    rows = [_row(job, own_stages(job, jobs), planned) | {"trials": trials.get(job.method, 0)} for job in jobs]
    return pd.DataFrame(rows).astype(dict.fromkeys(("seed", *COUNTS), "Int64"))


def _row(job: Job, stages: list[RunStage], planned: bool) -> dict[str, Any]:
    records = {stage.key: job.store.record(stage) for stage in stages if job.store.has(stage)}

    def work(stage: RunStage) -> dict[str, int]:
        """A stage from a release that counted nothing is known to have done what it planned."""
        if stage.key in records:
            return stage.planned_work | records[stage.key]["result"].get("work", {})
        return stage.planned_work if planned else {}

    each = [work(stage) for stage in stages if stage.runs_model]
    counts = {unit: sum(w[unit] for w in each) if all(unit in w for w in each) else None for unit in COUNTS}
    spent = {
        unit: float(sum(r["cost"][unit] for r in records.values())) for unit in ("device_seconds", "usd")
    }
    return {"method": job.method, "seed": job.seed} | counts | spent
