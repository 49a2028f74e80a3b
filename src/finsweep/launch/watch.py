"""Follow jobs until they end, showing progress and saying at once when one fails."""

import time
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from finsweep.launch.executor import Executor
from finsweep.launch.job import Job, Status

PLAIN_EVERY = 30.0
"""Seconds between progress lines where there is no terminal to draw bars on."""


def watch(executor: Executor, jobs: Sequence[Job]) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    waiting, bars = {job.name: job for job in jobs}, dict[str, TaskID]()
    start = said = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        while waiting:
            active, now = executor.poll(), time.monotonic()
            for name, job in list(waiting.items()):
                status = job.status()
                if name not in active:
                    del waiting[name]
                    count = f"[{len(jobs) - len(waiting)}/{len(jobs)}, {now - start:.0f} s]"
                    console.print(count, ending(job, status), style=None if status.state == "done" else "red")
                    if name in bars:
                        progress.remove_task(bars.pop(name))
                elif status.state == "running":
                    bars[name] = bars[name] if name in bars else progress.add_task("", total=1.0001)
                    progress.update(
                        bars[name], description=f"{job.title}: {status.stage}", completed=status.progress
                    )
            if not console.is_terminal and now - said > PLAIN_EVERY:
                said = now
                for task in progress.tasks:
                    console.print(f"  {task.description} {task.completed:.0%}")
            time.sleep(0.1 if waiting else 0)


def ending(job: Job, status: Status) -> str:
    if status.state == "done":
        return f"{job.title}: done"
    where = f" in '{status.stage}'" if status.stage else ""
    log = f"\n    Log: {job.log}" if job.log.exists() else ""
    return f"{job.title}: {status.state}{where}. {status.cause}{log}"
