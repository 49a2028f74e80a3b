"""`finsweep status`: where each stage of a sweep stands."""

from collections import Counter
from pathlib import Path

from filelock import FileLock, Timeout

from finsweep.store import Stage
from finsweep.sweep import slurm
from finsweep.sweep.job import Job, Status
from finsweep.sweep.manifest import Manifest


def status(out: Path) -> str:
    manifest = Manifest.load(out)
    jobs = manifest.load_jobs(out)
    on_slurm = any(slurm.slurm_id(job) and job.status().state in ("queued", "running") for job in jobs)
    queue = slurm.queue() if on_slurm else {}
    states = [_current(job, queue) for job in jobs]
    lines = [manifest.command, ""]
    for job, state in zip(jobs, states, strict=True):
        place = queue.get(slurm.slurm_id(job) or "")
        lines.append(
            f"{job.title}: {state.state}" + (f"  [Slurm {slurm.slurm_id(job)}, {place}]" if place else "")
        )
        groups: dict[str, list[str]] = {}
        for stage in job.stages:
            groups.setdefault(_stage_state(job, stage, state), []).append(stage.label)
        lines += [f"  {name}: {', '.join(labels)}" for name, labels in groups.items()]
        if state.state != "done":
            lines += [f"  cause: {state.cause}"] * bool(state.cause) + [
                f"  log: {job.log}"
            ] * job.log.exists()
    lines += ["", ", ".join(f"{count} {name}" for name, count in Counter(s.state for s in states).items())]
    page = out / "report" / "index.html"
    return "\n".join(lines + [f"Report: {page}"] * (page.exists() and bool(manifest.runs)))


def _current(job: Job, queue: dict[str, str]) -> Status:
    """The job's own word, unless nothing is left that could make it come true."""
    state = job.status()
    if state.state not in ("queued", "running") or slurm.slurm_id(job) in queue:
        return state
    if held(job.folder / "lock") or (state.state == "queued" and held(job.out / ".lock")):
        return state
    cause = slurm.death(job) if slurm.slurm_id(job) else "Its process is gone; the same command continues."
    return state.model_copy(
        update={"state": "failed" if state.state == "running" else "stopped", "cause": cause}
    )


def held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _stage_state(job: Job, stage: Stage, state: Status) -> str:
    if job.store.has(stage):
        return "done"
    if owner := job.borrowed.get(stage.key):
        return f"left to {owner}"
    if stage.label == state.stage and state.state != "queued":
        return f"running ({state.progress:.0%})" if state.state == "running" else state.state
    return "queued" if state.state in ("queued", "running") else "not run"
