"""A study: the arms, seeds and tests of one file in `sweeps/`."""

from typing import Any, Literal

from finsweep.config.base import Section
from finsweep.config.search import SearchConfig


class Study(Section):
    """Every list of overrides here is written as on the command line, commas included."""

    description: str = ""
    """The question that the study answers."""
    overrides: list[str] = []
    """What every arm shares."""
    arms: list[list[str]] = [[]]
    """What sets each arm apart, where the arms are not a full grid."""
    seeds: list[int] = []
    """Every arm is trained once with each."""
    baseline: str | None = None
    """The method that others are tested against; by default `sft`."""
    family: Literal["baseline", "all_pairs"] = "baseline"
    """The tests that Holm's correction covers."""
    search: SearchConfig | None = None
    """Settings to search with Optuna, starting from the study's one arm."""
    published: dict[str, Any] | None = None
    """Figures to show beside ours: `source`, and `rows` of percentages by benchmark."""
