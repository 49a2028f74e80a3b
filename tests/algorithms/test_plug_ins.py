"""A user's own advantage, objective or algorithm."""

import math

import pandas as pd
import pytest
import torch
import trl
from support.examples import FILES, write_examples
from support.sweeps import TINY as SMALL
from support.sweeps import finish, finsweep, start, stored
from support.training import GRPO, KTO, LORA, PPO, TINY, Run, problems, tuned, weights

from finsweep.algorithms import Algorithm, grpo
from finsweep.config.root import Config
from finsweep.errors import Stopped, UserError
from finsweep.sweep.compose import Composer

SHORT = {"steps": 2, "batch": 4, "samples": 4, "max_new_tokens": 32}


def target(function, **settings):
    return {"_target_": f"{__name__}:{function.__name__}", **settings}


def test_the_manuals_examples_run_from_a_users_folder_and_an_edit_reruns_only_its_own(tmp_path):
    assert FILES["mine/median.py"].count("\n") < 10 and FILES["mine/kto.py"].count("\n") < 60
    mine = write_examples(tmp_path)
    words = [
        "train",
        "-m",
        "algo=median,kto",
        *SMALL,
        "sft.steps=60",
        "algo.steps=2",
        "--config-dir",
        "mine",
        "out=out",
    ]
    assert "Work per run" in finish(start(tmp_path, *words))
    costs = pd.read_parquet(tmp_path / "out/costs.parquet").set_index("method")
    assert list(costs.rollouts) == [0, 0, 64, 64] and (costs.trained_tokens[1:] > 0).all()
    models = [
        weights(stage / "model") for kind in ("sft", "rl") for stage in stored(tmp_path / "store", kind)
    ]
    assert len({model.sum().item() for model in models}) == 3

    for name, old, new in (("median", "nanmedian(dim=1", "nanmedian(dim=-1"), ("kto", "min=0", "min=0.01")):
        (mine / f"{name}.py").write_text(FILES[f"mine/{name}.py"].replace(old, new))
        plan = finish(start(tmp_path, *words, "dry_run=true"))
        assert f"differs from a stored one in code.{name}): {name}\n" in plan and plan.count("in code.") == 1
        assert plan.count("reused: tiny model, sft") == 3
        write_examples(tmp_path)

    mine.rename(tmp_path / "gone")  # Reading a sweep needs none of its code.
    assert "4 done" in finsweep(tmp_path, "status", "out").text
    assert "Wrote kto" in finsweep(tmp_path, "export", "out", "kto", "--out", "model").text


def per_token(rollouts):
    return (rollouts.rewards - rollouts.rewards.nanmean(dim=1, keepdim=True))[..., None] * rollouts.mask


def test_an_advantage_per_token_trains_like_the_same_per_rollout(tmp_path):
    small = TINY.model_copy(update={"micro_batch": 2})
    ours = Run(tmp_path / "a", small).rl(GRPO(advantage=target(per_token), **SHORT), problems())
    usual = Run(tmp_path / "b").rl(GRPO(scale_rewards="none", **SHORT), problems())
    assert ours.curve("train/grad_norm") == pytest.approx(usual.curve("train/grad_norm"), rel=1e-4)


def only_entropy(tokens, weight=0.1, cap=math.inf):
    return -weight * tokens.entropy.clamp(max=cap)


def nothing(rollouts):
    return 0 * rollouts.lengths


def test_an_objective_gets_rollouts_whose_advantage_is_zero(tmp_path):
    algo = GRPO(advantage=target(nothing), objective=target(only_entropy), beta=0, **SHORT)
    assert algo.objective.settings == {"weight": 0.1}
    assert min(Run(tmp_path).rl(algo, problems()).curve("train/grad_norm")) > 0


def with_own_penalty(tokens, beta, clip):
    away = tokens.reference - tokens.new
    return grpo.objective(tokens, clip, None, "token") + beta * (away.exp() - away - 1)


def test_an_objective_that_takes_beta_is_not_penalised_twice(tmp_path):
    settings = SHORT | {"beta": 5, "lr": 1e-2}
    own, usual = (
        Run(tmp_path / str(len(x))).rl(GRPO(**settings | x), problems())
        for x in ({"objective": target(with_own_penalty)}, {})
    )
    assert own.curve("train/loss") == pytest.approx(usual.curve("train/loss"), abs=1e-5)
    assert usual.curve("train/loss")[1] > 0.01


