"""Each shipped variant against TRL where TRL has it, and against a worked example where not."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
import torch
import trl
from support import stock
from support.decoders import STOP, tokenizer
from support.training import DPO, Run, algo, problems, tuned, weights
from trl.rewards import get_soft_overlong_punishment

from finsweep.algorithms import Rollouts, Tokens
from finsweep.algorithms.dpo import Loss
from finsweep.records import Verdict
from finsweep.rewards import Score
from finsweep.trainers import checks
from finsweep.trainers.policy import PolicyTrainer
from finsweep.trainers.scoring import Scored

LONGEST, WEIGHTS = 12, {"accuracy": 1.0, "format": 0.3}
PARTS = {"accuracy": lambda ids: float(sum(ids) % 3 == 0), "format": lambda ids: sum(ids) % 7 / 7}
PASSES = {
    "per_device_train_batch_size": 4,
    "gradient_accumulation_steps": 3,
    "max_steps": 4,
    "learning_rate": 0.05,
}
PAPER = {"use_bias_correction_kl": False}
# What TRL's documentation gives for each paper, with our KL weight and epochs.
IN_TRL = {
    "grpo": PAPER | {"loss_type": "grpo", "beta": 0.04},
    "dr_grpo": {"loss_type": "dr_grpo", "scale_rewards": "none"},
    "gspo": {
        "loss_type": "grpo",
        "importance_sampling_level": "sequence",
        "epsilon": 3e-4,
        "epsilon_high": 4e-4,
    },
    "dapo": {"loss_type": "dapo", "epsilon_high": 0.28, "mask_truncated_completions": True},
    "cispo": {"loss_type": "cispo", "epsilon_high": 1.1},
    "sapo": {"loss_type": "sapo"},
    "gdpo": PAPER | {"loss_type": "grpo", "beta": 0.04, "multi_objective_aggregation": "normalize_then_sum"},
    "rloo": {"beta": 0.04},
}
# A cap that these few steps reach, and a buffer of a whole number of tokens.
OURS = {
    "cispo": {"objective": {"_target_": "finsweep.algorithms.cispo.objective", "max_ratio": 1.1}},
    "dapo": {"advantage": {"_target_": "finsweep.algorithms.dapo.advantage", "buffer": 1 / 3}},
}


class Scorer:
    def __init__(self):
        self.reward = self
        self.weights = WEIGHTS

    def __call__(self, numbers, completions):
        parts = [{name: part(ids) for name, part in PARTS.items()} for ids in completions]
        totals = [sum(WEIGHTS[name] * own[name] for name in own) for own in parts]
        return [
            Scored(0, len(ids), Score(t, p, ids[-1] != STOP))
            for ids, t, p in zip(completions, totals, parts, strict=True)
        ]


class OnText(PolicyTrainer):
    def tokenize(self, prompts):
        return tokenizer()(prompts)["input_ids"], None

    def score(self, prompts, completions):
        return self.scorer(None, completions)


def reward_function(part):
    return lambda completion_ids, **_: list(map(part, completion_ids))


@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize("name", IN_TRL)
def test_loss_and_gradients_equal_trls(name, epochs, tmp_path):
    chosen = algo(name, samples=4, max_new_tokens=LONGEST, epochs=epochs, **OURS.get(name, {}))
    ours = stock.train_grpo(
        stock.scripted(OnText),
        tmp_path,
        extra={"scorer": Scorer(), **chosen.plug_ins()},
        **chosen.trl_arguments() | PASSES,
    )
    rewards, reward_weights = list(map(reward_function, PARTS.values())), list(WEIGHTS.values())
    if name == "dapo":
        rewards, reward_weights = (
            [*rewards, get_soft_overlong_punishment(LONGEST, 4)],
            [*reward_weights, 1],
        )
    kind, config = (trl.RLOOTrainer, trl.RLOOConfig) if name == "rloo" else (trl.GRPOTrainer, trl.GRPOConfig)
    settings = {"num_iterations": epochs, "shuffle_dataset": False, "reward_weights": reward_weights}
    theirs = stock.train_grpo(
        stock.scripted(kind), tmp_path, config=config, reward=rewards, **settings | IN_TRL[name] | PASSES
    )
    assert theirs.gradients[0].any()
    stock.assert_same_training(ours, theirs)


@pytest.mark.parametrize("loss", Loss.__args__)
def test_each_loss_on_pairs_equals_trls(loss, tmp_path):
    settings = DPO(loss=loss, label_smoothing=0.1, steps=2, batch=4, lr=1e-2)
    pairs, _ = Run(tmp_path).pairs(settings, problems())
    small_passes = Run(tmp_path).settings["model"].model_copy(update={"micro_batch": 2})
    ours = Run(tmp_path / "ours", small_passes).rl(settings, pairs)

    class Stock(trl.DPOTrainer):
        def _prepare_dataset(self, dataset, *_):
            return dataset

    args = {
        "max_steps": 2,
        "per_device_train_batch_size": 4,
        "learning_rate": 1e-2,
        "lr_scheduler_type": "constant",
    }
    args |= {"train_sampling_strategy": "sequential", "use_cpu": True, "bf16": False, "logging_steps": 1}
    config = trl.DPOConfig(
        tmp_path,
        loss_type=[loss],
        beta=settings.beta,
        label_smoothing=0.1,
        save_strategy="no",
        report_to=[],
        **args,
    )
    theirs = Stock(str(tuned()), args=config, train_dataset=stock.Dataset.from_list(pairs))
    theirs.train()
    for metric in ("loss", "grad_norm"):
        expected = [entry[metric] for entry in theirs.state.log_history[:2]]
        assert ours.curve(f"train/{metric}") == pytest.approx(expected, rel=2e-3)


def rollouts(rewards, lengths, **more):
    rewards, lengths = torch.tensor(rewards), torch.tensor(lengths)
    mask = (torch.arange(int(lengths.max())) < lengths[..., None]).float()
    plain = Rollouts(
        rewards, {"accuracy": rewards}, {"accuracy": 1.0}, lengths, lengths < 0, 10, mask, 0 * mask
    )
    return replace(plain, **more)


def advantages(name, given, **settings):
    return checks.advantages(algo(name, **settings).plug_ins()["advantage"], given)


close = partial(torch.testing.assert_close, atol=1e-3, rtol=0)


def test_worked_example_of_reinforce_plus_plus():
    log_ratio = torch.tensor([[[1.0, 1.0], [2.0, 0.0]], [[-1.0, 0.0], [5.0, 5.0]]])
    given = rollouts([[1.0, 0.0], [1.0, math.nan]], [[2.0, 1.0], [1.0, 2.0]], log_ratio=log_ratio)
    # At beta 0.5 the returns are (0, 0.5), (-1) and (1.5): their mean is 0.25, and their deviation 1.041.
    expected = torch.tensor([[[-0.25, 0.25], [-1.25, 0.0]], [[1.25, 0.0], [0.0, 0.0]]]) / 1.0408
    close(advantages("reinforce_pp", given, beta=0.5), expected)


def test_worked_example_of_rejection_sampling():
    """The loss is the mean, over the right answers, of each one's cross-entropy per token."""
    found = advantages("rft", rollouts([[1.0, 0.0], [1.0, math.nan]], [[2.0, 2.0], [1.0, 1.0]])).view(4, 1)
    new = torch.tensor([[-1.0, -3.0], [-7.0, -7.0], [-4.0, 0.0], [-9.0, 0.0]])
    tokens = Tokens(new, new, None, new, found.expand(4, 2), (new != 0).float())
    losses = algo("rft").plug_ins()["objective"](tokens)
    assert (tokens.total(losses) / tokens.total(1)).mean() == (2 + 4) / 2


