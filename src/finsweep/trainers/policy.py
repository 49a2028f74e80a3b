"""The trainer of on-policy algorithms: TRL's rollouts, with an advantage and an objective as functions."""

from collections.abc import Callable
from typing import Any

import torch
import trl
from torch import Tensor, nn

from finsweep.trainers.drop_in import VLLM_GAP, Batch, GRPOTrainer
from finsweep.trainers.records import Rollouts, Tokens
from finsweep.trainers.scoring import Scorer


class PolicyTrainer(GRPOTrainer):
    """A "prompt" of its dataset is the number of one of the scorer's problems."""

    config_class = trl.GRPOConfig

    def __init__(
        self,
        model: Any,
        reward_funcs: None = None,
        args: Any = None,
        *,
        scorer: Scorer,
        objective: Callable[[Tokens], Tensor],
        advantage: Callable[[Rollouts], Tensor] | None = None,
        **for_trl: Any,
    ) -> None:
        """Without `advantage`, a subclass works the advantages out."""
        self.scorer, self.advantage, self.objective = scorer, advantage, objective
        super().__init__(model, scorer.totals, args, **for_trl)

    def tokenize(self, prompts: list[str]) -> tuple:
        return [self.scorer.rows[int(number)][1].ids for number in prompts], None

    def rollout_batch(self, inputs: list[Batch]) -> Batch:
        batch = super().rollout_batch(inputs)
        if self.advantage:
            rewards = self.accelerator.gather(batch["reward"]).view(-1, self.num_generations)
            batch["advantages"] = self.own_rows(self.advantage(Rollouts(rewards)).nan_to_num().flatten())
        return batch

    def policy_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        new, entropy, router_loss = self.log_probs(
            model, batch, compute_entropy=True, compute_aux_loss=self.aux_loss_enabled
        )
        mask, old = batch["completion_mask"], batch.get("old_per_token_logps", new.detach())
        advantage = batch["advantages"].view(len(new), -1).expand_as(new)
        used = mask.any(dim=1)
        tokens = Tokens(new[used], old[used], advantage[used], mask[used])
        losses = self.objective(tokens)
        (pull,) = torch.autograd.grad(tokens.total(losses).sum(), tokens.new, retain_graph=True)
        self.record_mean("clip_ratio/region_mean", (pull == 0) & (tokens.advantage != 0), tokens.mask)
        self.record_mean("entropy", entropy, mask)
        if self.use_vllm:
            losses = losses * self._sampling_weights(old - batch["sampling_per_token_logps"], mask)[used]
        if self.beta:
            away = batch["ref_per_token_logps"][used] - tokens.new
            kl = away.exp() - away - 1
            self.record_mean("kl", kl, tokens.mask)
            losses = losses + self.beta * kl
        loss = (tokens.total(losses) / self._divisor(batch, tokens)).sum()
        if router_loss is not None:
            loss = loss + self.router_aux_loss_coef * router_loss
        return loss / self.current_gradient_accumulation_steps

    def _divisor(self, batch: Batch, tokens: Tokens) -> Tensor | int:
        """What each response's summed loss is divided by, for a mean over ranks and passes."""
        if self.loss_type == "dapo":
            passes = self.accelerator.num_processes * self.current_gradient_accumulation_steps
            return batch["num_items_in_batch"].clamp(min=1) / passes
        return len(batch["row"]) * (
            tokens.total(1) if self.loss_type == "grpo" else self.max_completion_length
        )

    def _sampling_weights(self, log_ratio: Tensor, mask: Tensor) -> Tensor:
        """Corrects for vLLM's probabilities differing from ours. A token that it did not score is NaN."""
        log_ratio = log_ratio.nan_to_num() * mask
        gap = log_ratio.abs().sum() / mask.sum().clamp(min=1)
        self.record(VLLM_GAP, self.accelerator.gather(gap).mean().item())
        return log_ratio.exp().clamp(max=self.args.vllm_importance_sampling_clip_max)
