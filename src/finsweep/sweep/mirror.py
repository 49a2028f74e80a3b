"""What of a job goes to W&B."""

from finsweep import tracking
from finsweep.store import Stage, digest
from finsweep.sweep import collect
from finsweep.sweep.job import Job


class Mirror:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._run = tracking.Run(
            job.config.wandb,
            job.folder,
            id=digest([str(job.folder), job.work])[:16],
            name=job.title,
            group=job.out.name,
            job_type=job.method.split()[0][:64],
            config=job.config.resolved() | {"method": job.method, "varied": job.varied},
        )

    def metrics(self, stage: Stage, step: int, metrics: dict[str, float]) -> None:
        if stage.kind in ("sft", "rl"):
            self._run.log(step, metrics)

    def results(self) -> None:
        answers = collect.answers(self._job).to_pandas()
        accuracy = answers.groupby("benchmark")["correct"].mean()
        self._run.summarise({f"test/{name}/accuracy": value for name, value in accuracy.items()})

    def finish(self, *, ok: bool) -> str:
        self._run.finish(ok=ok)
        return self._run.location