def flat(rollouts):
    return rollouts.rewards.flatten()


def divides_by_zero(rollouts):
    return rollouts.rewards / 0


def forgets_to_return(rollouts):
    pass


def raises(rollouts):
    return rollouts.parts["style"]


def a_mean(tokens):
    return tokens.new.mean()


def detached(tokens):
    return tokens.old


def steep(tokens):
    return (tokens.new - tokens.new.detach()).sqrt()


MISTAKES = [
    (
        "advantage",
        flat,
        "returned shape (16,), and must return a tensor of shape (problems, samples) = (4, 4)",
    ),
    ("advantage", divides_by_zero, "gave an advantage that is not finite"),
    ("advantage", forgets_to_return, "returned NoneType"),
    ("advantage", raises, "raised KeyError: 'style'"),
    ("objective", a_mean, "returned shape (), and must return a tensor of shape (rollouts, tokens)"),
    ("objective", detached, "gave a loss that has no gradient"),
    ("objective", steep, "gave a gradient that is not finite"),
]


@pytest.mark.parametrize(("role", "function", "said"), MISTAKES)
def test_a_mistake_is_named_while_planning_and_at_the_first_step(role, function, said, tmp_path):
    algo, run = GRPO(**{role: target(function)}, **SHORT), Run(tmp_path)
    for attempt in (lambda: algo.check(Config()), lambda: run.rl(algo, problems())):
        with pytest.raises(UserError) as error:
            attempt()
        assert str(error.value).startswith(f"{__name__}:{function.__name__} {said}")
    assert 1 not in run.logged


def test_ppo_takes_an_objective_too(tmp_path):
    with pytest.raises(UserError, match="a_mean returned"):
        Run(tmp_path).rl(PPO(objective=target(a_mean), **SHORT), problems())


class Broken(KTO().__class__):
    def loss(self, responses):
        return responses.new * math.inf


class Imitation(Algorithm):
    """On one of TRL's own trainers."""

    def train(self, training):
        def rows(problems):
            best = (max(group, key=lambda response: response.reward) for group in training.sample(problems))
            return [
                {"input_ids": r.prompt_ids + r.ids, "labels": [-100] * len(r.prompt_ids) + r.ids}
                for r in best
            ]

        training.fit(trl.SFTTrainer, trl.SFTConfig, rows, rounds=self.steps)


def test_a_whole_algorithms_loss_is_checked_too(tmp_path):
    with pytest.raises(UserError, match=r"Broken\.loss gave a loss that is not finite"):
        Run(tmp_path).rl(Config(model=TINY, algo=target(Broken, **SHORT)).algo, problems())


@pytest.mark.parametrize("model", [TINY, LORA], ids=["full", "lora"])
@pytest.mark.parametrize("name", ["kto", "imitation"])
def test_a_whole_algorithm_resumes_and_makes_the_same_update_in_any_passes(name, model, tmp_path):
    settings = SHORT | {"steps": 4, "lr": 1e-3}
    algo = KTO(**settings) if name == "kto" else Config(model=TINY, algo=target(Imitation, **settings)).algo
    whole = Run(tmp_path / "whole", model).rl(algo, problems(6))
    first = Run(tmp_path, model, should_stop=lambda: 3 in first.logged)
    with pytest.raises(Stopped):
        first.rl(algo, problems(6))
    second = Run(tmp_path, model).rl(algo, problems(6))
    assert torch.equal(weights(second.model), weights(whole.model)) and second.stats == whole.stats
    assert whole.stats["work"]["rollouts"] == 64 and not torch.equal(weights(whole.model), weights(tuned()))

    small = Run(tmp_path / "small", model.model_copy(update={"micro_batch": 1})).rl(algo, problems(6))
    assert small.curve("train/grad_norm")[:2] == pytest.approx(whole.curve("train/grad_norm")[:2], rel=1e-3)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (
            ["algo=median", "algo.advantage.per_tokn=1"],
            "no parameter 'per_tokn', which algo.advantage.per_tokn",
        ),
        (["algo.advantage._target_=median.advantage"], "needs a value for 'per_token'"),
        (["algo.advantage._target_=median.advantag"], "Cannot load _target_ 'median.advantag'"),
        (["algo._target_=median.advantage"], "is not a finsweep.algorithms.Algorithm"),
        (["algo=kto", "algo.bta=1"], "Did you mean 'algo.beta'"),
        (["algo=kto", "algo.beta=0"], "algo.beta=0: Input should be greater than 0"),
        (["algo=median", "algo.scale_rewards=none"], "algo.scale_rewards has no effect on median"),
        (["algo=median", "algo.advantage.per_token=inf"], "per_token must be finite"),
        (["-m", "algo=grpo,dpo", "algo.loss=hing"], "algo.loss='hing'"),
        (["algo=sapo", "algo.clip=0.1"], "algo.clip has no effect on sapo"),
        (["algo=dpo", "algo.loss=aot", "launch.ranks=2"], "needs launch.ranks=1"),
        (["algo=dpo", "algo.loss=exo_pair"], "needs algo.label_smoothing"),
        (
            ["algo.objective._target_=median.advantage", "algo.objective.per_token=1"],
            "median.advantage raised",
        ),
    ],
)
def test_a_mistake_in_the_config_is_named_before_anything_trains(tmp_path, words, said):
    write_examples(tmp_path)
    assert said in finsweep(tmp_path, "train", *SMALL, *words, "--config-dir", "mine", expect=2).text
    assert not stored(tmp_path / "store", "sft")


