"""Time finsweep's training and generation beside their peers, and print the table of docs/speed.md."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Row(NamedTuple):
    title: str
    peer: str
    target: float
    work: str
    sizes: tuple[int, int]
    layers: int | None = None


ROWS = {
    "grpo": Row("GRPO step, 950 + 64", "stock TRL", 5, "grpo", (950, 64)),
    "grpo-256": Row("GRPO step, 950 + 256", "stock TRL", 2.5, "grpo", (950, 256)),
    "long-prompt": Row("GRPO step, 8,192 + 256", "stock TRL", 5, "grpo", (8192, 256), layers=2),
    "long-trace": Row("GRPO step, 1,100 + 1,500", "stock TRL", 1.4, "grpo", (1100, 1500), layers=2),
    "ppo": Row("PPO step, 950 + 64", "sharing off", 4, "ppo", (950, 64)),
    "dpo": Row("DPO step, 950 + 64", "stock TRL", 1.7, "dpo", (950, 64)),
    "tatqa": Row("TAT-QA, 36 questions", "batched `generate`", 3, "tatqa", (36, 64)),
}
COLUMNS = ["Work", "Layers", "Peer", "Speed-up", "Target", "Total s", "Generation s", "Update s", "Peak GB"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    add("--data", type=Path, help="a folder holding tatqa/tatqa_dataset_dev.json, for the tatqa row")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub id or a folder")
    add(
        "--layers",
        type=int,
        help="cut every row's model to this many layers, and its vocabulary in proportion",
    )
    add("--threads", type=int, default=os.cpu_count(), help="default: one per core")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--bf16", action="store_true", help="compute in bf16")
    add("--cpu-time", action="store_true", help="count CPU seconds, for a busy machine; use with --threads 1")
    add(
        "--same-kernels",
        action="store_true",
        help="give the peer our matrix products, to measure sharing alone",
    )
    add("--peer-micro-batch", type=int, choices=[1, 2, 4, 8], default=1, help="the peer's rollouts per pass")
    add("--peer-eval-batch", type=int, default=6, help="the peer's prompts per batch")
    options = parser.parse_args()
    if "tatqa" in options.rows and not (
        options.data and (options.data / "tatqa/tatqa_dataset_dev.json").is_file()
    ):
        parser.error("the tatqa row needs --data, a folder holding tatqa/tatqa_dataset_dev.json")
    return options


def measure(row: Row, ours: bool, options: argparse.Namespace) -> Any:
    import speed_work  # Takes seconds, so only once the arguments are known to be good.

    # This process has only imported, so a fork is safe, and spares each side the imports.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        work, layers = getattr(speed_work, row.work), options.layers or row.layers
        return pool.submit(speed_work.run, work, ours, layers, row.sizes, options).result()


def cells(row: Row, options: argparse.Namespace) -> list[str]:
    ours, peer = measure(row, True, options), measure(row, False, options)
    if ours.tokens != peer.tokens:
        print(f"{row.title}: unequal work, {ours.tokens} tokens against {peer.tokens}", file=sys.stderr)

    def pair(theirs: float, mine: float) -> str:
        return f"{theirs:.1f} → {mine:.1f} ({theirs / mine:.1f}x)" if mine > 0.005 else "–"

    ratio = peer.seconds / ours.seconds
    return [
        *(row.title, str(options.layers or row.layers or "all"), row.peer, f"**{ratio:.1f}x**"),
        f"{row.target:g}x" + (" (missed)" if ratio < row.target else ""),
        f"{peer.seconds:.1f} → {ours.seconds:.1f}",
        pair(peer.generation, ours.generation),
        pair(peer.seconds - peer.generation, ours.seconds - ours.generation),
        f"{peer.peak_bytes / 1e9:.1f} → {ours.peak_bytes / 1e9:.1f}",
    ]


def main() -> None:
    options = parse()
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|", flush=True)
    for name in options.rows:
        print("|", " | ".join(cells(ROWS[name], options)), "|", flush=True)


if __name__ == "__main__":
    main()
