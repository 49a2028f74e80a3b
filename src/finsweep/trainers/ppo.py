"""PPO on the GRPO trainer's rollouts: the two differ only in how a reward becomes advantages."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import trl
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from finsweep.models.sharing import watch_states, without_adapter_wrapper
from finsweep.trainers import credit, critic
from finsweep.trainers.drop_in import Batch, GRPOTrainer

_CRITIC_FILE = "critic.safetensors"


@dataclass
class PPOConfig(trl.GRPOConfig):
    """`GRPOConfig` plus a critic. `num_iterations` is the epochs per batch, `epsilon` the policy's clip."""

    beta: float = 0.03
    """The weight of the KL penalty, which is taken from each token's reward."""
    num_iterations: int = 2
    disable_dropout: bool = True
    ddp_find_unused_parameters: bool | None = False
    """The search would take the critic for unused, since values are not among the model's outputs."""
    gamma: float = 1.0
    lam: float = 0.95
    value_clip: float = 0.2
    value_weight: float = 0.1
    critic_lr: float = 1e-2

    def __post_init__(self) -> None:
        if self.loss_type != "dapo" or self.importance_sampling_level != "token":
            raise ValueError(
                "PPO averages over tokens: keep the default loss_type and importance_sampling_level."
            )
        super().__post_init__()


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
        self.critic = critic.attach_head(without_adapter_wrapper(self.model))

    def rollout_batch(self, inputs: list[Batch]) -> Batch:
        self._values: list[Tensor] = []
        batch = super().rollout_batch(inputs)
        if "old_per_token_logps" not in batch:  # TRL makes that pass only if the batch serves several steps
            self._values = []
            batch["old_per_token_logps"] = self.old_log_probs(batch)
        old, mask = batch["old_per_token_logps"], batch["completion_mask"] * ~batch["ungraded"][:, None]
        values = self._values[0]  # with LoRA, the reference's pass comes after
        log_ratio = old - batch.get("ref_per_token_logps", old)
        rewards = credit.token_rewards(batch["reward"].nan_to_num(), log_ratio, mask, self.beta)
        advantages = credit.gae(rewards, values, mask, self.args.gamma, self.args.lam)
        if self.beta:  # The same estimate as GRPO logs.
            self.record_mean("kl", (-log_ratio).expm1() + log_ratio, mask)
        # The critic is measured against what happened, not against GAE's returns, which hold its own guesses.
        outcomes = credit.discounted(rewards, self.args.gamma)
        total, left = (self._variance(x, mask).item() for x in (outcomes, outcomes - values))
        self.record("critic/explained_variance", 1 - left / total if total > 1e-8 else math.nan)
        white = (advantages - self.mean(advantages, mask)) * (self._variance(advantages, mask) + 1e-8).rsqrt()
        return batch | {
            "advantages": white * mask,
            "returns": advantages + values,
            "old_values": values,
            "num_items_in_batch": self.accelerator.gather(mask.sum()).sum(),
        }

    def _variance(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.mean((x - self.mean(x, mask)).square(), mask)

    def score_tokens(self, model: nn.Module, ids: Tensor, mask: Tensor, width: int, **options: Any) -> tuple:
        """A pass of the policy also adds the critic's values to `_values`."""
        values: list[Tensor] = []
        with watch_states(self.model, width, lambda states: values.append(self.critic(states))):
            result = super().score_tokens(model, ids, mask, width, **options)
        if values:
            self._values.append(torch.cat(values) * mask[:, -width:])
        return result

    def policy_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        mask = batch["completion_mask"]
        batch = batch | {
            name: batch[name][:, : mask.size(1)] for name in ("advantages", "returns", "old_values")
        }
        beta, self.beta = self.beta, 0.0  # the penalty is already in the advantages
        try:
            policy_loss = super().policy_loss(model, batch)
        finally:
            self.beta = beta
        values = self._values.pop()
        losses = credit.value_losses(values, batch["old_values"], batch["returns"], self.args.value_clip)
        if self.accelerator.gather(mask.sum()).any():
            self.record_mean("critic/loss", losses, mask)
        tokens = batch["num_items_in_batch"].clamp(min=1) / self.accelerator.num_processes
        if self.model.training:
            tokens = tokens * self.current_gradient_accumulation_steps / self.args.steps_per_generation
        return policy_loss + self.args.value_weight * (losses * mask).sum() / tokens

    def idle_rows(self, batch: Batch) -> Tensor:
        """The critic learns from a row even where its advantages are 0."""
        return batch["ungraded"]

    def generate(self, *args: Any) -> tuple:
        with (
            critic.detached(self.model) if self.use_vllm else nullcontext()
        ):  # vLLM has no place for its weights
            return super().generate(*args)

    # The critic is optimiser state: with a learning rate of its own, in checkpoints but not in saved models.

    def train(self, *args: Any, **kwargs: Any) -> Any:
        policy = without_adapter_wrapper(self.model)
        policy.add_module(critic.HEAD, self.critic)
        result = super().train(*args, **kwargs)
        if not self.is_deepspeed_enabled:  # its engine still holds the critic
            delattr(policy, critic.HEAD)
        return result

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is None:
            self.critic.requires_grad_(False)
            super().create_optimizer(*args, **kwargs)
            self.critic.requires_grad_(True)
        if not any(
            weight is self.critic.weight
            for group in self.optimizer.param_groups
            for weight in group["params"]
        ):
            own = {"params": list(self.critic.parameters()), "lr": self.args.critic_lr, "weight_decay": 0.0}
            self.optimizer.add_param_group(own)
        return self.optimizer

    def published_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: x for name, x in weights.items() if critic.HEAD not in name.split(".")}

    def save_more(self, checkpoint: Path) -> None:
        if not self.is_deepspeed_enabled:  # DeepSpeed saves all trained weights
            save_model(self.critic, str(checkpoint / _CRITIC_FILE))

    def load_more(self, checkpoint: Path) -> None:
        if not self.is_deepspeed_enabled:
            load_model(self.critic, checkpoint / _CRITIC_FILE)
