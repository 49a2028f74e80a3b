"""Weights & Biases. It only mirrors local records, so nothing here may fail or hold up a run."""

from finsweep.tracking.run import Identity, Run, agent_variables
from finsweep.tracking.tracker import Ending, Tracker

__all__ = ["Ending", "Identity", "Run", "Tracker", "agent_variables"]
