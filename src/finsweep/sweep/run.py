"""Run a sweep from its request to its report."""

import math
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from finsweep.disk import replacing, write_json
from finsweep.errors import Stopped, UserError
from finsweep.store import Store, digest
from finsweep.sweep import collect, hub, mirror, ranks, slurm, snapshot
from finsweep.sweep.job import Job
from finsweep.sweep.local import LocalExecutor
from finsweep.sweep.manifest import Manifest
from finsweep.sweep.plan import Plan, plan
from finsweep.sweep.prepare import Preparer
from finsweep.sweep.request import Request
from finsweep.sweep.watch import Executor, watch


def run(request: Request, *, train: bool = True) -> int:
    """Returns the exit status: 0 if every job is done."""
    request = with_fitting_ranks(request) if train else request
    launch, out = request.config.launch, request.out
    executor = make_executor(request, train=train)
    with claim(out):
        planned = make_plan(request, train=train)
        to_run = ready(planned, executor)
        record(request, planned)
        print(f"{len(planned.jobs)} jobs, {len(to_run)} to run, in {out}", flush=True)
        if not (launch.detach and to_run):
            return execute(executor, to_run, out)
        if isinstance(executor, slurm.SlurmExecutor):
            submit(executor, to_run)
    if isinstance(executor, LocalExecutor):
        _detach(to_run[0])
    print(f"Started. The report is written when the jobs end. To follow them: finsweep status {out}")
    return 0


def with_fitting_ranks(request: Request) -> Request:
    """Where the profile leaves the number of ranks open, take only as many as can share every batch."""
    launch = request.config.launch
    if launch.ranks or launch.nodes > 1:
        return request
    most = _executor(request).ranks
    common = math.gcd(*(rows for arm in request.arms for rows in ranks.batches(arm.config).values()))
    if (count := max(n for n in range(1, most + 1) if common % n == 0)) == most:
        return request
    print(
        f"Notice: each job trains on {count} of {most} devices, since more cannot share its batches equally."
    )
    fitted = {"launch": launch.model_copy(update={"ranks": count})}
    return replace(
        request, arms=[replace(a, config=a.config.model_copy(update=fitted)) for a in request.arms]
    )


def _executor(request: Request) -> Executor:
    cfg = request.config
    if request.slurm is None:
        return LocalExecutor(cfg.launch)
    return slurm.SlurmExecutor(request.slurm, cfg.launch, dry_run=cfg.dry_run)


def make_executor(request: Request, *, train: bool = True) -> Executor:
    """The executor that the request asks for, once it is known that it can run the arms."""
    launch, dry_run, executor = request.config.launch, request.config.dry_run, _executor(request)
    large = any(arm.config.model.scale == "paper" for arm in request.arms)
    if large and isinstance(executor, slurm.SlurmExecutor) and not executor.has_gpus:
        raise UserError("This model needs GPUs, and the partition has none. Set hydra.launcher.partition.")
    mirror.check_agent(len(request.arms), bool(request.study.search))
    if not dry_run:
        ranks.check_installed(launch)
    for arm in request.arms if train else ():
        ranks.check_batches(arm.config, executor.ranks)
    return executor


def claim(out: Path) -> FileLock:
    """The lock that one process at a time holds on a sweep's folder."""
    if out.exists() and not out.is_dir():
        raise UserError(f"out={out} is a file, not a folder.")
    lock = FileLock(out / ".lock")
    try:
        with lock.acquire(timeout=0.1):
            pass
    except Timeout:
        print(f"Another process is running the sweep in {out}. Waiting for it to end.", flush=True)
    return lock


def make_plan(request: Request, *, train: bool = True, build_corpora: bool = True) -> Plan:
    preparer = Preparer(Store(request.config.store), snapshot.provenance())
    preparer.corpora.may_call = build_corpora
    planned = plan(request.arms, request.out, preparer, train=train)
    planned.check_baseline(request.study.baseline)
    for name, why in planned.missing.items():
        print(f"Not scored on {name}: {why}")
    for note in planned.notes:
        print(f"Notice: {note}")
    mirror.join_agent(planned.jobs)
    return planned


