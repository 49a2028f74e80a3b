"""Runs the training stages on the tiny model."""

import gc
import tempfile
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file

from finsweep.config.data import LedgerConfig
from finsweep.config.llm import JudgeConfig
from finsweep.config.training import DPO, ModelConfig, PromptConfig, RewardConfig, SFTConfig
from finsweep.data.sources import ledger
from finsweep.grading import Grader
from finsweep.models import tiny
from finsweep.trainers.stages import Session, make_pairs, train_rl, train_sft

TINY = ModelConfig(name="tiny", scale="tiny", lora_rank=0, micro_batch=128)
LORA = TINY.model_copy(update={"lora_rank": 4})
PROMPT = PromptConfig()

_scratch = tempfile.TemporaryDirectory()
gc.freeze()  # Each trainer collects garbage, which would walk the objects of every import.


def problems(count=48, split="train", **settings):
    return list(ledger.generate(LedgerConfig(train=count, test=count, **settings), split))


def rules():
    return Grader(JudgeConfig(), Path(_scratch.name) / "cache")


@cache
def base():
    """The folder of the untrained model."""
    tiny.build(Path(_scratch.name) / "base", TINY)
    return Path(_scratch.name) / "base"


@cache
def tuned():
    """The folder of a model that follows the format about half the time, so that its rewards vary."""
    return Run(Path(_scratch.name) / "tuned").sft(problems(), steps=60, batch=8, lr=1e-2).model


class Run:
    """One stage in the folder `work`. Keeps what it logged and returned."""

    def __init__(self, work, model=TINY, prompt=PROMPT, grader=None, **session):
        self.settings = {"model": model, "prompt": prompt}
        self.grader, self.model, self.logged = grader or rules(), work / "model", {}
        self.session = Session(work, log=self.logged.__setitem__, **session)

    def sft(self, rows, parent=None, **sft):
        sft = SFTConfig(**sft)
        self.stats = train_sft(parent or base(), rows, sft=sft, session=self.session, **self.settings)
        return self

    def rl(self, algo, rows, parent=None, dev=(), **reward):
        parent, shared = parent or tuned(), {"algo": algo, "grader": self.grader, **self.settings}
        if isinstance(algo, DPO) and not isinstance(rows[0], dict):
            rows, _ = make_pairs(parent, rows, seed=self.session.seed, **shared)
        self.stats = train_rl(
            parent, rows, dev, reward=RewardConfig(**reward), session=self.session, **shared
        )
        return self

    def curve(self, metric):
        return [metrics[metric] for metrics in self.logged.values() if metric in metrics]


def weights(folder):
    return torch.cat([x.flatten() for _, x in sorted(load_file(folder / "model.safetensors").items())])