def test_a_functions_setting_passes_other_arms_by(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(mine := write_examples(tmp_path))
    words = ["algo=grpo,median,sapo,kto", "algo.advantage.per_token=1", "algo.clip=0.5", "algo.desirable=2"]
    arms = Composer([mine]).arms(words)
    assert [sorted(key for key in arm.choices if "." in key) for arm in arms] == [
        ["algo.clip"],
        ["algo.advantage.per_token", "algo.clip"],
        [],
        ["algo.desirable"],
    ]


@pytest.mark.parametrize(
    ("words", "job"),
    [
        (["algo._target_=kto.KTO"], "kto (seed 0)"),
        (["algo._target_=finsweep.algorithms.dpo.DPO"], "finsweep.algorithms.dpo.DPO (seed 0)"),
        (
            ["-m", "algo=grpo,dr_grpo", "algo._target_=finsweep.algorithms.rft.RFT"],
            "finsweep.algorithms.rft.RFT algo.from=dr_grpo (seed 0)",
        ),
        (
            ["algo.objective={_target_:finsweep.algorithms.rft.objective}"],
            "grpo algo.objective={_target_:finsweep.algorithms.rft.objective} (seed 0)",
        ),
        (
            ["algo.advantage._target_=median.advantage", "algo.advantage.per_token=0"],
            "grpo algo.advantage._target_=median.advantage (seed 0)",
        ),
    ],
)
def test_a_target_that_is_typed_in_does_not_pass_for_grpo(tmp_path, words, job):
    write_examples(tmp_path)
    assert f"  {job}\n" in finsweep(tmp_path, "train", *SMALL, *words, "-cd", "mine", "dry_run=true").text


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ("algo=median", "algo.advantage.per_token=interval(0,0.1)"),
        ("algo=kto", "algo.beta=interval(0.05,1)", "sft=none"),
    ],
)
def test_their_settings_can_be_searched(tmp_path, words):
    write_examples(tmp_path)
    search = ["search.trials=3", "search.final_seeds=[1]", "algo.steps=2", "out=out", "-cd", "mine"]
    assert "3 trials: " in finish(start(tmp_path, "train", *SMALL, *words, *search))
    costs = pd.read_parquet(tmp_path / "out/costs.parquet")
    assert list(costs.trials)[-1] == costs.trials.sum() == 3


def test_too_many_rows_are_sampled_and_long_ones_stay_whole(tmp_path):
    training = Run(tmp_path).training(problems(), tuned(), algo=KTO(steps=2, batch=4))
    pairs = [
        {"prompt_ids": [5] * 1100, "chosen_ids": [6] * (1 + n // 8), "rejected_ids": [7]} for n in range(32)
    ]
    training.fit(trl.DPOTrainer, trl.DPOConfig, lambda _: pairs)
    assert training.report()["work"]["trained_tokens"] > 16  # The first eight pairs have two tokens each.
