"""Kills, rivals and a full disk lose nothing."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest
from support.sweeps import TINY, finish, finsweep, jobs, start, stored, until

pytestmark = pytest.mark.slow
SWEEP = (
    "train",
    "-m",
    "algo=grpo,ppo,dpo",
    *TINY,
    "sft.steps=40",
    "algo.steps=6",
    "model.checkpoint_seconds=0",
)


def outcome(out):
    """Everything that a sweep found, down to the bytes of the trained weights."""
    weights = {
        name: (job.store.path((job.trained or job.stages[:1])[-1]) / "model/model.safetensors").read_bytes()
        for name, job in jobs(out).items()
    }
    curves = pd.read_parquet(out / "curves.parquet").sort_values(["method", "step", "metric"])
    return weights, pd.read_parquet(out / "results.parquet").to_json(), curves.to_json(orient="records")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    finsweep(folder, *SWEEP, "out=out")
    result = outcome(folder / "out")
    assert len(set(result[0].values())) == 5, "every arm must really train"
    seconds = sum(
        json.loads(path.read_text())["cost"]["seconds"] for path in folder.glob("store/*/*/stage.json")
    )
    return result, seconds


def working(folder, since):
    """Whether a job has begun a stage since the given time."""
    paths = [path for path in folder.glob("out/jobs/*/status.json") if path.stat().st_mtime > since]
    return any(json.loads(path.read_text())["stage"] for path in paths)


def test_twenty_kills_change_nothing(tmp_path, undisturbed):
    expected, seconds = undisturbed
    chance, kills = random.Random(0), 0
    while kills < 20:
        started = time.time()
        with start(tmp_path, *SWEEP, "out=out") as sweep:
            # Most of a run this small is imports, so the clock starts when the work does.
            until(lambda: sweep.poll() is not None or working(tmp_path, started))  # noqa: B023
            time.sleep(chance.uniform(0, seconds / 10))
            if sweep.poll() is None:
                os.killpg(sweep.pid, signal.SIGKILL)
                kills += 1
                continue
        assert outcome(tmp_path / "out") == expected
        shutil.rmtree(tmp_path / "store")
    finish(start(tmp_path, *SWEEP, "out=out"))
    assert outcome(tmp_path / "out") == expected


def test_two_sweeps_on_one_store_train_each_stage_once(tmp_path, undisturbed):
    for sweep in [start(tmp_path, *SWEEP, f"out={out}") for out in "ab"]:
        finish(sweep)
    trained = stored(tmp_path / "store", "sft") + stored(tmp_path / "store", "rl")
    assert [len((stage / "attempts.jsonl").read_text().split()) for stage in trained] == [1] * 4
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b") == undisturbed[0]


def test_a_job_saves_and_stops_when_its_sweep_is_killed(tmp_path, undisturbed):
    with start(tmp_path, *SWEEP, "out=out", "model.checkpoint_seconds=999") as sweep:
        until(lambda: any(path.stat().st_size for path in tmp_path.glob("store/sft/*.work/metrics.jsonl")))
        sweep.kill()
    job = jobs(tmp_path / "out")["sft-seed0"]
    until(lambda: job.status().state == "stopped")
    assert "stopped: sft" in finsweep(tmp_path, "status", "out").text
    finsweep(tmp_path, *SWEEP, "out=out")
    assert outcome(tmp_path / "out") == undisturbed[0]


def test_a_detached_sweep_runs_the_code_as_submitted_and_writes_its_report(tmp_path):
    (reward := tmp_path / "as_submitted.py").write_text("def score(problem, response):\n    return 0.25\n")
    own = "reward.extra.mine._target_=as_submitted.score"
    finish(
        start(
            tmp_path, "train", *TINY, "algo.steps=2", own, "launch.detach=true", "launch.ranks=2", "out=out"
        )
    )
    reward.write_text("raise SystemExit('edited')\n")
    assert not (tmp_path / "out/results.parquet").exists()
    until(lambda: "Every answer" in (tmp_path / "out/log.txt").read_text())
    curves = pd.read_parquet(tmp_path / "out/curves.parquet")
    assert set(curves[curves.metric == "reward/mine"].value) == {0.25}
    assert (tmp_path / "out/report/index.html").exists()


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield lambda: subprocess.run(["mount", "-o", "remount,size=200m", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_named_and_damages_nothing(tmp_path, undisturbed):
    with small_disk(tmp_path / "disk", "4m") as enlarge:
        words = (*SWEEP, "store=disk/store", "out=disk/out")
        assert "The disk is full" in finsweep(tmp_path, *words, expect=1).text
        enlarge()
        finsweep(tmp_path, *words)
        assert outcome(tmp_path / "disk/out") == undisturbed[0]
