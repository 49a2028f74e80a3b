"""Searches that really train."""

import json
import os
import random
import shutil
import signal
from collections import Counter

import pandas as pd
import pytest
from optuna.trial import TrialState
from support.searches import WEIGHTS, request_of, study_in
from support.sweeps import TINY, finish, finsweep, jobs, start, stored, until

from finsweep.disk import read_lines
from finsweep.launch.job import Job
from finsweep.report import compare

REWARDS = """
import os, signal
def fine(problem, response): return len(response) % 2
def crash(problem, response): os.kill(os.getpid(), signal.SIGKILL)
def nan(problem, response): return float("nan")
"""
STUDY = """
overrides: [algo.steps=2, algo.max_new_tokens=8, eval.max_new_tokens=8, reward.extra.own._target_=faulty.fine]
search:
  space:
    reward.extra.own._target_: choice(faulty.fine, faulty.crash, faulty.nan)
  workers: 2
  final_seeds: [5]
"""
BAD_START = (
    *(WEIGHTS, "reward.alpha1=-1", "search.space.reward.alpha1=interval(-2,2)"),
    *("model=tiny", "wandb.mode=disabled", "data.sources={codes:{train:codes.csv,test_share:0.1}}"),
    *("data.mix={codes:1}", "data.dev_share=0.1", "sft.steps=60", "algo.steps=20", "algo.lr=1e-3"),
    *("algo.max_new_tokens=16", "eval.max_new_tokens=16"),
)


def write_codes(folder):
    """Four questions with fixed answers. The teacher gets three in five wrong, so RL has much to gain."""
    rng, rows = random.Random(0), []
    for number in range(600):
        gold, name = rng.choice(list(enumerate(("revenue", "cash", "debt", "equity"), 10)))
        taught = gold + 10 * (rng.random() < 0.6)
        context = f"Statement {number // 25} {number % 25}"
        rows.append([context, f"Code of {name}?", gold, "Known.", taught])
    table = pd.DataFrame(rows, columns=["context", "question", "gold", "trace", "response"])
    table.to_csv(folder / "codes.csv", index=False)


def trial_jobs(out):
    found = [Job.load(path.parent) for path in out.glob("jobs/trial-*/job.json")]
    return sorted(found, key=lambda job: int(job.name.split("-")[1]))


def logged_steps(job):
    stage = job.stages[-1]
    folder = job.store.path(stage) if job.store.has(stage) else job.store.work(stage)
    return [row["step"] for row in read_lines(folder / "metrics.jsonl")]


def test_a_crashed_or_nan_trial_fails_alone(tmp_path):
    (tmp_path / "faulty.py").write_text(REWARDS)
    (tmp_path / "mine.yaml").write_text(STUDY)
    text = finsweep(tmp_path, "train", "+sweep=mine.yaml", *TINY, "out=out").text
    fates = {t.params["reward.extra.own._target_"]: t for t in study_in(tmp_path / "out").trials}
    assert {name: trial.state.name for name, trial in fates.items()} == {
        "faulty.fine": "COMPLETE",
        "faulty.crash": "FAIL",
        "faulty.nan": "FAIL",
    }
    assert "SIGKILL" in fates["faulty.crash"].user_attrs["cause"]
    assert "finite number" in text and "3 trials: 1 complete, 2 failed" in text
    assert set(jobs(tmp_path / "out")) == {"base", "sft-seed5", "grpo-seed5"}
    assert "Search history" in (tmp_path / "out/report/index.html").read_text()

    again = finsweep(tmp_path, "train", "+sweep=mine.yaml", *TINY, "out=out").text
    assert "0 to run" in again and len(study_in(tmp_path / "out").trials) == 3


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    write_codes(folder)
    print(
        finsweep(
            folder, "train", *BAD_START, "search.trials=12", "search.final_seeds=[1,2]", "out=pruned"
        ).text
    )
    return folder