def ready(planned: Plan, executor: Executor) -> list[Job]:
    """Put on disk all that the jobs need to run offline and as submitted. Returns the unfinished ones."""
    to_run = [job for job in planned.jobs if not job.finished()]
    if isinstance(executor, slurm.SlurmExecutor):
        executor.check_queue(planned.jobs)
    if to_run:
        code = snapshot.freeze((job.config for job in to_run), to_run[0].config.store)
        for job in to_run:
            job.code, job.provenance = code, snapshot.provenance()
    for run, job in zip(planned.runs, planned.jobs, strict=True):
        if any(stage.reads.get("model") == str(run.base.folder) for stage in job.pending()):
            hub.fetch_weights(run.base)
    for job in planned.jobs:
        if not (isinstance(executor, slurm.SlurmExecutor) and executor.holds(job)):
            job.save()
            with replacing(job.folder / "config.yaml") as scratch:
                scratch.write_text(job.config.as_yaml(), encoding="utf-8")
    return to_run


def fetch(request: Request) -> str:
    """Download all that the sweep reads, and run nothing."""
    planned = make_plan(request, build_corpora=False)
    for run in planned.runs:
        hub.fetch_weights(run.base)
    names = [
        *(run.arm.config.model.name for run in planned.runs),
        *(p.stage.label for p in planned.prepared()),
    ]
    return f"Ready for offline use: {', '.join(dict.fromkeys(names))}."


def record(request: Request, planned: Plan, **changes: Any) -> None:
    """Write the sweep's manifest, and tell the store, whose clean-up keeps what a sweep needs."""
    study = request.study
    notes = [note for part in planned.prepared() for note in part.report.get("notes", [])]
    Manifest(
        name=request.out.name,
        command=request.command,
        baseline=study.baseline,
        family=study.family,
        published=study.published,
        missing=planned.missing,
        notes=list(dict.fromkeys(planned.notes + notes)),
        jobs=[job.name for job in planned.jobs],
    ).model_copy(update=changes).save(request.out)
    write_json(request.config.store / "sweeps" / f"{digest(str(request.out))}.json", str(request.out))


def submit(executor: Executor, jobs: Sequence[Job]) -> None:
    for job in jobs:
        executor.submit(job)
    if jobs and isinstance(executor, slurm.SlurmExecutor):
        executor.submit_report(jobs[0])


def execute(executor: Executor, jobs: Sequence[Job], out: Path) -> int:
    try:
        submit(executor, jobs)
        watch(executor, jobs)
    except KeyboardInterrupt:
        executor.close()
        raise Stopped("Interrupted. The same command continues where this one stopped.") from None
    if isinstance(executor, slurm.SlurmExecutor):
        executor.cancel_report()
    print(collect.finish(out))
    unfinished = [job.title for job in jobs if job.status().state != "done"]
    if unfinished:
        print(
            f"Not finished: {', '.join(unfinished)}. For the causes: finsweep status {out}", file=sys.stderr
        )
    return 1 if unfinished else 0


def _detach(job: Job) -> None:
    with (job.out / "log.txt").open("ab") as log:
        subprocess.Popen(
            [sys.executable, "-m", "finsweep.sweep", "sweep", str(job.out)],
            env=os.environ | {"PYTHONPATH": ranks.environment(job, 1)["PYTHONPATH"]},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def resume(out: Path) -> int:
    """Run, on this machine, the unfinished jobs that are recorded in `out`."""
    with claim(out):
        jobs = Manifest.load(out).load_jobs(out)
        return execute(LocalExecutor(jobs[0].config.launch), [job for job in jobs if not job.finished()], out)
