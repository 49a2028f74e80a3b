"""The algorithms, one file each, and what a user's own builds on. They load torch only to train."""

from finsweep.algorithms.base import Algorithm
from finsweep.trainers.records import Response, Responses, Rollouts, Tokens, zero_without_advantage

__all__ = ["Algorithm", "Response", "Responses", "Rollouts", "Tokens", "zero_without_advantage"]
