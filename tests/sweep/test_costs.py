"""Equal work, what a sweep says it cost, and sweeps with no SFT."""

import shutil

import pandas as pd
import pytest
from support.sweeps import TINY, finsweep, jobs
from support.training import tuned

from finsweep.report.costs import unequal_work
from finsweep.sweep.compose import Composer


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ([], (40, 8)),
        (["limit=4"], (1, 1)),
        (["limit=4", "algo.batch=1", "sft.batch=1"], (4, 2)),
        (["limit=4", "algo.steps=9", "sft.steps=9"], (9, 9)),
        (["limit=1000"], (40, 8)),
        (["limit=4", "model=qwen3_8b"], (None, 1)),
    ],
)
def test_limit_shortens_only_the_default_steps(words, steps):
    for arm in Composer().arms(["algo=grpo,ppo,dpo", *words]):
        assert (arm.config.sft.steps, arm.config.algo.steps) == steps


def test_the_dry_run_shows_each_arms_work(tmp_path):
    text = finsweep(tmp_path, "train", "-m", "algo=grpo,ppo,dapo,gspo", *TINY, "dry_run=true").text
    rows = [line.split() for line in text.partition("Work per run")[2].splitlines()[3:9]]
    assert rows == [
        ["Base", "0", "0"],
        ["SFT", "96", "0"],
        *([name, "12", "96"] for name in ("GRPO", "PPO", "DAPO", "GSPO")),
    ]
    assert "differ in work" not in text


@pytest.mark.parametrize(("rollouts", "flagged"), [(110, False), (111, True), (None, False)])
def test_a_tenth_more_rollouts_is_unequal(rollouts, flagged):
    costs = pd.DataFrame({"method": ["sft", "a", "b"], "rollouts": [0, 100, rollouts]})
    assert bool(unequal_work(costs, {"a": "A", "b": "B"})) == flagged


def test_rl_starts_from_a_users_checkpoint_and_the_table_goes_by_its_name(tmp_path):
    shutil.copytree(tuned(), tmp_path / "my-sft")
    words = [
        "train",
        "-m",
        "algo=grpo,dpo",
        *TINY,
        "model.name=my-sft",
        "sft=none",
        "algo.steps=2",
        "out=out",
    ]
    text = finsweep(tmp_path, *words, "eval.max_new_tokens=40").text
    assert not (tmp_path / "store/sft").exists() and list(jobs(tmp_path / "out")) == [
        "base",
        "grpo-seed0",
        "dpo-seed0",
    ]
    table = (tmp_path / "out/report/table.md").read_text()
    assert [line.split(" | ")[0] for line in table.splitlines()[2:5]] == [
        "| my-sft",
        "| my-sft + GRPO",
        "| my-sft + DPO",
    ]
    assert "vs my-sft" in text
    finding = "64 rollouts a run for my-sft + GRPO, against 0 for my-sft + DPO"
    assert finding in " ".join(text.split()) and finding in (tmp_path / "out/report/index.html").read_text()

    costs = pd.read_parquet(tmp_path / "out/costs.parquet").set_index("method")
    assert list(costs) == [
        "seed",
        "problems",
        "rollouts",
        "generated_tokens",
        "trained_tokens",
        "device_seconds",
        "usd",
        "trials",
    ]
    assert costs[["problems", "rollouts"]].to_numpy().tolist() == [[0, 0], [8, 64], [8, 0]]
    lengths = (
        pd.read_parquet(tmp_path / "out/curves.parquet").query("metric == 'train/response_tokens'").value
    )
    assert costs.generated_tokens["grpo"] == costs.trained_tokens["grpo"] == 32 * lengths.sum()
    assert (costs.device_seconds > 0).all() and costs.trained_tokens["dpo"] > 0
    finsweep(tmp_path, "export", "out", "grpo", "--out", "exported")


def test_with_and_without_sft_each_meets_its_own_start(tmp_path):
    text = finsweep(tmp_path, "train", "-m", "sft=default,none", *TINY, "algo.steps=1", "out=out").text
    pairs = pd.read_csv(tmp_path / "out/report/differences.csv").set_index("method").baseline
    assert (pairs["grpo sft=default"], pairs["grpo sft=none"]) == ("sft", "base")
    assert "SFT + GRPO" in text and "tiny + GRPO" in text
    assert "would train nothing" in finsweep(tmp_path, "train", "algo=sft", "sft=none", expect=2).text
