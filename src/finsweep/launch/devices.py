"""What this machine has, found without importing torch."""

import os
import shutil
import subprocess
from functools import cache

from finsweep.config.launch import LaunchConfig
from finsweep.errors import UserError

CPU_RANKS = 2


def gpus() -> list[str]:
    """The ids of the GPUs that this process may use."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (
        _installed_gpus() if visible is None else [gpu for gpu in visible.split(",") if gpu not in ("", "-1")]
    )


@cache
def _installed_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = subprocess.run(["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"], capture_output=True)
    return query.stdout.decode().split() if query.returncode == 0 else []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ranks_per_node(launch: LaunchConfig) -> int:
    return launch.ranks or len(gpus()) or CPU_RANKS


def slots(launch: LaunchConfig) -> list[list[str]]:
    """The GPUs of each job that may run side by side; empty lists on a machine without any."""
    ids, each = gpus(), ranks_per_node(launch)
    if not ids:
        return [[] for _ in range(launch.jobs or 1)]
    jobs = launch.jobs or max(1, len(ids) // each)
    if jobs * each > len(ids):
        raise UserError(
            f"launch.jobs={jobs} with launch.ranks={each} needs {jobs * each} GPUs, not {len(ids)}."
        )
    return [ids[start : start + each] for start in range(0, jobs * each, each)]
