"""From stored stages to a sweep's results, curves and report. Needs no model and no network."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from finsweep.disk import replacing
from finsweep.launch.job import Job
from finsweep.stages.answers import Answers
from finsweep.stages.base import RunStage
from finsweep.stages.sft import SFT
from finsweep.sweep import unused_weights
from finsweep.sweep.costs import costs, own_stages
from finsweep.sweep.manifest import Manifest
from finsweep.sweep.wandb_summary import summary


def finish(out: Path) -> str:
    """Write the results and the report of the sweep in `out`. Returns what to tell the user."""
    from finsweep.report import report

    with FileLock(out / ".report.lock"):
        manifest = Manifest.load(out)
        jobs = manifest.load_jobs(out)
        scored = [job for job in jobs if job.is_scored()]
        manifest.model_copy(
            update={"runs": [_run(job, job in scored, own_stages(job, jobs)) for job in jobs]}
        ).save(out)
        with replacing(out / "costs.parquet") as scratch:
            costs(jobs, manifest.trials).to_parquet(scratch, index=False)
        if not scored:
            (out / "results.parquet").unlink(missing_ok=True)
            (out / "report" / "index.html").unlink(missing_ok=True)
            return "No job finished, so there is no report."
        _write_tables(out, scored)
        return "\n".join(
            [report([out], None), f"Every answer: {out / 'results.parquet'}", *_wandb(out, jobs)]
        )


def _write_tables(out: Path, jobs: Sequence[Job]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    points = [
        (job.method, job.seed, stage.kind, step, metric, value)
        for job in jobs
        for stage in job.trained[-1:]
        for (step, metric), value in job.curve(stage).items()
    ]
    text, whole = pa.string(), pa.int64()
    columns = {"method": text, "seed": whole, "stage": text, "step": whole, "metric": text}
    schema = pa.schema(columns | {"value": pa.float64()})
    curves = pa.Table.from_pylist([dict(zip(schema.names, point, strict=True)) for point in points], schema)
    for name, table in (("results", pa.concat_tables(job.answers() for job in jobs)), ("curves", curves)):
        with replacing(out / f"{name}.parquet") as scratch:
            pq.write_table(
                table.replace_schema_metadata({"finsweep.format": "1"}), scratch, compression="zstd"
            )


def _run(job: Job, scored: bool, own_ones: list[RunStage]) -> dict[str, Any]:
    store = job.store
    records = {stage.key: store.record(stage) for stage in job.stages if store.has(stage)}
    own = [records[stage.key] for stage in own_ones if stage.key in records]
    return {
        "method": job.method,
        "seed": job.seed,
        "parent": job.parent,
        "start": Path(job.settings["model"]["name"]).name if job.parent and not job.of(SFT) else None,
        "state": "done" if scored else "failed",
        "varied": job.varied,
        "config": str(job.folder.relative_to(job.out) / "config.yaml"),
        "checkpoint": job.of(Answers)[0].reads.get("model", ""),
        "cost": {
            unit: sum(record["cost"][unit] for record in records.values())
            for unit in ("seconds", "device_seconds", "usd")
        },
        "notes": [note for record in own for note in record["result"].get("notes", [])]
        + [
            f"{key} is swept, and changed no group's advantages in this run."
            for key in unused_weights.without_effect(job)
        ]
        + ([] if scored else [job.status().cause]),
    }


def _wandb(out: Path, jobs: Sequence[Job]) -> list[str]:
    places = [summary(out, jobs), *(job.status().wandb for job in jobs)]
    lines = [f"W&B: {place.rpartition('/runs/')[0]}" for place in places if place.startswith("http")][:1]
    if any(place and not place.startswith("http") for place in places):
        patterns = [f"{part}/wandb/offline-run-*" for part in ("jobs/*", "summary")]
        found = [f"{shlex.quote(str(out))}/{pattern}" for pattern in patterns if any(out.glob(pattern))]
        lines.append(f"W&B is offline. To upload: wandb sync {' '.join(found)}")
    return lines
