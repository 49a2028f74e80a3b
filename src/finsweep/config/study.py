"""A study: the arms, seeds and tests of one file in `sweeps/`."""

from typing import Any, Literal

from finsweep.config.base import Section
from finsweep.config.search import SearchConfig
from finsweep.errors import unknown


class SmallerStudy(Section):
    """A smaller version of a study. What it sets takes the place of the study's own."""

    overrides: list[str] | None = None
    arms: list[list[str]] | None = None
    seeds: list[int] | None = None
    baseline: str | None = None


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
    laptop: SmallerStudy = SmallerStudy()
    """The study under `scale=laptop`."""
    tiny: SmallerStudy = SmallerStudy()
    """The study under `scale=tiny`. What this leaves out is as on a laptop, with `model=tiny`."""

    def at(self, scale: str) -> "Study":
        """The study at one of its scales. Published figures say nothing about the smaller ones."""
        if scale == "paper":
            return self
        small = self.model_copy(update=self.laptop.model_dump(exclude_unset=True) | {"published": None})
        if scale == "laptop":
            return small
        if scale == "tiny":
            changes = {"overrides": [*small.overrides, "model=tiny"]} | self.tiny.model_dump(
                exclude_unset=True
            )
            return small.model_copy(update=changes)
        raise unknown("scale", scale, ("paper", "laptop", "tiny"))
