"""From stored stages to a sweep's results, curves and report. Needs no model and no network."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from finsweep import evaluate, pipeline
from finsweep.disk import read_lines, replacing
from finsweep.store import Stage
from finsweep.sweep.job import Job
from finsweep.sweep.manifest import Manifest
from finsweep.sweep.tuning import inert


def finish(out: Path) -> str:
    """Write the results and the report of the sweep in `out`. Returns what to tell the user."""
    from finsweep.report import report

    with FileLock(out / ".report.lock"):
        manifest = Manifest.load(out)
        jobs = manifest.load_jobs(out)
        scored = [job for job in jobs if is_scored(job)]
        manifest.model_copy(update={"runs": [_run(job, job in scored) for job in jobs]}).save(out)
        if not scored:
            (out / "results.parquet").unlink(missing_ok=True)
            (out / "report" / "index.html").unlink(missing_ok=True)
            return "No job finished, so there is no report."
        _write_tables(out, scored)
        return "\n".join(
            [report([out], None), f"Every answer: {out / 'results.parquet'}", *_wandb(out, jobs)]
        )


def is_scored(job: Job) -> bool:
    return all(map(job.store.has, job.of_kind("verdicts")))


def answers(job: Job) -> Any:
    """The job's rows of `results.parquet`, as an Arrow table."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    files = [job.store.path(stage) / evaluate.VERDICTS for stage in job.of_kind("verdicts")]
    table = pa.concat_tables(pq.ParquetFile(file).read() for file in files)
    table = table.add_column(0, "seed", pa.repeat(pa.scalar(job.seed, pa.int64()), len(table)))
    return table.add_column(0, "method", pa.repeat(job.method, len(table)))


def curve(job: Job, stage: Stage) -> dict[tuple[int, str], float]:
    """A training stage's metrics so far, by step and name. Of a step that was run twice, the later counts."""
    folder = job.store.path(stage) if job.store.has(stage) else job.store.work(stage)
    rows = read_lines(folder / pipeline.METRICS)
    return {(row["step"], name): value for row in rows for name, value in row["metrics"].items()}


def _write_tables(out: Path, jobs: Sequence[Job]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    points = [
        (job.method, job.seed, stage.kind, step, metric, value)
        for job in jobs
        for stage in job.of_kind("sft", "rl")[-1:]
        for (step, metric), value in curve(job, stage).items()
    ]
    text, whole = pa.string(), pa.int64()
    columns = {"method": text, "seed": whole, "stage": text, "step": whole, "metric": text}
    schema = pa.schema(columns | {"value": pa.float64()})
    curves = pa.Table.from_pylist([dict(zip(schema.names, point, strict=True)) for point in points], schema)
    for name, table in (("results", pa.concat_tables(map(answers, jobs))), ("curves", curves)):
        with replacing(out / f"{name}.parquet") as scratch:
            pq.write_table(
                table.replace_schema_metadata({"finsweep.format": "1"}), scratch, compression="zstd"
            )


def _run(job: Job, scored: bool) -> dict[str, Any]:
    store = job.store
    records = {stage.key: store.record(stage) for stage in job.stages if store.has(stage)}
    own = [
        records[s.key]
        for s in job.of_kind(*(("pairs", "rl") if job.parent else ("sft",)))
        if s.key in records
    ]
    return {
        "method": job.method,
        "seed": job.seed,
        "parent": job.parent,
        "state": "done" if scored else "failed",
        "varied": job.varied,
        "config": str(job.folder.relative_to(job.out) / "config.yaml"),
        "checkpoint": job.of_kind("answers")[0].reads.get("model", ""),
        "cost": {
            unit: sum(record["cost"][unit] for record in records.values())
            for unit in ("seconds", "device_seconds", "usd")
        },
        "notes": [note for record in own for note in record["result"].get("notes", [])]
        + [f"{key} is swept, and changed no group's advantages in this run." for key in inert.idle(job)]
        + ([] if scored else [job.status().cause]),
    }


def _wandb(out: Path, jobs: Sequence[Job]) -> list[str]:
    from finsweep.sweep.mirror import summary

    places = [summary(out, jobs), *(job.status().wandb for job in jobs)]
    lines = [f"W&B: {place.rpartition('/runs/')[0]}" for place in places if place.startswith("http")][:1]
    if any(place and not place.startswith("http") for place in places):
        patterns = [f"{part}/wandb/offline-run-*" for part in ("jobs/*", "summary")]
        found = [f"{shlex.quote(str(out))}/{pattern}" for pattern in patterns if any(out.glob(pattern))]
        lines.append(f"W&B is offline. To upload: wandb sync {' '.join(found)}")
    return lines
