"""Where and on how many devices jobs run. Nothing here enters a stage's key."""

from typing import Any, Literal

from pydantic import Field, model_validator

from finsweep.config.base import Section


class VLLMConfig(Section):
    mode: Literal["auto", "off", "colocate", "server"] = "auto"
    """`auto` is `colocate` where vLLM is installed and there is a GPU. `server` is for rollouts only."""
    host: str = "127.0.0.1"
    """Where your `trl vllm-serve` listens, in server mode."""
    port: int = Field(8000, gt=0, lt=65536)
    """Its port."""
    memory: float = Field(0.3, gt=0, lt=1)
    """The share of each GPU's memory that vLLM takes beside the trainer."""
    tensor_parallel: int | None = Field(None, gt=0)
    """GPUs that one copy of the model is split over, beside the trainer. null is as few as leave room."""
    max_gap: float = Field(0.1, gt=0)
    """Training stops when vLLM's and the trainer's log-probabilities differ by more, per token on average."""


NO_VLLM = VLLMConfig.model_construct(mode="off")


class LaunchConfig(Section):
    ranks: int | None = Field(1, gt=0)
    """Training processes per node, one per GPU. null takes all of a node's GPUs, or 2 where it has none."""
    nodes: int = Field(1, gt=0)
    """Nodes per job. More than one needs Slurm."""
    jobs: int | None = Field(None, gt=0)
    """Jobs side by side on this machine. null is as many as its GPUs allow, or 1 where it has none."""
    deepspeed: dict[str, Any] | None = None
    """A DeepSpeed config."""
    vllm: VLLMConfig = VLLMConfig()
    timeout: int = Field(7200, gt=0)
    """Seconds that a rank waits for the others, while they generate, grade or save, before the job fails."""
    detach: bool = False
    """Return once the jobs are started. The report is still written when they end."""

    @model_validator(mode="after")
    def _engines_fit(self) -> "LaunchConfig":
        if self.vllm.mode == "server" and self.jobs != 1:
            raise ValueError("a vLLM server holds the weights of one job at a time, so set launch.jobs=1")
        if self.ranks and self.vllm.mode != "server" and self.ranks % (self.vllm.tensor_parallel or 1):
            raise ValueError(f"ranks={self.ranks} must be a multiple of vllm.tensor_parallel")
        return self
