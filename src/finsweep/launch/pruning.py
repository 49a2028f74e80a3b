"""Asynchronous successive halving (Li et al., 2020), decided by each trial for itself.

A trial reads its rivals' dev curves from the store, so it stops at the very step that decided, waits for
nobody, and is pruned even while the search's own process is down.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from filelock import Timeout

from finsweep.disk import write_json
from finsweep.launch.job import Job

Scores = tuple[float, ...]
"""One for each objective."""


def checks(steps: int, every: int, warmup: float, reduction: int) -> list[int]:
    """The dev steps at which a trial is compared with the others."""
    found: list[int] = []
    for step in range(every, steps, every):
        if step >= (found[-1] * reduction if found else round(warmup * steps)):
            found.append(step)
    return found


def outranked(own: Scores, start: Scores | None, rivals: Sequence[Scores], reduction: int) -> bool:
    """Whether a trial is outside the best of every `reduction` that came this far.

    A rival is ahead if it is no worse on any objective. A tie at the score that training started from is
    no evidence, since neither has learned anything yet.
    """
    ahead = [rival for rival in rivals if all(a >= b for a, b in zip(rival, own, strict=True))]
    return sum(rival != own or own != start for rival in ahead) >= max(1, (len(rivals) + 1) // reduction)


def dev_curve(job: Job) -> dict[int, Scores]:
    """A trial's objectives so far, by step."""
    assert job.trial
    curve, names = job.curve(job.stages[-1]), job.trial.objectives
    steps = sorted({step for step, _ in curve if all((step, name) in curve for name in names)})
    return {step: tuple(curve[step, name] for name in names) for step in steps}


def review(job: Job, step: int) -> None:
    """Called when a job has logged a step. Stops it if it is a trial that has fallen behind."""
    if job.trial and step in job.trial.checks and step in (own := dev_curve(job)):
        others = [Job.load(path.parent) for path in job.folder.parent.glob(f"{job.trial.rivals}/job.json")]
        curves = [dev_curve(o) for o in others if o.name != job.name and o.status().state != "failed"]
        rivals = [curve[step] for curve in curves if step in curve]
        if outranked(own[step], own.get(0), rivals, job.trial.reduction):
            write_json(job.pruned_file, step)
    if job.trial and job.pruned_file.exists():
        job.stop_file.touch()


def clear_up(job: Job) -> bool:
    """Whether the job was pruned. If so, its checkpoints go."""
    if pruned := job.pruned_file.exists():
        discard_checkpoints(job)
    return pruned


def discard_checkpoints(job: Job) -> None:
    """A pruned trial keeps only its curve, unless another sweep is training the same stage."""
    stage = job.stages[-1]
    with suppress(Timeout), job.store.lock(stage.key).acquire(timeout=0):
        shutil.rmtree(job.store.work(stage) / "checkpoints", ignore_errors=True)
