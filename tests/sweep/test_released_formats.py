"""What a released finsweep stored still opens, whole."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.sweeps import TINY, finsweep, jobs, stored

ROOT = Path(__file__).parents[2]
RELEASES = ["1bb4d9f"]
SWEEP = ("train", "-m", "algo=grpo,dr_grpo,dpo,ppo,gspo", *TINY, "algo.steps=2")


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASES)
def test_a_released_store_and_sweep_are_reported_exported_cleaned_and_reused(commit, tmp_path):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs a git checkout with its history")
    (old := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
    environment = os.environ | {"PYTHONPATH": str(old / "src")}
    subprocess.run(
        [sys.executable, old / "train.py", *SWEEP[1:], "out=old"], cwd=tmp_path, env=environment, check=True
    )
    assert not (tmp_path / "old/costs.parquet").exists(), "the release must be what ran"
    store, table = contents(tmp_path / "store"), (tmp_path / "old/report/table.csv").read_text()

    shutil.rmtree(tmp_path / "old/report")
    finsweep(tmp_path, "report", "old")
    assert (tmp_path / "old/report/table.csv").read_text() == table
    assert "7 done" in finsweep(tmp_path, "status", "old").text
    for job in list(jobs(tmp_path / "old").values())[1:]:
        finsweep(tmp_path, "export", "old", job.method, "--out", job.name)
        trained = job.store.path(job.trained[-1]) / "model/model.safetensors"
        assert (tmp_path / job.name / "model.safetensors").read_bytes() == store[trained]
    assert "Removed 0 folders" in finsweep(tmp_path, "clean", "--delete").text
    assert contents(tmp_path / "store") == store

    # PPO has another critic, and GSPO's two steps are now two batches. Nothing else is trained again.
    finsweep(tmp_path, *SWEEP, "out=new")
    before, after = (
        {j.method: [s.key for s in j.stages] for j in jobs(tmp_path / out).values()} for out in ("old", "new")
    )
    assert {method for method in after if after[method] != before[method]} == {"ppo", "gspo"}
    assert [len(stored(tmp_path / "store", kind)) for kind in ("sft", "pairs", "rl")] == [1, 1, 7]
    finsweep(tmp_path, "clean", "--delete")
    assert store.items() <= contents(tmp_path / "store").items()
    costs = pd.read_parquet(tmp_path / "new/costs.parquet").set_index("method")
    assert list(costs.rollouts) == [0, 0, 64, 64, 0, 64, 64]
    assert pd.isna(costs.generated_tokens["grpo"]) and costs.generated_tokens["ppo"] > 0
