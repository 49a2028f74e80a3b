"""The trainer of on-policy algorithms: TRL's rollouts, with an advantage and an objective as functions."""

import math
from collections.abc import Iterable
from typing import Any

import torch
import trl
from torch import Tensor, nn

from finsweep.trainers import checks
from finsweep.trainers.drop_in import VLLM_GAP, Batch, GRPOTrainer
from finsweep.trainers.records import PlugIn, Rollouts, Tokens
from finsweep.trainers.scoring import Scored, Scorer


class PolicyTrainer(GRPOTrainer):
    """A "prompt" of its dataset is the number of one of the scorer's problems."""

    config_class = trl.GRPOConfig
    sequences_per_rollout = 1
    """How much of `model.micro_batch` a rollout takes."""

    def __init__(
        self,
        model: Any,
        reward_funcs: None = None,
        args: Any = None,
        *,
        scorer: Scorer,
        objective: PlugIn,
        advantage: PlugIn | None = None,
        **for_trl: Any,
    ) -> None:
        """Without `advantage`, a subclass works the advantages out."""
        self.scorer, self.advantage, self.objective = scorer, advantage, objective
        self.kl_is_ours = not (objective.applies_kl or (advantage and advantage.applies_kl))
        self.scored: list[Scored] = []
        """The rollouts in training, of all ranks."""
        super().__init__(model, self._totals, args, **for_trl)

    def tokenize(self, prompts: list[str]) -> tuple:
        return [self.scorer.problems[int(number)][1].ids for number in prompts], None

    def score(self, prompts: list[str], completions: list[list[int]]) -> list[Scored]:
        return self.scorer(list(map(int, prompts)), completions)

    def _totals(self, prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float | None]:
        """The reward function that TRL calls. Given the parts, it would count a failed judge's as 0."""
        self.scored = self.score(prompts, completion_ids)
        return [rollout.score.total for rollout in self.own_rows(self.scored)]

    def rollout_batch(self, inputs: list[Batch]) -> Batch:
        batch = super().rollout_batch(inputs)
        if self.advantage:
            found = checks.advantages(self.advantage, self._rollouts(batch, self.advantage.applies_kl))
            batch["advantages"] = self.own_rows(found.flatten(0, 1)).view(len(inputs), -1)
        return batch

    def _rollouts(self, batch: Batch, with_log_ratio: bool) -> Rollouts:
        def grouped(values: Iterable[float | None]) -> Tensor:
            flat = [math.nan if value is None else float(value) for value in values]
            return torch.tensor(flat, device=self.accelerator.device).view(-1, self.num_generations)

        scores, weights = [rollout.score for rollout in self.scored], self.scorer.reward.weights
        lengths = grouped(rollout.length for rollout in self.scored)
        mask = (torch.arange(int(lengths.max()), device=lengths.device) < lengths[..., None]).float()
        return Rollouts(
            rewards=grouped(score.total for score in scores),
            parts={n: grouped(None if s.total is None else s.parts[n] for s in scores) for n in weights},
            weights=dict(weights),
            lengths=lengths,
            cut_off=grouped(score.cut_off for score in scores).bool(),
            max_new_tokens=self.max_completion_length,
            mask=mask,
            log_ratio=self._log_ratio(batch, mask) if with_log_ratio else None,
        )

    def _log_ratio(self, batch: Batch, mask: Tensor) -> Tensor:
        if not self.beta:
            return torch.zeros_like(mask)
        old = batch["old_per_token_logps"] if "old_per_token_logps" in batch else self.old_log_probs(batch)
        own = (old - batch["ref_per_token_logps"]) * batch["completion_mask"]
        return self.accelerator.gather(nn.functional.pad(own, (0, mask.size(2) - own.size(1)))).view_as(mask)

    def idle_rows(self, batch: Batch) -> Tensor:
        skippable = getattr(self.objective.function, "zero_without_advantage", False) and self.share_prompts
        if not skippable or (self.beta and self.kl_is_ours):
            return batch["ungraded"]
        return batch["ungraded"] | (batch["advantages"] == 0).all(dim=1)

    def policy_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        new, entropy, router_loss = self.log_probs(
            model, batch, compute_entropy=True, compute_aux_loss=self.aux_loss_enabled
        )
        mask, old = batch["completion_mask"], batch.get("old_per_token_logps", new.detach())
        advantage = batch["advantages"][:, : new.size(1)].expand_as(new)
        used, reference = mask.any(dim=1), batch.get("ref_per_token_logps")
        reference = None if reference is None else reference[used]
        tokens = Tokens(new[used], old[used], reference, entropy[used], advantage[used], mask[used])
        losses, gradient = checks.token_losses(self.objective, tokens) if used.any() else (tokens.new,) * 2
        self.record_mean("clip_ratio/region_mean", (gradient == 0) & (tokens.advantage != 0), tokens.mask)
        self.record_mean("entropy", entropy, mask)
        if self.use_vllm:
            losses = losses * self._sampling_weights(old - batch["sampling_per_token_logps"], mask)[used]
        if self.beta and tokens.reference is not None:
            away = tokens.reference - tokens.new
            kl = away.exp() - away - 1
            self.record_mean("kl", kl, tokens.mask)
            losses = losses + self.beta * kl if self.kl_is_ours else losses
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
