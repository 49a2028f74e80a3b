"""What is trained and how: the model, its prompts, SFT and the reward."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from finsweep.config.base import Section, Unkeyed

Format = Literal["fin_o1", "dianjin"]
Scale = Literal["tiny", "laptop", "paper"]

# What a setting left at null becomes, by `model.scale`.
SFT_DEFAULTS: dict[Scale, dict[str, Any]] = {
    "tiny": {"steps": 60, "batch": 16},
    "laptop": {"steps": 40, "batch": 4},
    "paper": {"epochs": 3.0, "batch": 16},
}
RL_DEFAULTS: dict[Scale, dict[str, Any]] = {
    "tiny": {"steps": 8, "batch": 4, "max_new_tokens": 64, "dev_every": 4, "dev_problems": 64},
    "laptop": {"steps": 8, "batch": 2, "max_new_tokens": 160, "dev_every": 8, "dev_problems": 24},
    "paper": {"steps": 500, "batch": 16, "max_new_tokens": 4096, "dev_every": 50, "dev_problems": 500},
}
LEARNING_RATES = {
    "tiny": {"sft": 5e-3, "rl": 3e-4},
    "laptop lora": {"sft": 2e-3, "rl": 3e-4},
    "laptop full": {"sft": 1e-4, "rl": 5e-6},
    "paper lora": {"sft": 1e-4, "rl": 2e-5},
    "paper full": {"sft": 5e-6, "rl": 1e-6},
}


SHARE_OF_LIMIT = {"sft": 1.0, "rl": 0.5}
"""Under `limit`, the default steps, and each default score of dev, read at most this share of it."""


class TinyConfig(Section):
    """The shape of the random-weight model that `model.name=tiny` builds."""

    architecture: Literal["llama", "qwen2", "qwen3"] = "llama"
    """The model family."""
    width: int = Field(64, gt=0, multiple_of=16)
    """The hidden size."""
    layers: int = Field(2, gt=0)
    """The number of layers."""


class ModelConfig(Section):
    """The model that training starts from, and which of its weights are trained."""

    name: str = Field("HuggingFaceTB/SmolLM2-135M-Instruct", min_length=1)
    """A hub id, a folder, or `tiny` for random weights with no download."""
    revision: str | None = None
    """A hub branch, tag or commit."""
    scale: Scale = "laptop"
    """Chooses the learning rates, steps and batch sizes that `sft` and `algo` leave at null."""
    window: int | None = Field(None, gt=0)
    """The most tokens of prompt and response together; null is the model's own limit."""
    lora_rank: int = Field(8, ge=0)
    """The rank of LoRA on every linear layer; 0 trains all weights."""
    lora_scale: float = Field(2.0, gt=0)
    """LoRA's alpha divided by its rank."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the arithmetic; trained weights are always fp32. `auto` is bf16 on a GPU that has it."""
    tiny: TinyConfig = TinyConfig()
    """Used only with `name: tiny`."""
    micro_batch: Annotated[int, Unkeyed] = Field(16, gt=0)
    """The most sequences in one pass on one device. Lower it to save memory: the update stays the same."""
    activation_checkpointing: Annotated[bool, Unkeyed] = False
    """Recompute activations in the backward pass, to save memory."""
    checkpoint_seconds: Annotated[float, Unkeyed] = Field(300.0, ge=0)
    """The time between checkpoints; 0 saves as often as possible."""

    def defaults(self, stage: Literal["sft", "rl"]) -> dict[str, Any]:
        """The settings that a training stage of this model gets where it has none of its own."""
        size = "tiny" if self.scale == "tiny" else f"{self.scale} {'lora' if self.lora_rank else 'full'}"
        by_scale = SFT_DEFAULTS if stage == "sft" else RL_DEFAULTS
        return by_scale[self.scale] | {"lr": LEARNING_RATES[size][stage]}


class PromptConfig(Section):
    """How a problem is put to the model, in training and in evaluation alike."""

    format: Format = "fin_o1"
    """`fin_o1` is `## Thinking` then `## Final Response`; `dianjin` is `<think>` then `<answer>`."""
    max_tokens: int | None = Field(None, gt=0)
    """A longer prompt loses the middle of its document; null is whatever the window leaves."""
    instructions: dict[str, str] = Field(default_factory=dict)
    """By source or benchmark name, the line that follows the question, in place of ours."""


class Optimised(Section):
    """What every training stage sets. Null takes the default for `model.scale`."""

    lr: float = Field(gt=0)
    """The peak learning rate of AdamW."""
    batch: int = Field(gt=0)
    """Problems per step, over all devices."""
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    """How the learning rate falls after the warm-up."""
    warmup: float = Field(0.0, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's weight decay."""
    max_grad_norm: float = Field(1.0, gt=0)
    """Gradients are clipped to this norm."""


class SFTConfig(Optimised):
    """Supervised fine-tuning on the response only."""

    skip: Annotated[bool, Unkeyed] = False
    """Start RL from the model itself, as `sft=none` does."""
    steps: int | None = Field(None, gt=0)
    """Optimiser steps."""
    schedule: Literal["constant", "linear", "cosine"] = "linear"
    """How the learning rate falls after the warm-up."""
    warmup: float = Field(0.03, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    epochs: float | None = Field(None, gt=0)
    """Passes over the data, in place of `steps`."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("set sft.steps or sft.epochs, not both")
        return self


class RewardPart(Section):
    """A user's own part of the reward."""

    target: str = Field(alias="_target_")
    """A function `(problem, response) -> float | None`, as `package.module.name`. None is ungraded."""
    weight: float = 1.0
    """Its weight in the sum."""


class RewardConfig(Section):
    """`alpha1*accuracy + alpha2*logic + alpha3*format + alpha4*length*accuracy`, by default as in Fin-o1."""

    alpha1: float = 1.0
    """The weight of a right answer."""
    alpha2: float = 1.0
    """The weight of sound reasoning."""
    alpha3: float = 0.1
    """The weight of following `prompt.format`."""
    alpha4: float = 1.0
    """The extra weight of a right answer on a long context."""
    long_context: int = Field(8192, ge=0)
    """A context is long when it has more tokens than this."""
    extra: dict[str, RewardPart] = Field(default_factory=dict)
    """Further parts, by the name that they are logged under."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if taken := self.extra.keys() & {"accuracy", "logic", "format", "length"}:
            raise ValueError(f"reward.extra.{min(taken)} has the name of a built-in part; choose another")
        weights = [self.alpha1, self.alpha2, self.alpha3, self.alpha4]
        if not any(weights + [part.weight for part in self.extra.values()]):
            raise ValueError("every reward weight is 0, so nothing could be learned")
        return self
