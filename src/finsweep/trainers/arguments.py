"""From our settings to TRL's training arguments."""

from dataclasses import fields
from typing import Any

import torch
import trl
from accelerate import PartialState

from finsweep.config.training import ModelConfig, Optimised
from finsweep.errors import UserError
from finsweep.models.loading import uses_bf16
from finsweep.trainers.session import Session

_SCHEDULES = {"constant": "constant_with_warmup", "linear": "linear", "cosine": "cosine"}


def split(rows: int, devices: int, most: int, group: int = 1) -> tuple[int, int]:
    """Rows per pass and passes per step that add up to `rows`, keeping groups whole where they fit."""
    if rows % devices:
        raise UserError(
            f"A step has {rows} rows, which {devices} devices cannot share equally. "
            f"Make sft.batch and algo.batch multiples of {devices}."
        )
    mine = rows // devices
    sizes = [size for size in range(1, min(mine, max(most, 1)) + 1) if mine % size == 0]
    size = max(sizes, key=lambda size: (size % group == 0, size))
    return size, mine // size


def arguments(
    kind: Any, cfg: Optimised, model: ModelConfig, session: Session, *, group: int = 1, most: int, **own: Any
) -> Any:
    """TRL's config of class `kind`, for steps of `cfg.batch` groups in passes of at most `most` rows."""
    launch = _launch_arguments(kind, session)
    on_cpu = launch.get("use_cpu", not torch.cuda.is_available())
    size, passes = split(cfg.batch * group, PartialState(cpu=on_cpu).num_processes, most, group)
    shared = {
        "output_dir": str(session.work / "checkpoints" / "unfinished"),
        "seed": session.seed,
        "per_device_train_batch_size": size,
        "gradient_accumulation_steps": passes,
        "train_sampling_strategy": "sequential",
        "optim": "adamw_torch_fused",
        "learning_rate": cfg.lr,
        "lr_scheduler_type": _SCHEDULES[cfg.schedule],
        "warmup_steps": cfg.warmup,
        "weight_decay": cfg.weight_decay,
        "max_grad_norm": cfg.max_grad_norm,
        "use_cpu": on_cpu,
        "bf16": uses_bf16(model),
        _checkpointing_name(kind): model.activation_checkpointing,
        "pad_to_multiple_of": None,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": False,
        "logging_steps": own.get("num_iterations", 1),
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    return kind(**shared | own | launch)


def _names(kind: Any) -> set[str]:
    return {field.name for field in fields(kind)}


def _launch_arguments(kind: Any, session: Session) -> dict[str, Any]:
    for_rollouts_only = _names(trl.GRPOConfig) - _names(kind)
    return {name: value for name, value in session.trainer_args.items() if name not in for_rollouts_only}


def _checkpointing_name(kind: Any) -> str:
    """transformers 5.23 renamed the setting."""
    return (
        "activation_checkpointing" if "activation_checkpointing" in _names(kind) else "gradient_checkpointing"
    )
