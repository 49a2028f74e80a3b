"""Joining the other ranks of a job, working in step with them, and resuming only what they can load."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from finsweep.config.launch import LaunchConfig
from finsweep.disk import read_versioned, write_json
from finsweep.errors import Stopped, UserError

T = TypeVar("T")
_LAYOUT = "layout.json"


def join(launch: LaunchConfig) -> dict[str, Any]:
    """Start this process's group, and return the training arguments that go with it.

    Whoever starts the group fixes its timeout. NCCL's own ten minutes are less than one rank may spend
    generating or saving a large model while the others wait.
    """
    on_gpu, timeout = torch.cuda.is_available(), timedelta(seconds=launch.timeout)
    arguments: dict[str, Any] = {"ddp_timeout": launch.timeout}
    if not launch.deepspeed:
        PartialState(cpu=not on_gpu, backend="nccl" if on_gpu else "gloo", timeout=timeout)
        return arguments if on_gpu else arguments | {"use_cpu": True, "ddp_backend": "gloo"}
    os.environ["ACCELERATE_USE_DEEPSPEED"] = "true"
    if not on_gpu:
        _skip_cpu_operators()
    PartialState(backend="nccl" if on_gpu else "gloo", timeout=timeout)
    arguments["deepspeed"] = deepcopy(launch.deepspeed)
    if not on_gpu:  # transformers would otherwise take CPU ranks for plain data parallelism.
        arguments |= {"accelerator_config": {"use_configured_state": True}, "use_cpu": False}
    return arguments


def together(work: Callable[[], T]) -> list[T]:
    """Every rank's result of `work`. If it fails on one rank it fails on all, so none is left waiting."""
    if not torch.distributed.is_initialized():
        return [work()]
    try:
        result = work()
    except Exception as error:
        kind = next((kind for kind in (Stopped, UserError) if isinstance(error, kind)), RuntimeError)
        gather_object([(None, kind, str(error))])
        raise
    outcomes = gather_object([(result, None, "")])
    for _, failure, message in outcomes:
        if failure:
            raise failure(message)
    return [result for result, _, _ in outcomes]


def on_main_rank(work: Callable[[], T]) -> T | None:
    """Do `work` once, and give every rank its result."""
    return together(lambda: None if _place()[0] else work())[0]


def own_share(items: Sequence[T]) -> Sequence[T]:
    """This rank's part. In the order of the ranks, the parts make up `items`."""
    rank, ranks = _place()
    return items[len(items) * rank // ranks : len(items) * (rank + 1) // ranks]


def _place() -> tuple[int, int]:
    group = torch.distributed
    return (group.get_rank(), group.get_world_size()) if group.is_initialized() else (0, 1)


def _skip_cpu_operators() -> None:
    """DeepSpeed would compile one that only inference uses, under a lock that a killed job leaves behind."""
    import deepspeed

    deepspeed.ops.__compatible_ops__ = defaultdict(bool)


def record_layout(trainer: Any, checkpoint: Path) -> None:
    write_json(checkpoint / _LAYOUT, {"version": 1, "layout": _layout(trainer)})


def check_layout(trainer: Any, checkpoint: Path) -> None:
    """A ZeRO checkpoint is one shard per rank, so it loads only as it was saved."""
    saved, now = read_versioned(checkpoint / _LAYOUT, 1)["layout"], _layout(trainer)
    if saved != now:
        raise UserError(
            f"Training began with {saved} and cannot continue with {now}. Use the earlier `launch`, "
            f"or delete {checkpoint.parent} to start this stage again."
        )


def _layout(trainer: Any) -> str:
    if not trainer.is_deepspeed_enabled:
        return "no DeepSpeed"
    ranks = trainer.args.world_size
    return f"ZeRO-{trainer.args.deepspeed_plugin.zero_stage} on {ranks} rank{'s' * (ranks > 1)}"
