"""Supervised fine-tuning."""

from typing import TYPE_CHECKING, Self

from finsweep.config.root import Config
from finsweep.stages.base import Checkpoint, Rows, training_inputs
from finsweep.stages.context import Context
from finsweep.stages.training import TrainingStage

if TYPE_CHECKING:
    from finsweep.trainers.training import Training


class SFT(TrainingStage):
    version = 1

    @classmethod
    def plan(cls, cfg: Config, base: Checkpoint, rows: Rows) -> Self:
        inputs = training_inputs(cfg, base, rows) | {"version": cls.version, "sft": cfg.sft.identity()}
        work = {
            "problems": cfg.sft.steps and cfg.sft.steps * cfg.sft.batch,
            "rollouts": 0,
            "generated_tokens": 0,
        }
        return cls.new("sft", inputs, work, model=base.folder, problems=rows.path)

    def train(self, training: "Training", context: Context) -> None:
        from finsweep.trainers.sft import train_sft

        train_sft(training)
