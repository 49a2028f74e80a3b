"""TRL's GRPO trainer, reading each prompt once and computing nothing that has no gradient."""

import math
from typing import Any

import torch
import trl
from accelerate.utils import broadcast
from torch import Tensor, nn
from trl.extras.profiling import profiling_context
from trl.models.utils import unwrap_model_for_generation
from trl.trainer.utils import pad, permute_sequence_dict

from finsweep.models.generation import Sampler, complete
from finsweep.trainers import microbatches
from finsweep.trainers.shared import SharesPrompts

Batch = dict[str, Any]
VLLM_GAP = "sampling/sampling_logp_difference/mean"

_SAMPLER_SETTINGS = {
    *("max_new_tokens", "min_new_tokens", "do_sample", "temperature", "top_k", "top_p", "min_p"),
    *("eos_token_id", "pad_token_id", "bos_token_id"),
}
_MEAN_OVER_ROWS = {"grpo", "sapo", "dr_grpo", "luspo"}
_SUM_OVER_ROWS = {"dapo", "cispo", "vespo"}
_TOKEN_MEANS = ("entropy", "clip_ratio/low_mean", "clip_ratio/high_mean", "clip_ratio/region_mean")


class GRPOTrainer(SharesPrompts, trl.GRPOTrainer):
    """Takes TRL's arguments and makes TRL's updates. `share_prompts=False` runs TRL's own passes.

    One update differs on purpose: a rollout for which every reward is None has no gradient at all, where TRL
    still applies the KL term to it.
    """

    regroup = True
    """Whether rows may move between a step's micro-batches. A loss that averages within one forbids it."""
    _buffered_inputs: list[Batch]

    def __init__(self, *args: Any, share_prompts: bool = True, **kwargs: Any) -> None:
        self.share_prompts = share_prompts
        super().__init__(*args, **kwargs)
        self._start_sharing()
        self._ungraded = torch.zeros(0, dtype=torch.bool)

    def _generate_single_turn(self, prompt_ids: list[list[int]], images: Any, num_generations: int) -> tuple:
        sampler = self._sampler()
        if sampler is None:
            return super()._generate_single_turn(prompt_ids, images, num_generations)
        seeds = self._seeds(len(prompt_ids))
        checkpointing = self.args.gradient_checkpointing_kwargs
        with (
            profiling_context(self, "finsweep.generate"),
            unwrap_model_for_generation(
                self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=checkpointing
            ) as model,
            self.accelerator.autocast(),
        ):
            completions = dict(complete(model, prompt_ids, seeds, sampler))
        return [completions[row] for row in range(len(prompt_ids))], None, None

    def _seeds(self, count: int) -> list[int]:
        """One per rollout, the same on any number of ranks. Checkpoints restore torch's generator."""
        if self.tools:  # Ranks then generate different numbers of times.
            return torch.randint(2**62, (count,)).tolist()
        drawn = torch.randint(2**62, (self.accelerator.num_processes, count))
        return broadcast(drawn.to(self.accelerator.device))[self.accelerator.process_index].tolist()

    def _sampler(self) -> Sampler | None:
        """TRL's sampling settings, or None where only TRL's own generation honours the arguments."""
        # With weights left sharded, every token is a collective call, so no rank may stop before the others.
        sharded = self.is_fsdp_enabled or self._tp_size > 1
        sharded |= self._dist.is_zero3 and not self.args.ds3_gather_for_generation
        if not self.share_prompts or self.use_vllm or self.use_transformers_continuous_batching or sharded:
            return None
        given = {name: value for name, value in self.generation_kwargs.items() if value is not None}
        if given.get("repetition_penalty") == 1:
            del given["repetition_penalty"]
        if not {"max_new_tokens", "temperature"} <= given.keys() <= _SAMPLER_SETTINGS:
            return None
        if given.get("eos_token_id") != self.eos_token_ids:
            return None
        return Sampler(
            stop_ids=tuple(self.eos_token_ids),
            temperature=given["temperature"] if given.get("do_sample") else 0.0,
            **{name: given[name] for name in given.keys() & {"top_k", "top_p", "min_p", "min_new_tokens"}},
            max_new_tokens=given["max_new_tokens"],
        )

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Tensor:
        rewards = super()._calculate_rewards(*args, **kwargs)
        self._ungraded = rewards.isnan().all(dim=1)
        return rewards

    def _generate_and_score_completions(self, inputs: list[Batch]) -> Batch:
        batch = super()._generate_and_score_completions(inputs)
        batch["row"] = torch.arange(len(inputs), device=self.accelerator.device)
        batch["ungraded"] = self._ungraded.view(-1, len(inputs))[self.accelerator.process_index]
        self._mode_metrics["frac_ungraded"].append(self._ungraded.float().mean().item())
        return batch

    def _prepare_inputs(self, generation_batch: Any) -> Batch:
        buffered = self._buffered_inputs
        inputs = super()._prepare_inputs(generation_batch)
        if self._buffered_inputs is buffered:
            return inputs
        rollouts = _joined(self._buffered_inputs)
        skipped = self.accelerator.gather(self._idle(rollouts)).view(-1, self.num_generations).all(dim=1)
        if self.share_prompts:
            self._mode_metrics["frac_groups_skipped"].append(skipped.float().mean().item())
        if self._may_regroup():
            self._buffered_inputs = self._regrouped(self._buffered_inputs, rollouts)
        return self._buffered_inputs[self._step % self.args.steps_per_generation]

    def _may_regroup(self) -> bool:
        """Whether the step's loss is the same however its rows are split, which TRL does by length."""
        additive = self.loss_type in _MEAN_OVER_ROWS | _SUM_OVER_ROWS
        per_batch = self._entropy_bonus_enabled or self.top_entropy_quantile < 1
        return self.share_prompts and self.regroup and additive and not per_batch

    def _regrouped(self, batches: list[Batch], rollouts: Batch) -> list[Batch]:
        prompts = [tuple(ids) for ids in rollouts["prompt_ids"].tolist()]
        lengths = [rollouts[mask].sum(dim=1).tolist() for mask in ("prompt_mask", "completion_mask")]
        first = self._step - self._step % (len(batches) * self.num_iterations)
        accumulation = self.args.gradient_accumulation_steps
        dealt = []
        for step in microbatches.same_step(len(batches), first, accumulation, self.num_iterations):
            rows = [row for number in step for row in batches[number]["row"].tolist()]
            dealt += microbatches.deal(rows, len(step), prompts, *lengths)
        # TRL gathers a metric per row, so each rank fills up with rows that have no token to score.
        counts = torch.tensor([[len(rows) or 1 for rows in dealt]], device=self.accelerator.device)
        regrouped = []
        for rows, count in zip(dealt, self.accelerator.gather(counts).amax(dim=0).tolist(), strict=True):
            batch = permute_sequence_dict(rollouts, torch.tensor(rows + [0] * (count - len(rows))))
            batch["completion_mask"][len(rows) :] = 0
            if self.loss_type in _MEAN_OVER_ROWS:
                batch["loss_weight"] = count / len(batches[0]["row"])
            regrouped.append(batch)
        return regrouped

    def _idle(self, inputs: Batch) -> Tensor:
        """The rows that have no gradient."""
        other_terms = self.beta != 0 or self._entropy_bonus_enabled or self.top_entropy_quantile < 1
        if other_terms or not self.share_prompts or not self.model.training:
            return inputs["ungraded"]
        return inputs["ungraded"] | (inputs["advantages"] == 0).view(len(inputs["row"]), -1).all(dim=1)

    def _compute_loss(self, model: nn.Module, inputs: Batch) -> Tensor:
        # The shared pass leaves out a row that has no token to score.
        active = inputs | {"completion_mask": inputs["completion_mask"] * ~self._idle(inputs)[:, None]}
        if "old_per_token_logps" in inputs:  # A ratio to a left-out token could overflow.
            active["old_per_token_logps"] = inputs["old_per_token_logps"] * active["completion_mask"]
        weight = inputs.get("loss_weight", 1.0)
        if self.loss_type == "bnpo":  # It divides by the batch's tokens, idle ones included.
            weight = _scored_tokens(active) / _scored_tokens(inputs)
        if not active["completion_mask"].any() and self._may_skip_pass():
            return torch.zeros((), device=self.accelerator.device, requires_grad=True).clone()
        loss = super()._compute_loss(model, active) * weight
        busy = self.accelerator.gather(active["completion_mask"].any().float()).mean().item()
        # TRL's 0 for an empty batch would drag down the logged mean.
        for name in (*_TOKEN_MEANS, "kl") if self.beta else _TOKEN_MEANS:
            if not busy and self._mode_metrics.get(name):
                self._mode_metrics[name][-1] = math.nan
        if gaps := self._mode_metrics.get(VLLM_GAP):  # This one is a mean over ranks, empty ones included.
            gaps[-1] = gaps[-1] / busy if busy else math.nan
        return loss

    def _may_skip_pass(self) -> bool:
        """Other ranks wait for this one's pass, and the last pass of a step gives the optimiser its zeros."""
        alone = self.accelerator.num_processes == 1 and not self.is_deepspeed_enabled
        return self.share_prompts and alone and not self.accelerator.sync_gradients

    @property
    def _mode_metrics(self) -> dict[str, list[float]]:
        return self._metrics["train" if self.model.training else "eval"]


def _scored_tokens(batch: Batch) -> Tensor:
    return (batch["completion_mask"] * batch.get("tool_mask", 1)).sum().clamp(min=1)


def _joined(batches: list[Batch]) -> Batch:
    """Micro-batches as one batch in the order of generation, undoing TRL's shuffle and its trimming."""
    joined = dict(batches[0])
    for name, value in batches[0].items():
        if isinstance(value, list):
            joined[name] = [row for batch in batches for row in batch[name]]
        elif isinstance(value, Tensor) and value.ndim:
            rows = [row for batch in batches for row in batch[name]]
            fill = -1 if name == "sampling_mask" else 0
            joined[name] = torch.stack(rows) if value.ndim == 1 else pad(rows, padding_value=fill)
    return permute_sequence_dict(joined, joined["row"].argsort().cpu())
