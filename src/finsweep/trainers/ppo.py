"""PPO on the GRPO trainer's rollouts: the two differ only in how a reward becomes advantages."""

import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import trl
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from trl.distributed import DistributedBackend

from finsweep.config.critic import CriticConfig
from finsweep.disk import read_json, write_json
from finsweep.models.sharing import alongside, without_adapter_wrapper
from finsweep.trainers import credit, critic
from finsweep.trainers.drop_in import Batch, GRPOTrainer

_WEIGHTS, _MEMORY = "critic.safetensors", "critic.json"
_POOLED_PROBLEMS = 16
_CRITIC = CriticConfig()


@dataclass
class PPOConfig(trl.GRPOConfig):
    """`GRPOConfig` plus a critic. `num_iterations` is the epochs per batch, `epsilon` the policy's clip.

    The critic's settings are described in `finsweep.config.critic`.
    """

    beta: float = 0.03
    """The weight of the KL penalty, which is taken from each token's reward."""
    num_iterations: int = 2
    disable_dropout: bool = True
    ddp_find_unused_parameters: bool | None = False
    """The search would take the critic for unused, since values are not among the model's outputs."""
    gamma: float = _CRITIC.gamma
    lam: float = _CRITIC.lam
    critic_lam: float = _CRITIC.critic_lam
    critic_warmup: float = _CRITIC.critic_warmup
    critic_lr: float = _CRITIC.critic_lr
    critic_lr_scale: float = _CRITIC.critic_lr_scale
    value_clip: float = _CRITIC.value_clip
    value_weight: float = _CRITIC.value_weight

    def __post_init__(self) -> None:
        if self.loss_type != "dapo" or self.importance_sampling_level != "token":
            raise ValueError(
                "PPO averages over tokens: keep the default loss_type and importance_sampling_level."
            )
        super().__post_init__()


@dataclass
class _Memory:
    """What PPO keeps from batch to batch."""

    centre: float | None = None
    """The mean of the first rewards. It is taken off all, so a constant in them changes nothing."""
    moments: list[list[float]] = field(default_factory=list)
    """Of recent batches, for the explained variance."""


