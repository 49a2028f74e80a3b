"""What is trained and how: the model, its prompts, SFT, the RL algorithm and its reward."""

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

    def learning_rate(self, stage: Literal["sft", "rl"]) -> float:
        """The default learning rate for this model."""
        weights = "lora" if self.lora_rank else "full"
        return LEARNING_RATES["tiny" if self.scale == "tiny" else f"{self.scale} {weights}"][stage]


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

    lr: float | None = Field(None, gt=0)
    """The peak learning rate of AdamW."""
    steps: int | None = Field(None, gt=0)
    """Optimiser steps."""
    batch: int | None = Field(None, gt=0)
    """Problems per optimiser step, over all devices."""
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    """How the learning rate falls after the warm-up."""
    warmup: float = Field(0.0, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's weight decay."""
    max_grad_norm: float = Field(1.0, gt=0)
    """Gradients are clipped to this norm."""

    def _filled(self, defaults: dict[str, Any]) -> Self:
        return self.model_copy(update={k: v for k, v in defaults.items() if getattr(self, k) is None})


class SFTConfig(Optimised):
    """Supervised fine-tuning on the response only."""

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

    def for_model(self, model: ModelConfig) -> Self:
        """These settings with each null replaced by the model's default."""
        defaults = SFT_DEFAULTS[model.scale] | {"lr": model.learning_rate("sft")}
        if self.steps or self.epochs:
            defaults |= {"steps": None, "epochs": None}
        return self._filled(defaults)


class NoRL(Section):
    """Stop after SFT, or with `none`, before it."""

    name: Literal["sft", "none"] = "sft"
    """The algorithm."""

    def for_model(self, model: ModelConfig) -> Self:
        """There is nothing to fill in."""
        return self


class RL(Optimised):
    """What GRPO, PPO and DPO share."""

    samples: int = Field(8, ge=2)
    """Responses drawn per problem: a group of rollouts, or DPO's tries at finding a wrong answer."""
    temperature: float = Field(1.0, gt=0)
    """The temperature that they are drawn at."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw from the likeliest tokens that hold this much probability."""
    max_new_tokens: int | None = Field(None, gt=0)
    """A response that reaches this length is cut off, and wrong."""
    dev_every: int | None = Field(None, ge=0)
    """Score dev at the start, at the end and every so many steps; 0 never does."""
    dev_problems: int | None = Field(None, gt=0)
    """The most dev problems that are scored."""

    def for_model(self, model: ModelConfig) -> Self:
        """These settings with each null replaced by the model's default."""
        return self._filled(RL_DEFAULTS[model.scale] | {"lr": model.learning_rate("rl")})


class OnPolicy(RL):
    """What GRPO and PPO share."""

    epochs: int = Field(1, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    clip: float = Field(0.2, gt=0)
    """How far the probability ratio may move from 1 before it is clipped."""


class GRPO(OnPolicy):
    """Group relative policy optimisation, by default as in DeepSeekMath (Shao et al., 2024)."""

    name: Literal["grpo"] = "grpo"
    """The algorithm."""
    beta: float = Field(0.04, ge=0)
    """The weight of the KL term to the SFT model."""
    clip_high: float | None = Field(None, gt=0)
    """A separate upper clip; null is `clip`."""
    loss: Literal["grpo", "dr_grpo", "dapo"] = "grpo"
    """Token losses are divided by their response's length, by `max_new_tokens`, or by the batch's tokens."""
    baseline: Literal["mean", "leave_one_out"] = "mean"
    """What a reward is compared with: its group's mean, or the mean of the rest of its group."""
    scale_rewards: Literal["group", "batch", "none"] = "group"
    """Whose standard deviation divides the advantages."""
    ratio: Literal["token", "sequence"] = "token"
    """Whether the probability ratio is taken per token or per response."""
    mask_cut_off: bool = False
    """Leave cut-off responses out of the loss."""

    @model_validator(mode="after")
    def _baseline_matters(self) -> Self:
        if self.baseline == "leave_one_out" and self.scale_rewards != "none":
            raise ValueError("baseline=leave_one_out needs scale_rewards=none, as scaling would undo it")
        return self


class PPO(OnPolicy):
    """Proximal policy optimisation with a learned critic (Schulman et al., 2017)."""

    name: Literal["ppo"] = "ppo"
    """The algorithm."""
    epochs: int = Field(2, gt=0)
    """Optimiser steps taken on each batch of rollouts."""
    beta: float = Field(0.03, ge=0)
    """The weight of the per-token KL penalty to the SFT model."""
    gamma: float = Field(1.0, gt=0, le=1)
    """The discount per token."""
    lam: float = Field(0.95, ge=0, le=1)
    """GAE's lambda."""
    value_clip: float = Field(0.2, gt=0)
    """How far a value may move from its estimate at rollout time before it is clipped."""
    value_weight: float = Field(0.1, gt=0)
    """The weight of the value loss."""
    critic_lr: float = Field(1e-2, gt=0)
    """The learning rate of the critic's head."""


class DPO(RL):
    """Direct preference optimisation (Rafailov et al., 2023)."""

    name: Literal["dpo"] = "dpo"
    """The algorithm."""
    beta: float = Field(0.1, gt=0)
    """How closely the policy is tied to the SFT model."""
    pairs: Literal["auto", "data", "sampled"] = "auto"
    """Reject the data's failed trace, or a wrong answer of the SFT model; `auto` prefers the first."""


Algo = Annotated[GRPO | PPO | DPO | NoRL, Field(discriminator="name")]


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