@pytest.mark.slow
def test_the_search_leaves_a_bad_weight_and_the_gain_holds_on_fresh_seeds(searched):
    out = searched / "pruned"
    study = study_in(out)
    assert study.trials[0].params["reward.alpha1"] == -1
    assert study.best_params["reward.alpha1"] > 0 and study.best_value > study.trials[0].value + 0.3
    assert len({job.stages[1].key for job in trial_jobs(out)}) == 1

    manifest, results = json.loads((out / "sweep.json").read_text()), pd.read_parquet(out / "results.parquet")
    assert manifest["baseline"] == "grpo reward.alpha1=-1 reward.alpha2=1.0 reward.alpha3=0.1"
    assert set(results["seed"].dropna()) == {1, 2}
    gaps = compare(out)
    (gain,) = gaps[gaps["method"].str.startswith("grpo")].itertuples()
    assert gain.baseline == manifest["baseline"] and gain.diff > 0.3
    assert [section["title"] for section in manifest["sections"]] == ["Search history", "Importance"]

    again = request_of(searched, "+sweep=pruned/winner.yaml", "seed=1")[0].config
    (won,) = (job for job in jobs(out).values() if (job.method, job.seed) == (gain.method, 1))
    assert (again.reward, again.algo, again.data) == (won.config.reward, won.config.algo, won.config.data)


@pytest.mark.slow
def test_pruning_lands_on_its_step_and_saves_two_fifths_of_them(searched):
    pruned = trial_jobs(searched / "pruned")
    for job, trial in zip(pruned, study_in(searched / "pruned").trials, strict=True):
        if trial.state == TrialState.PRUNED:
            assert logged_steps(job)[-1] == trial.last_step and trial.last_step in (4, 12)
            assert job.status().state == "pruned"
            assert not (job.store.work(job.stages[-1]) / "checkpoints").exists()
    taken = sum(logged_steps(job)[-1] for job in pruned)

    words = ("search.trials=12", "search.prune=false", "search.final_seeds=[1]", "out=whole")
    finsweep(searched, "train", *BAD_START, *words)
    whole = sum(logged_steps(job)[-1] for job in trial_jobs(searched / "whole"))
    print(f"{taken} steps with pruning, {whole} without")
    assert whole == 240 and taken <= 0.6 * whole


@pytest.mark.slow
def test_a_killed_search_ends_as_an_unbroken_one_does(searched, tmp_path):
    write_codes(tmp_path)
    for kind in ("model", "sft"):
        shutil.copytree(searched / "store" / kind, tmp_path / "store" / kind)
    words = (*BAD_START, "search.trials=3", "search.final_seeds=[1]", "model.checkpoint_seconds=0", "out=out")
    process = start(tmp_path, "train", *words)
    until(
        lambda: stored(tmp_path / "store", "rl") and list(tmp_path.glob("store/rl/*.work/checkpoints/step-*"))
    )
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, expect=-signal.SIGKILL)
    assert [trial.state.name for trial in study_in(tmp_path / "out").trials] == ["COMPLETE", "RUNNING"]
    until(lambda: "trial 1 (seed 0): failed" in finsweep(tmp_path, "status", "out").text, 30)

    finsweep(tmp_path, "train", *words)
    ours, unbroken = study_in(tmp_path / "out").trials, study_in(searched / "pruned").trials[:3]
    assert [(t.params, t.state, t.intermediate_values) for t in ours] == [
        (t.params, t.state, t.intermediate_values) for t in unbroken
    ]
    for job in trial_jobs(tmp_path / "out"):
        assert Counter(logged_steps(job))[1] == 1  # It went on from its checkpoint.


@pytest.mark.slow
def test_a_detached_search_writes_its_report(searched):
    words = (*BAD_START, "search.trials=1", "search.final_seeds=[1]", "launch.detach=true", "out=detached")
    assert "Started" in finish(start(searched, "train", *words))
    until(lambda: "Every answer" in (searched / "detached/log.txt").read_text())
    assert (searched / "detached/report/index.html").exists()
