"""Training on the policy's own fresh rollouts."""

import logging
from statistics import fmean
from typing import Any

from finsweep.models.vllm_engine import uses_vllm
from finsweep.rewards import WEIGHTS, Normalisation, Reward, summarise
from finsweep.trainers import vllm_rollouts
from finsweep.trainers.arguments import arguments
from finsweep.trainers.policy import PolicyTrainer
from finsweep.trainers.ppo import PPOConfig, PPOTrainer
from finsweep.trainers.scoring import Scorer
from finsweep.trainers.supervisor import Supervisor
from finsweep.trainers.training import Training

# On an ungraded rollout TRL would print the response, which may be private. We count those instead.
logging.getLogger("trl.trainer.grpo_trainer").addFilter(lambda r: "returned `None`" not in r.getMessage())


class CriticTrainer(PPOTrainer, PolicyTrainer):
    config_class = PPOConfig
    sequences_per_rollout = 2  # The critic keeps as many activations as the policy.


def train_on_policy(
    training: Training,
    for_trl: dict[str, Any],
    normalisation: Normalisation,
    trainer_class: type[PolicyTrainer] = PolicyTrainer,
    **functions: Any,
) -> None:
    """`for_trl` goes to the trainer's config, and `functions` to the trainer."""
    algo, model, vllm = training.algo, training.cfg.model, training.session.vllm
    epochs, length = for_trl["num_iterations"], algo.steps * algo.batch
    scorer = Scorer(training.asked(length), training.encoder, training.reward, training.counter.step)
    if uses_vllm(vllm, model):
        asked = scorer.problems + [training.ask(problem) for problem in training.dev if algo.dev_every]
        for_trl |= vllm_rollouts.arguments(vllm, algo, training.start, max(len(p.ids) for _, p in asked))
    for_trl |= {
        "group": algo.samples,
        "most": model.micro_batch // trainer_class.sequences_per_rollout,
        "max_steps": algo.steps * epochs,
    }
    args = arguments(trainer_class.config_class, algo, model, training.session, **for_trl)
    numbers = training.in_order([str(number) for number in range(len(scorer.problems))], length)
    trainer = training.trainer(trainer_class, args, {"prompt": numbers}, scorer=scorer, **functions)
    engine = vllm_rollouts.VLLMRollouts(trainer, vllm).greedy if args.use_vllm else None

    def rewards(step: int) -> dict[str, float]:
        if not (drawn := scorer.latest):
            return {}
        groups = [
            [r.score for r in drawn[at : at + algo.samples]] for at in range(0, len(drawn), algo.samples)
        ]
        return summarise(groups, normalisation) | {"train/response_tokens": fmean(r.length for r in drawn)}

    health = _health(training.run(trainer, [rewards], epochs, engine), training.reward)
    training.result |= health
    training.notes += _health_notes(health)


def _health(run: Supervisor, reward: Reward) -> dict[str, Any]:
    """Shares over the whole run. `affects` has the share of groups that each weight could change."""
    affects = {name: run.mean(f"affects/{name}") for name in [*WEIGHTS.values(), *reward.extra]}
    shares = {name: run.mean(f"train/{name}") for name in ("no_signal", "ungraded", "cut_off")}
    return shares | {"affects": {name: share for name, share in affects.items() if share is not None}}


def _health_notes(health: dict[str, Any]) -> list[str]:
    notes = []
    if (share := health["no_signal"]) >= 0.9:
        why = "The problems are too easy or too hard for the starting model."
        notes.append(
            f"{'No' if share == 1 else 'Almost no'} learning signal: in {share:.0%} of groups every rollout "
            f"had the same reward. {'The judge mostly failed.' if health['ungraded'] > 0.5 else why}"
        )
    if share := health["ungraded"]:
        notes.append(f"{share:.1%} of rollouts could not be graded and were left out of training.")
    if (share := health["cut_off"]) >= 0.25:
        notes.append(f"{share:.0%} of rollouts were cut off at algo.max_new_tokens and counted as wrong.")
    return notes
