"""What a training stage is given by whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finsweep.config.launch import NO_VLLM, VLLMConfig


@dataclass(frozen=True)
class Session:
    work: Path
    """Survives interruption. Gains `checkpoints/` while training, and `model/` at the end."""
    seed: int = 0
    log: Callable[[int, dict[str, float]], None] = lambda step, metrics: None
    """Called on the main rank. Steps after the last checkpoint are logged again on resuming."""
    should_stop: Callable[[], bool] = lambda: False
    """Once it is true on any rank, training saves a checkpoint and raises `Stopped`."""
    trainer_args: dict[str, Any] = field(default_factory=dict)
    """Further training arguments, such as `deepspeed`. Those that a trainer has no use for are left out."""
    vllm: VLLMConfig = NO_VLLM
    """Whether and how vLLM generates the rollouts."""
