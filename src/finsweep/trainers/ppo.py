"""PPO on the GRPO trainer's rollouts: the two differ only in how a reward becomes advantages."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import trl
from safetensors.torch import load_model, save_model
from torch import Tensor, nn
from trl.models.utils import disable_gradient_checkpointing

from finsweep.models.sharing import watch_states, without_adapter_wrapper
from finsweep.trainers import credit, critic
from finsweep.trainers.grpo import Batch, GRPOTrainer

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
        self._values: list[Tensor] = []
        if self.use_vllm:  # vLLM has no place for the critic's weights
            named = self.vllm_generation._iter_model_params
            self.vllm_generation._iter_model_params = lambda: (x for x in named() if critic.HEAD not in x[0])

    # Rollouts to advantages

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Tensor:
        parts = super()._calculate_rewards(*args, **kwargs)
        self._scores = (parts * self.reward_weights.to(parts.device)).nansum(dim=1)
        return parts

    def _generate_and_score_completions(self, inputs: list[Batch]) -> Batch:
        self._values = []
        batch = super()._generate_and_score_completions(inputs)
        if "old_per_token_logps" not in batch:  # TRL makes that pass only if the batch serves several steps
            self._values = []
            batch["old_per_token_logps"] = self._old_log_probs(batch)
        values = self._values[0]  # with LoRA, the reference's pass comes after
        mask = batch["completion_mask"] * ~batch["ungraded"][:, None]
        log_ratio = batch["old_per_token_logps"] - batch.get(
            "ref_per_token_logps", batch["old_per_token_logps"]
        )
        scores = self._scores.view(-1, len(inputs))[self.accelerator.process_index]

        rewards = credit.token_rewards(scores, log_ratio, mask, self.beta)
        advantages = credit.gae(rewards, values, mask, self.args.gamma, self.args.lam)
        mean, variance = self._moments(advantages, mask)
        self._log_rollouts(log_ratio, credit.discounted(rewards, self.args.gamma), values, mask)
        return batch | {
            "advantages": (advantages - mean) * (variance + 1e-8).rsqrt() * mask,
            "returns": advantages + values,
            "old_values": values,
            "num_items_in_batch": self.accelerator.gather(mask.sum()).sum(),
        }

    def _old_log_probs(self, batch: Batch) -> Tensor:
        ids, mask = (
            torch.cat([batch[f"prompt_{x}"], batch[f"completion_{x}"]], dim=1) for x in ("ids", "mask")
        )
        with (
            torch.no_grad(),
            disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs),
        ):
            return self._get_per_token_logps_and_entropies(
                self.model,
                ids,
                mask,
                batch["completion_ids"].size(1),
                batch_size=self.args.per_device_train_batch_size,
                sampling_mask=batch.get("sampling_mask"),
            )[0]

    def _moments(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of `x` over the tokens of all ranks."""
        count = self.accelerator.gather(mask.sum()).sum().clamp(min=1)
        mean = self.accelerator.gather((x * mask).sum()).sum() / count
        return mean, self.accelerator.gather(((x - mean).square() * mask).sum()).sum() / count

    def _log_rollouts(self, log_ratio: Tensor, outcomes: Tensor, values: Tensor, mask: Tensor) -> None:
        # The same estimate as GRPO logs. The critic is measured against what happened, not against GAE's
        # returns, which contain its own guesses.
        if self.beta:  # otherwise there is no reference
            self._mode_metrics["kl"].append(self._moments((-log_ratio).expm1() + log_ratio, mask)[0].item())
        total, left = (self._moments(x, mask)[1].item() for x in (outcomes, outcomes - values))
        self._mode_metrics["critic/explained_variance"].append(1 - left / total if total > 1e-8 else math.nan)

    # The loss

    def _get_per_token_logps_and_entropies(
        self,
        model: nn.Module,
        input_ids: Tensor,
        attention_mask: Tensor,
        logits_to_keep: int,
        batch_size: int | None = None,
        **more: Any,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """TRL's pass, which for the policy also adds the critic's values to `_values`."""
        values: list[Tensor] = []
        with watch_states(self.model, logits_to_keep, lambda states: values.append(self.critic(states))):
            result = super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, batch_size, **more
            )
        if values:
            self._values.append(torch.cat(values) * attention_mask[:, -logits_to_keep:])
        return result

    def _compute_loss(self, model: nn.Module, inputs: Batch) -> Tensor:
        mask = inputs["completion_mask"] * ~inputs["ungraded"][:, None]
        inputs = inputs | {
            name: inputs[name][:, : mask.size(1)] for name in ("advantages", "returns", "old_values")
        }
        self._values = []
        beta, self.beta = self.beta, 0.0  # the penalty is already in the advantages
        try:
            policy_loss = super()._compute_loss(model, inputs)
        finally:
            self.beta = beta
        if not self._values:  # an empty micro-batch, whose pass was skipped
            return policy_loss
        losses = credit.value_losses(
            self._values.pop(), inputs["old_values"], inputs["returns"], self.args.value_clip
        )
        if self.accelerator.gather(mask.sum()).any():
            self._mode_metrics["critic/loss"].append(self._moments(losses.detach(), mask)[0].item())
        tokens = inputs["num_items_in_batch"].clamp(min=1) / self.accelerator.num_processes
        if self.model.training:
            tokens = tokens * self.current_gradient_accumulation_steps / self.args.steps_per_generation
        return policy_loss + self.args.value_weight * (losses * mask).sum() / tokens

    def _idle(self, inputs: Batch) -> Tensor:
        """The critic learns from a row even where its advantages are 0."""
        return inputs["ungraded"]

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

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Tensor] | None = None) -> None:
        weights = self.model.state_dict() if state_dict is None else state_dict
        super()._save(
            output_dir, {name: x for name, x in weights.items() if critic.HEAD not in name.split(".")}
        )

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save and not self.is_deepspeed_enabled:  # DeepSpeed saves all trained weights
            save_model(self.critic, str(Path(output_dir) / _CRITIC_FILE))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint and not self.is_deepspeed_enabled:
            load_model(self.critic, Path(checkpoint) / _CRITIC_FILE)
