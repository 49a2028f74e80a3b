"""How much work a stage does."""

from collections import Counter
from typing import Any

import torch

from finsweep.trainers.distributed import together
from finsweep.trainers.supervisor import Measure, Supervisor

_UNITS = ("rollouts", "generated_tokens", "trained_tokens")


class WorkCounter:
    """Each step's counts are logged as `work/*`, so a checkpoint keeps them and no step counts twice."""

    def __init__(self) -> None:
        self.step: Counter[str] = Counter()
        """What this rank has done in the step under way."""
        self._finished = dict.fromkeys(("problems", *_UNITS), 0)

    def watching(self, model: torch.nn.Module) -> Measure:
        """Count the tokens that have a label in the model's passes with a gradient."""

        def count(_: Any, args: Any, kwargs: dict[str, Any]) -> None:
            if torch.is_grad_enabled() and kwargs.get("labels") is not None:
                self.step["trained_tokens"] += int((kwargs["labels"] != -100).sum())

        def measure(step: int) -> dict[str, float]:
            counts = sum(together(self.step.copy), Counter[str]())
            self.step.clear()
            return {f"work/{unit}": counts[unit] for unit in _UNITS} if step else {}

        model.register_forward_pre_hook(count, with_kwargs=True)
        return measure

    def finish(self, run: Supervisor, problems: int) -> None:
        """A unit that some step did not log is left out: an earlier release began the run."""
        logged = {unit: run.values(f"work/{unit}") for unit in _UNITS}
        whole = {unit: int(sum(values)) for unit, values in logged.items() if len(values) == run.steps}
        self._finished = {"problems": problems} | whole

    def totals(self, drawn: Counter[str]) -> dict[str, int]:
        return {unit: count + drawn[unit] for unit, count in self._finished.items()}
