"""Weights & Biases. It only gets copies of local records, so nothing here may fail or hold up a run."""

from finsweep.tracking.run import Identity, WandbRun, agent_variables
from finsweep.tracking.tracker import Ending, Tracker

__all__ = ["Ending", "Identity", "Tracker", "WandbRun", "agent_variables"]