@pytest.mark.parametrize("name", [*IN_TRL, "reinforce_pp", "rft"])
def test_equal_rewards_a_lone_grade_and_no_grade_are_survived(name):
    for rewards in ([[0.1, 0.1, 0.1], [1.0, math.nan, math.nan]], [[math.nan] * 3] * 2):
        found = advantages(name, rollouts(rewards, [[1.0, 2.0, 3.0]] * 2))
        assert found.isfinite().all() and not found[1, 1:].any()
        assert name in ("reinforce_pp", "rft") or not found.any()


def test_all_on_policy_algorithms_get_the_same_problems_and_as_many_rollouts(tmp_path):
    class Remembering:
        def __init__(self):
            self.asked = Counter()

        def accuracy(self, problems, responses):
            self.asked.update(problem.id for problem in problems)
            return [Verdict(len(response) % 2 == 0, None, "") for response in responses]

    seen = []
    for name in ("grpo", "ppo", "ppo_huatuo", "gspo", "dapo", "rft", "iterative_dpo"):
        run = Run(tmp_path / name, grader=Remembering())
        run.rl(algo(name, steps=4, batch=2, samples=4, max_new_tokens=300), problems(), alpha2=0)
        assert (run.stats["work"]["problems"], run.stats["work"]["rollouts"]) == (8, 32)
        assert list(run.logged) == [0, 1, 2, 3, 4] and not torch.equal(weights(run.model), weights(tuned()))
        seen.append(set(run.grader.asked))
    assert len(seen[0]) == 8 and all(asked == seen[0] for asked in seen)