class PPOTrainer(GRPOTrainer):
    """Takes `GRPOTrainer`'s arguments, with a `PPOConfig`. Saved models hold no critic; checkpoints do."""

    beta: float

    def __init__(
        self, model: Any, reward_funcs: Any = None, args: PPOConfig | None = None, *rest: Any, **more: Any
    ) -> None:
        if args is not None and not isinstance(args, PPOConfig):
            raise TypeError(f"PPOTrainer needs a finsweep.trainers.PPOConfig, not {type(args).__name__}.")
        super().__init__(model, reward_funcs, args or PPOConfig("PPO"), *rest, **more)
        if self.lr_scheduler is not None:
            raise ValueError(
                "A ready-made scheduler has no learning rate for PPO's critic. "
                "Pass optimizers=(optimizer, None), and set lr_scheduler_type in the PPOConfig."
            )
        self.critic = critic.Critic(self.model, DistributedBackend(self.accelerator))
        without_adapter_wrapper(self.model).add_module(critic.NAME, self.critic)
        self._memory = _Memory()
        self._values: Tensor | None = None
        self._wants_values = False

    # Rollouts to advantages

    def rollout_batch(self, inputs: list[Batch]) -> Batch:
        # TRL's first pass is the policy's, if the batch serves several steps. Otherwise it makes none.
        serves = self.args.steps_per_generation * self.num_iterations
        self._wants_values = self.args.gradient_accumulation_steps % serves != 0
        batch = super().rollout_batch(inputs)
        if "old_per_token_logps" not in batch:
            self._wants_values = True
            batch["old_per_token_logps"] = self.old_log_probs(batch)
        values, old, graded = self._take_values(), batch["old_per_token_logps"], ~batch["ungraded"]
        mask, scores = batch["completion_mask"] * graded[:, None], batch["reward"].nan_to_num()
        if self._memory.centre is None and self.accelerator.gather(graded).any():
            self._memory.centre = self.mean(scores, graded).item()
        log_ratio = old - batch.get("ref_per_token_logps", old)
        rewards = credit.token_rewards(scores - (self._memory.centre or 0), log_ratio, mask, self.beta)
        advantages, errors = (
            credit.gae(rewards, values, mask, self.args.gamma, lam)
            for lam in (self.args.lam, self.args.critic_lam)
        )
        if self.beta:  # The same estimate as GRPO logs.
            self.record_mean("kl", (-log_ratio).expm1() + log_ratio, mask)
        self._record_explained_variance(credit.discounted(rewards, self.args.gamma), values, mask)
        white = (advantages - self.mean(advantages, mask)) * (self._variance(advantages, mask) + 1e-8).rsqrt()
        return batch | {
            "advantages": white * mask,
            "returns": errors + values,
            "old_values": values,
            "num_items_in_batch": self.accelerator.gather(mask.sum()).sum(),
        }

    def _record_explained_variance(self, outcomes: Tensor, values: Tensor, mask: Tensor) -> None:
        """Against what happened, not against GAE's returns, which hold the critic's own guesses.

        Much of the variance lies between problems, so small batches are pooled with those before them.
        """
        errors, recent = outcomes - values, self._memory.moments
        powers = torch.stack([torch.ones_like(errors), outcomes, outcomes**2, errors, errors**2])
        recent.append(self.accelerator.reduce((powers * mask).sum(dim=(1, 2)), "sum").tolist())
        del recent[: -math.ceil(_POOLED_PROBLEMS * self.num_generations / self.args.generation_batch_size)]
        count, *sums = map(sum, zip(*recent, strict=True))
        mean, square, mean_error, square_error = (x / max(count, 1) for x in sums)
        total, left = square - mean**2, square_error - mean_error**2
        self.record("critic/explained_variance", 1 - left / total if total > 1e-6 else math.nan)

    def _variance(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.mean((x - self.mean(x, mask)).square(), mask)

    def generate(self, *args: Any) -> tuple:
        with critic.detached(self.model) if self.use_vllm else nullcontext():  # vLLM has no place for it.
            return super().generate(*args)

    # The loss

    def score_tokens(self, model: nn.Module, ids: Tensor, mask: Tensor, width: int, **options: Any) -> tuple:
        """Where values are wanted, the critic reads the same packed tokens within the policy's pass."""
        if not self._wants_values:
            return super().score_tokens(model, ids, mask, width, **options)
        self._wants_values = False
        with alongside(self.model, self.critic, width) as values:
            result = super().score_tokens(model, ids, mask, width, **options)
        self._values = torch.cat(values) * mask[:, -width:]
        return result

    def _take_values(self) -> Tensor:
        values, self._values = self._values, None
        assert values is not None
        return values

    def policy_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        mask = batch["completion_mask"]
        batch = batch | {
            name: batch[name][:, : mask.size(1)] for name in ("advantages", "returns", "old_values")
        }
        self._wants_values, beta, self.beta = (
            True,
            self.beta,
            0.0,
        )  # The penalty is in the advantages already.
        try:
            policy_loss = super().policy_loss(model, batch) * (not self._warming_up)
        finally:
            self.beta = beta
        losses = credit.value_losses(
            self._take_values(), batch["old_values"], batch["returns"], self.args.value_clip
        )
        if self.accelerator.gather(mask.sum()).any():
            self.record_mean("critic/loss", losses, mask)
        tokens = batch["num_items_in_batch"].clamp(min=1) / self.accelerator.num_processes
        if self.model.training:
            tokens = tokens * self.current_gradient_accumulation_steps / self.args.steps_per_generation
        return policy_loss + self.args.value_weight * (losses * mask).sum() / tokens

    def idle_rows(self, batch: Batch) -> Tensor:
        """The critic learns from a row even where its advantages are 0."""
        return batch["ungraded"]

    @property
    def _warming_up(self) -> bool:
        """Whether only the critic is trained. That lasts for whole batches, and never for all of them."""
        batches = self.state.max_steps // self.num_iterations
        return self.state.global_step // self.num_iterations < min(
            round(self.args.critic_warmup * batches), batches - 1
        )

    def training_step(self, *args: Any) -> Tensor:
        for group in self.optimizer.param_groups if self._warming_up else ():
            if (
                "of_critic" not in group
            ):  # Weight decay would still move the policy. The schedule resets this.
                group["lr"] = 0.0
        return super().training_step(*args)

    # The critic is optimiser state: with learning rates of its own, in checkpoints but not in saved models.

    def train(self, *args: Any, **kwargs: Any) -> Any:
        policy = without_adapter_wrapper(self.model)
        policy.add_module(critic.NAME, self.critic)
        result = super().train(*args, **kwargs)
        if not self.is_deepspeed_enabled:  # its engine still holds the critic
            delattr(policy, critic.NAME)
        return result

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        with critic.detached(self.model):
            optimizer = super().create_optimizer(*args, **kwargs)
        if not any("of_critic" in group for group in optimizer.param_groups):
            layers_lr = self.args.critic_lr_scale * optimizer.defaults["lr"]
            for part, lr in ((self.critic.backbone, layers_lr), (self.critic.head, self.args.critic_lr)):
                if trained := [weight for weight in part.parameters() if weight.requires_grad]:
                    optimizer.add_param_group(
                        {"params": trained, "lr": lr, "weight_decay": 0.0, "of_critic": True}
                    )
        return optimizer

    def published_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: x for name, x in weights.items() if not critic.owns(name)}

    def save_more(self, checkpoint: Path) -> None:
        write_json(checkpoint / _MEMORY, asdict(self._memory))
        if not self.is_deepspeed_enabled:  # DeepSpeed saves all trained weights
            save_file(dict(self.critic.trained()), checkpoint / _WEIGHTS)

    def load_more(self, checkpoint: Path) -> None:
        self._memory = _Memory(**read_json(checkpoint / _MEMORY))
        if not self.is_deepspeed_enabled:
            self.critic.load_state_dict(load_file(checkpoint / _WEIGHTS), strict=False)
