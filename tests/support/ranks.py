"""Runs a training stage on several ranks, set up as a job's are.

Importing takes far longer than training the tiny model, so one process imports and forks fresh ranks.
"""

import multiprocessing
import os
import pickle
import socket
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from support.training import PROMPT, TINY, Run, problems

from finsweep.config.launch import LaunchConfig, VLLMConfig
from finsweep.config.training import ModelConfig
from finsweep.models.answering import answer
from finsweep.models.loading import load_encoder
from finsweep.models.vllm_engine import load_generator
from finsweep.sweep.compose import Composer
from finsweep.trainers import weights
from finsweep.trainers.distributed import join

PROBE = torch.arange(5, 45)[None]


@dataclass(frozen=True)
class Case:
    work: Path
    parent: Path
    algo: Any
    """An algorithm, or the settings of SFT."""
    rows: list
    launch: LaunchConfig
    model: ModelConfig = TINY
    dev: list = field(default_factory=list)
    seed: int = 0
    stop_at: int | None = None
    prepare: Callable[[Run], None] | None = None
    """Called in each rank before it trains."""


@dataclass
class Outcome:
    logged: dict
    error: Exception | None = None
    logits: Any = None
    """Of the trained policy on `PROBE`, before the export."""
    seconds: float = 0.0

    def curve(self, metric):
        return [metrics[metric] for metrics in self.logged.values() if metric in metrics]


def launch_profile(name, ranks, *overrides):
    return Composer().arms([f"launch={name}", f"launch.ranks={ranks}", *overrides])[0].config.launch


def succeeded(outcomes):
    """The main rank's outcome."""
    assert all(outcome and outcome.error is None for outcome in outcomes), outcomes
    return outcomes[0]


def answers(folder, mode, requests):
    """A set of answers for each sampling and seed, with vLLM in `mode`."""
    encoder = load_encoder(folder, ModelConfig(), PROMPT)
    model = load_generator(folder, ModelConfig(), VLLMConfig(mode=mode), encoder.window)
    return [set(answer(model, encoder, problems(16), *request)) for request in requests]


@contextmanager
def launcher(gpu=False):
    """Gives a function from a `Case` to each rank's `Outcome`, which is None for a rank that died."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda case: pool.submit(_launch, case, gpu).result()


def _launch(case, gpu):
    if not gpu:
        os.environ.update(CUDA_VISIBLE_DEVICES="", DS_ACCELERATOR="cpu")
        import_module("deepspeed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    case.work.mkdir(parents=True, exist_ok=True)
    files = [case.work / f"outcome-{rank}" for rank in range(case.launch.ranks)]
    context = multiprocessing.get_context("spawn" if gpu else "fork")
    ranks = [context.Process(target=_rank, args=(case, rank, port, file)) for rank, file in enumerate(files)]
    for process, file in zip(ranks, files, strict=True):
        file.unlink(missing_ok=True)
        process.start()
    deadline = time.monotonic() + (1200 if gpu else 120)
    for process in ranks:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
    return [pickle.loads(file.read_bytes()) if file.exists() else None for file in files]


def _rank(case, rank, port, file):
    size = str(case.launch.ranks)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=size, LOCAL_WORLD_SIZE=size)
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    warnings.simplefilter("ignore", FutureWarning)  # DeepSpeed draws one from torch at every step
    session = {"seed": case.seed, "trainer_args": join(case.launch), "vllm": case.launch.vllm}
    run = Run(case.work, case.model, should_stop=lambda: case.stop_at in run.logged, **session)
    outcome, export, start = Outcome(run.logged), weights.export, time.monotonic()

    def probe_and_export(trainer, *rest):
        trainer.model.eval()
        with torch.no_grad():
            logits = trainer.model_wrapped(input_ids=PROBE.to(trainer.args.device)).logits
        outcome.logits = logits.float().cpu().numpy()
        export(trainer, *rest)

    weights.export = probe_and_export
    if case.prepare:
        case.prepare(run)
    try:
        if isinstance(case.algo, dict):
            run.sft(case.rows, case.parent, **case.algo)
        else:
            run.rl(case.algo, case.rows, case.parent, case.dev)
    except Exception as error:
        traceback.print_exc()
        outcome.error = error
    outcome.seconds = time.monotonic() - start
    file.write_bytes(pickle.dumps(outcome))
