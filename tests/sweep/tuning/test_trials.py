"""What a search varies, what it holds fixed, and what it refuses."""

import pytest
from support.searches import WEIGHTS, request_of, trials_of
from support.sweeps import finsweep

from finsweep import data
from finsweep.errors import UserError
from finsweep.stages.rl import RL
from finsweep.sweep.plan import plan
from finsweep.sweep.tuning.space import Range
from finsweep.sweep.unused_weights import without_effect


def test_weights_that_cannot_matter_are_held_fixed_with_a_notice(tmp_path):
    trials = trials_of(tmp_path, WEIGHTS)
    assert trials.start == {"reward.alpha2": 1.0, "reward.alpha3": 0.1}
    first, second = trials.notices
    assert "reward.alpha1" in first and "normalises" in first
    assert "reward.alpha4" in second and "8192" in second


@pytest.mark.parametrize(
    ("words", "searched"),
    [
        (["algo=ppo"], "123"),
        (["algo=dr_grpo"], "123"),
        (["reward.long_context=5"], "234"),
        (["reward.long_context=40"], "23"),  # More bytes than that, but fewer tokens.
        (["reward.alpha1=-1"], "123"),
        (["~search.space.reward.alpha3"], "12"),  # Its fixed 0.1 sets the scale.
        (["~search.space.reward.alpha3", "reward.alpha3=0"], "2"),
    ],
)
def test_which_weights_are_searched_follows_the_algorithm_and_the_data(tmp_path, words, searched):
    assert "".join(key[-1] for key in trials_of(tmp_path, WEIGHTS, *words).space) == searched


@pytest.mark.parametrize(
    ("words", "flagged"),
    [
        (["reward.alpha4=0,1"], "reward.alpha4 changes nothing in grpo: no RL problem"),
        (["reward=accuracy", "reward.alpha1=1,5"], "reward.alpha1 changes nothing in grpo: it is the only"),
        (["algo=grpo,dpo", "reward.alpha2=0,1"], "reward.alpha2 changes nothing in dpo: dpo uses no reward"),
        (["reward=accuracy", "reward.alpha1=1,5", "algo=ppo"], None),
        (["reward.alpha1=1,5"], None),
    ],
)
def test_a_grid_over_an_unused_weight_is_flagged(tmp_path, words, flagged):
    request, preparer = request_of(tmp_path, *words)
    notes = plan(request.arms, request.out, preparer).notes
    assert [flagged in note for note in notes] == [True] * bool(flagged)


def test_a_swept_weight_that_turned_out_to_affect_no_group_is_named(tmp_path):
    request, preparer = request_of(tmp_path, "reward.alpha2=0.5,1", "reward.alpha3=0.5,1")
    job = plan(request.arms, request.out, preparer).jobs[-1]
    shares = {"alpha1": 0.0, "alpha2": 0.0, "alpha3": 0.25}
    job.store.build(job.of(RL)[0], lambda _: {"affects": shares}, {})
    assert without_effect(job) == ["reward.alpha2"]


def test_no_trial_reads_or_depends_on_a_test_set(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "load_benchmark", lambda *_, **__: pytest.fail("a test set was loaded"))
    trials = trials_of(tmp_path, WEIGHTS)
    job = trials.trial(1, {"reward.alpha2": 0.5, "reward.alpha3": 0.5}).jobs[0]
    assert [stage.kind for stage in job.stages] == ["model", "sft", "rl"]
    assert job.borrowed == {job.stages[1].key: "search-sft"}
    assert trials_of(tmp_path, WEIGHTS, "eval.benchmarks=[ledger_zh]").name == trials.name

    dev, rl = (data.load_problems(job.stages[-1].reads[role]) for role in ("dev", "problems"))
    monkeypatch.undo()
    test = data.load_benchmark("ledger", job.config.data).problems
    assert dev and {p.cluster for p in dev}.isdisjoint(p.cluster for p in [*rl, *test])


def test_any_setting_can_be_searched_from_the_command_line(tmp_path):
    words = [
        "algo.lr=tag(log,interval(1e-5,1e-3))",
        "search.space.algo.samples=int(interval(4,16))",
        "search.space.algo=grpo,ppo",
        "search.space.data.mix.ledger_zh=interval(0.5,2)",
    ]
    trials = trials_of(tmp_path, "data=ledger_bilingual", "search.trials=7", *words)
    assert trials.space == {
        "algo.lr": Range(low=1e-5, high=1e-3, log=True),
        "algo.samples": Range(low=4, high=16, whole=True),
        "algo": Range(choices=("grpo", "ppo")),
        "data.mix.ledger_zh": Range(low=0.5, high=2),
    }
    assert (trials.count, trials.start["algo"], trials.start["algo.lr"]) == (7, "grpo", 3e-4)
    job = trials.trial(1, dict(zip(trials.space, [2e-5, 6, "ppo", 0.5], strict=True))).jobs[0]
    assert (job.config.algo.name, job.config.algo.lr, job.config.algo.samples) == ("ppo", 2e-5, 6)
    assert not job.borrowed  # Another mix needs another SFT.


def test_a_trial_with_other_dev_problems_is_refused(tmp_path):
    trials = trials_of(tmp_path, "search.space.data.mix.ledger_zh=0,1")
    with pytest.raises(UserError, match="change the dev problems"):
        trials.trial(1, {"data.mix.ledger_zh": 1})


def test_more_trials_or_workers_continue_the_same_search(tmp_path):
    name = trials_of(tmp_path, WEIGHTS).name
    assert trials_of(tmp_path, WEIGHTS, "search.trials=50", "search.workers=2").name == name
    assert trials_of(tmp_path, WEIGHTS, "algo.steps=9").name != name


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("search.objectives=test/ledger/accuracy", "'dev/accuracy'"),
        ("search.objectives=train/reward", "'dev/accuracy'"),
        ("search.objectives=dev/accuracy_zh", "needs dev problems in zh"),
        ("search.trails=3", "Did you mean 'search.trials'"),
        ("search.space.reward.alpah2=interval(0,1)", "Did you mean 'reward.alpha2'"),
        ("search.space.reward.alpha2=0.5", "is not a range"),
        ("search.space.reward.alpha2=interval(2,0)", "from low to high"),
        ("search.space.algo.lr=interval(0,1)", "algo.lr reaches 0"),
        ("search.space.seed=0,1", "would choose luck"),
        ("search.space.eval.temperature=0,1", "cannot be searched"),
        ("search.space.corpus.tries=1,3", "changes what the objective measures"),
        ("search.space.workflow=none,dianjin", "not a setting of training"),
        ("search.final_seeds=[0,1]", "must all be fresh"),
        ("seed=0,1", "one arm and one seed"),
        ("algo=dpo", "Nothing is left to search"),
        ("algo=sft", "needs an RL `algo`"),
        ("data.dev_share=0", "no dev problems"),
    ],
)
def test_a_search_that_cannot_work_is_refused_by_name(tmp_path, word, message):
    assert message in finsweep(tmp_path, "train", WEIGHTS, "model=tiny", word, expect=2).text
    assert not list(tmp_path.glob("outputs/*/jobs"))


def test_a_dry_run_shows_the_space_and_writes_nothing(tmp_path):
    text = finsweep(tmp_path, "train", WEIGHTS, "model=tiny", "dry_run=true", "search.trials=12").text
    assert "12 trials" in text and "reward.alpha3: 0 to 1, starting at 0.1" in text
    assert "reward.alpha4 is held fixed" in text and "grpo (seed 3)" in text
    assert not list(tmp_path.iterdir())
