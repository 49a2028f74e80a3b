"""Pairs of a right and a wrong response, made once for the arms that differ only in how they learn them."""

from typing import TYPE_CHECKING, Self

from finsweep.config.root import Config
from finsweep.disk import write_json
from finsweep.stages.base import Checkpoint, Rows, grader_inputs, training_inputs
from finsweep.stages.context import Context
from finsweep.stages.training import TrainingStage
from finsweep.store import Record

if TYPE_CHECKING:
    from finsweep.trainers.training import Training

FILE = "pairs.json"


class Pairs(TrainingStage):
    version = 1
    trains = False
    artifact = "dataset"

    @classmethod
    def plan(cls, cfg: Config, start: Checkpoint, rows: Rows, settings: Record) -> Self:
        sampled = settings["pairs"] == "sampled" or (settings["pairs"] == "auto" and not rows.paired)
        inputs = training_inputs(cfg, start, rows) | {"version": cls.version, "algo": settings}
        work = {"problems": 0, "trained_tokens": 0} | (
            {} if sampled else {"rollouts": 0, "generated_tokens": 0}
        )
        inputs |= grader_inputs(cfg) if sampled else {}
        return cls.new("pairs", inputs, work, model=start.folder, problems=rows.path)

    def train(self, training: "Training", context: Context) -> None:
        from finsweep.trainers.pairs import make_pairs

        training.grader, training.only_draws = context.grader(), True
        write_json(training.session.work / FILE, make_pairs(training, self.inputs["algo"]["pairs"]))
