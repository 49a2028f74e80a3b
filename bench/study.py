"""Time a whole study on FinQA rows beside a plain TRL script that does the same, each from a cold start."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

from finsweep import prompts
from finsweep.data import load_problems
from finsweep.sweep.manifest import Manifest

SETTINGS = [
    *("data=finqa", "reward=dianjin", "wandb.mode=disabled"),
    *("sft.batch=1", "algo.batch=1", "algo.dev_every=0", "algo.max_new_tokens=96", "eval.max_new_tokens=96"),
]


def timed(command: list[object], folder: Path) -> tuple[float, float]:
    """Wall seconds, and the peak gigabytes of the whole process tree, shared pages counted once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=sys.stderr)
    while process.poll() is None:
        try:
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(getattr(m := p.memory_full_info(), "pss", m.rss) for p in tree))
            process.wait(2)
        except psutil.Error:
            continue
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak / 1e9


def peer_inputs(out: Path) -> dict:
    """The rows and settings that our sweep used, with prompts and targets as text."""
    jobs = {job.method.split()[0]: job for job in Manifest.load(out).load_jobs(out)}
    cfg = jobs["grpo"].config

    def rows(kind: str) -> list[dict]:
        return [
            {
                "prompt": prompts.messages(p, cfg.prompt),
                "target": prompts.target(p, cfg.prompt),
                "gold": p.gold,
            }
            for p in load_problems(next(s for s in jobs["grpo"].stages if s.kind == kind).reads["problems"])
        ]

    resolved = {name: job.config.resolved() for name, job in jobs.items()}
    return {
        "model": jobs["base"].stages[0].reads["model"],
        "lora_rank": cfg.model.lora_rank,
        "sft": resolved["sft"]["sft"],
        "grpo": resolved["grpo"]["algo"],
        "dpo": resolved["dpo"]["algo"],
        "max_new_tokens": cfg.eval.max_new_tokens,
        "train": rows("sft"),
        "test": rows("answers"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder holding finqa/train.json and test.json"
    )
    parser.add_argument("--rows", type=int, default=12, help="SFT rows, and test items")
    parser.add_argument("--steps", type=int, default=3, help="GRPO steps, and DPO steps")
    parser.add_argument("overrides", nargs="*", help="further overrides, such as model=tiny")
    options = parser.parse_args()
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
    sizes = [f"limit={options.rows}", f"sft.steps={options.rows}", f"algo.steps={options.steps}"]
    words = [*SETTINGS, *sizes, f"data_dir={options.data.absolute()}", "out=out", *options.overrides]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "study.yaml").write_text("arms: [[algo=grpo, algo.beta=0], [algo=dpo]]")
        ours = timed(
            [Path(sys.executable).with_name("finsweep"), "train", "+sweep=study.yaml", *words], folder
        )
        (folder / "inputs.json").write_text(json.dumps(peer_inputs(folder / "out")))
        peer = timed(
            [sys.executable, Path(__file__).absolute().with_name("study_peer.py"), "inputs.json"], folder
        )
        curves, results = (pd.read_parquet(folder / f"out/{name}.parquet") for name in ("curves", "results"))
    skipped = curves[curves.metric == "train/no_signal"].value.mean()
    print(f"Plain TRL {peer[0]:.0f} s, {peer[1]:.1f} GB; finsweep {ours[0]:.0f} s, {ours[1]:.1f} GB")
    print(f"Speed-up {peer[0] / ours[0]:.1f}x; {skipped:.0%} of GRPO's groups skipped")
    print(f"finsweep generated {results.response_tokens.sum()} tokens in scoring")


if __name__ == "__main__":
    main()
