"""The package as users install it, run from a folder of their own."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.sweeps import TINY

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_wheel_built_from_a_git_url_runs_a_sweep_with_a_users_config_reward_and_data(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env/bin"
    run(scripts / "pip", "install", *tmp_path.glob("*.whl"))

    home = tmp_path / "home"
    for name, text in {
        "mine/reward/brief.yaml": "extra: {brief: {_target_: brevity.score, weight: 0.5}}",
        "mine/data/sums.yaml": "mix: {ledger: 1}\nsources: {sums: {test: sums.csv}}",
        "mine/brevity.py": "def score(problem, response):\n    return 1 / (1 + len(response))",
        "sums.csv": "question,answer\nWhat is 1 + 1?,2\nWhat is 2 + 2?,4",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    own = ("--config-dir", "mine", "reward=brief", "data=sums", "algo.steps=2", "out=out")
    run(scripts / "finsweep", "train", "-m", "algo=grpo,ppo,dpo", *TINY, *own, cwd=home)
    results = pd.read_parquet(home / "out/results.parquet")
    assert set(results.benchmark) == {"ledger", "sums"} and results.method.nunique() == 5
    assert "reward/brief" in set(pd.read_parquet(home / "out/curves.parquet").metric)
    assert (home / "out/report/index.html").exists()
    run(scripts / "finsweep", "train", "+sweep=fin_o1_table4", "launch=zero3", "--cfg", cwd=home)
