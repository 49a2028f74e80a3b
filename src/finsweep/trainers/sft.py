"""Supervised fine-tuning on the verified responses."""

import math

import numpy as np
import trl

from finsweep.prompts import Prompt
from finsweep.records import Problem
from finsweep.trainers.training import Training


def train_sft(training: Training) -> None:
    def row(problem: Problem) -> tuple[Prompt, dict[str, np.ndarray]]:
        example = training.encoder.example(problem)
        ids = np.array(example.prompt.ids + example.target, dtype=np.int32)
        labels = np.where(np.arange(len(ids)) < len(example.prompt.ids), -100, ids)
        return example.prompt, {"input_ids": ids, "labels": labels}

    sft = training.cfg.sft
    rows = training.encode(row, sft.steps and sft.steps * sft.batch)
    steps = sft.steps or math.ceil((sft.epochs or 1) * len(rows) / sft.batch)
    if steps == 1:  # Only now is it known that `epochs` come to a single step, which has no warm-up.
        sft = sft.model_copy(update={"warmup": 0.0})
    training.fit(trl.SFTTrainer, trl.SFTConfig, rows, settings=sft, max_steps=steps)
