"""What the stages that train a model, or prepare for it, have in common."""

from abc import abstractmethod
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from finsweep import evaluate
from finsweep.data import load_problems
from finsweep.stages.base import RunStage
from finsweep.stages.context import Context
from finsweep.store import Record

if TYPE_CHECKING:
    from finsweep.trainers.training import Training


class TrainingStage(RunStage):
    runs_model = trains = True
    artifact = "model"

    @property
    def imports(self) -> list[str]:
        return ["finsweep.trainers.on_policy"]

    @abstractmethod
    def train(self, training: "Training", context: Context) -> None: ...

    def make(self, context: Context, work: Path) -> Record:
        from finsweep.models.matmul import fast_cpu_matmul
        from finsweep.trainers.training import Session, Training

        cfg, start, problems = context.cfg, Path(self.reads["model"]), load_problems(self.reads["problems"])
        launch: Any = context.should_stop, context.trainer_args, cfg.launch.vllm
        training = Training(
            cfg, start, problems, Session(work, cfg.seed, partial(context.log, work), *launch)
        )
        with fast_cpu_matmul():
            self.train(training, context)
        if self.trains:
            evaluate.remember_training(work / "model", start, problems)
        return training.report() | {"judge": training.grader.spend}
