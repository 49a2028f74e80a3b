"""Made-up results and sweep folders for the report's tests."""

import json

import numpy as np
import pandas as pd

GAINS = {"base": -0.2, "sft": 0.0, "grpo": 0.08, "ppo": 0.01, "dpo": -0.005}


def verdicts(**methods):
    """One run per method, from lists of verdicts."""
    rows = [(method, f"q{i}", value) for method, values in methods.items() for i, value in enumerate(values)]
    return pd.DataFrame(rows, columns=["method", "item", "correct"])


def from_counts(both, only_a, only_b, neither):
    """Two checkpoints, `a` and `sft`, with this paired table."""
    counts = [both, only_a, only_b, neither]
    return verdicts(sft=np.repeat([1, 0, 1, 0], counts), a=np.repeat([1, 1, 0, 0], counts))


def results(gains=GAINS, seeds=3, sizes=None):
    """Rows as a sweep writes them, with three questions to a document."""
    rng, frames = np.random.default_rng(0), []
    for benchmark, n in (sizes or {"finqa": 600, "xbrl_math": 300}).items():
        hardness, lengths = rng.random(n), rng.lognormal(7, 0.8, n).astype(int)
        for method, gain in gains.items():
            for seed in [None] if method == "base" else range(seeds):
                right = np.where(rng.random(n) < 0.15, rng.random(n), hardness) < 0.6 + gain
                answers = np.where(right, np.arange(n), -1).astype(str)
                run = {"method": method, "seed": seed, "benchmark": benchmark, "sample": 0, "correct": right}
                run |= {
                    "item": [f"q{i}" for i in range(n)],
                    "cluster": [f"{benchmark}{i // 3}" for i in range(n)],
                }
                run |= {"question": [f"By how much did revenue of unit {i} grow?" for i in range(n)]}
                run |= {"response": [f"Says {method}: it grew by {answer}." for answer in answers]}
                run |= {"gold": np.arange(n).astype(str), "extracted": answers}
                run |= {"reason": np.where(right, "equal to the gold", "far from the gold")}
                run |= {"cut_off": ~right & (rng.random(n) < 0.05), "well_formed": rng.random(n) < 0.97}
                run |= {"shortened": False, "contaminated": False, "private": False, "calls": 1}
                run |= {"context_tokens": lengths, "prompt_tokens": lengths + 40}
                run |= {
                    "response_tokens": int(300 + 900 * gain),
                    "grader": "rules v1",
                    "max_new_tokens": 1024,
                }
                frames.append(pd.DataFrame(run))
    return pd.concat(frames, ignore_index=True).astype({"seed": "Int64", "correct": "boolean"})


def write_sweep(folder, rows, no_signal=0.3, **record):
    """A finished sweep folder around `rows`; `record` adds to sweep.json or replaces its keys."""
    folder.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(folder / "results.parquet")
    rng, runs, curves = np.random.default_rng(0), [], []
    for i, (method, seed) in enumerate(rows[["method", "seed"]].drop_duplicates().to_numpy()):
        seed = None if pd.isna(seed) else int(seed)
        (folder / f"run{i}.yaml").write_text(f"seed: {seed}\nrun: {i}\n")
        runs.append({"method": method, "seed": seed, "state": "done", "config": f"run{i}.yaml"})
        runs[-1] |= {"checkpoint": f"store/weights{i}", "cost": {"seconds": 100 + 40 * i, "usd": 0}}
        for step in range(1, 21 * (seed is not None)):
            rise = 1 - np.exp(-step / (4 + i)) + rng.normal(0, 0.03)
            values = {"train/loss": 2 - rise}
            if method != "sft":
                values = {"train/reward": rise, "train/kl": rise / 50, "train/no_signal": no_signal}
                values |= {"reward/accuracy": 0.7 * rise, "reward/format": 0.5 + rise / 2}
            stage = "sft" if method == "sft" else "rl"
            curves += [(method, seed, stage, step, metric, value) for metric, value in values.items()]
    columns = ["method", "seed", "stage", "step", "metric", "value"]
    pd.DataFrame(curves, columns=columns).to_parquet(folder / "curves.parquet")
    sweep = {"version": 1, "name": "algorithms", "command": "finsweep train -m algo=grpo,ppo,dpo"}
    (folder / "sweep.json").write_text(json.dumps(sweep | {"baseline": "sft", "runs": runs} | record))
    return folder
