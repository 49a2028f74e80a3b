"""What of a job, and of a finished sweep, goes to W&B."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from finsweep import pipeline
from finsweep.config.root import WandbConfig
from finsweep.disk import LineReader, read_json, write_json
from finsweep.errors import UserError
from finsweep.store import Stage, digest
from finsweep.sweep import collect
from finsweep.sweep.job import Job
from finsweep.sweep.manifest import Manifest
from finsweep.tracking import Ending, Identity, Run, Tracker, agent_variables

_OUTAGE = ".wandb-down"
_SLOWEST_UPLOAD = 10e6
"""Bytes a second, below which an upload of weights is given up."""
_COLUMNS = ["item", "sample", "correct", "cut_off", "well_formed", "language", "response_tokens"]
_TEXT = ["question", "response", "gold", "extracted", "reason"]


class Mirror:
    """A job's run. It follows the job's records from its start until `finish`."""

    def __init__(self, job: Job) -> None:
        self._job, cfg = job, job.config
        ours = job.agent if "WANDB_RUN_ID" in job.agent else {}
        columns = {"method": job.method, "algo": job.method.split()[0], "seed": job.seed} | job.varied
        identity = Identity(
            id=ours.get("WANDB_RUN_ID") or digest([str(job.folder), job.work])[:16],
            name=job.title,
            group=job.agent.get("WANDB_SWEEP_ID", job.out.name),
            job_type="trial" if job.trial else job.method.split()[0],
            config=columns | {"settings": cfg.resolved()},
            agent=ours,
        )
        # Each run of an agent has a base and an SFT job. Only those that make something are worth a run.
        wandb = WandbConfig(mode="disabled") if job.agent and not ours and not job.pending() else cfg.wandb
        self._tracker = Tracker(wandb, job.folder, identity, partial(_log_job, job), job.out / _OUTAGE)

    def finish(self, state: str) -> str:
        """Returns the run's address, or its offline folder."""
        size = sum(path.stat().st_size for _, folder in _weights(self._job) for path in folder.iterdir())
        return self._tracker.finish(state, size / _SLOWEST_UPLOAD)


def join_agent(jobs: Sequence[Job]) -> None:
    """Under `wandb agent`, give its run to the arm's job. That is the last: base and SFT come before it."""
    if variables := agent_variables(os.environ):
        for job in jobs:
            job.agent = variables if job is jobs[-1] else {"WANDB_SWEEP_ID": variables["WANDB_SWEEP_ID"]}


def check_agent(arms: int, searching: bool) -> None:
    if agent_variables(os.environ) and (arms > 1 or searching):
        raise UserError(
            "Under `wandb agent` a command is one run, and this one is a sweep of its own. "
            "List the values, seeds included, under `parameters` in the W&B sweep file."
        )


def _log_job(job: Job, run: Run, ending: Ending) -> None:
    for stage in job.of_kind("sft", "rl")[-1:]:
        reader, last, ended = LineReader(), dict[str, float](), False
        while not ended:
            ended = ending.wait(0.5)
            folder = job.store.path(stage) if job.store.has(stage) else job.store.work(stage)
            for row in reader.read(folder / pipeline.METRICS):
                run.log(row["step"], row["metrics"])
                last |= row["metrics"]
        run.summarise(last)
    ending.wait()
    if ending.state == "done" and job.of_kind("verdicts"):
        _log_scores(job, run)
    for stage in filter(job.store.has, (*job.data, *job.of_kind("sft", "pairs", "rl"))):
        kind = "model" if stage.kind in ("sft", "rl") else "dataset"
        about = {"key": stage.key, "inputs": stage.inputs}
        run.link(_name(stage), kind, about, made=stage.kind != "data" and stage.key not in job.borrowed)
    for stage, folder in _weights(job):
        run.upload(f"{_name(stage)}-weights", folder)


def _name(stage: Stage) -> str:
    return stage.key.replace("/", "-")


def _weights(job: Job) -> list[tuple[Stage, Path]]:
    """The models to upload, with their folders."""
    made = [stage for stage in job.of_kind("sft", "rl") if stage.key not in job.borrowed]
    wanted = made if job.config.wandb.weights else []
    return [(stage, job.store.path(stage) / "model") for stage in wanted if job.store.has(stage)]


def _log_scores(job: Job, run: Run) -> None:
    from finsweep.report import scores
    from finsweep.report.study import AVERAGE

    answers = collect.answers(job).to_pandas()
    shown = answers[_COLUMNS]
    if job.config.wandb.text:
        shown = shown.join(answers.loc[~answers["private"], _TEXT])
    run.show({f"items/{name}": rows for name, rows in shown.groupby(answers["benchmark"])})
    rows = scores(answers).to_dict("records")
    for row in rows:
        own = [] if row["benchmark"] == AVERAGE else [f"test/{row['benchmark']}"]
        for prefix in own + ["test"] * (not own or len(rows) == 1):
            run.summarise({f"{prefix}/{name}": row[name] for name in ("accuracy", "low", "high")})


def summary(out: Path, jobs: Sequence[Job]) -> str:
    """Log the report's tables and figures as a run, unless it has them. Returns where that run is."""
    cfg, folder, manifest = jobs[0].config.wandb, out / "summary", Manifest.load(out)
    if jobs[0].agent:
        return ""
    tables = [
        (out / "report" / name).read_text(encoding="utf-8") for name in ("table.csv", "differences.csv")
    ]
    content = digest([tables, manifest.sections, cfg.model_dump()])
    logged = read_json(folder / "logged.json") if (folder / "logged.json").exists() else {}
    if logged.get("content") != content:
        about = {"method": "summary", "command": manifest.command}
        identity = Identity(digest(str(out))[:16], f"summary of {out.name}", out.name, "summary", about)
        location = Tracker(cfg, folder, identity, partial(_log_summary, out), out / _OUTAGE).finish("done")
        if not location:
            return ""
        write_json(folder / "logged.json", logged := {"content": content, "location": location})
    return logged["location"]


def _log_summary(out: Path, run: Run, _: Ending) -> None:
    import pandas as pd

    files = {"scores": "table.csv", "differences": "differences.csv"}
    tables = {name: pd.read_csv(out / "report" / file) for name, file in files.items()}
    figures = sorted(out.glob("report/figures/*.svg"))
    for section in Manifest.load(out).sections:
        figures += [out / section["figure"]] if section.get("figure") else []
        tables |= {section["title"].lower(): pd.DataFrame(section["table"])} if section.get("table") else {}
    run.show(tables, figures)


def dashboard(out: Path | None, **where: Any) -> str:
    """Create the W&B workspace; given a sweep's folder, for its project, benchmarks and varied settings."""
    from finsweep.config.checking import validate
    from finsweep.tracking.dashboard import create

    jobs = Manifest.load(out).load_jobs(out) if out else []
    settings = jobs[0].config.wandb.model_dump() if jobs else {}
    cfg = validate(WandbConfig, settings | {name: value for name, value in where.items() if value})
    benchmarks = {stage.inputs["benchmark"] for job in jobs for stage in job.of_kind("verdicts")}
    varied = {key for job in jobs for key in job.varied}
    return f"Dashboard: {create(cfg, sorted(benchmarks), sorted(varied))}"
