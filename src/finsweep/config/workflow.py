"""A decision workflow: yes-or-no conditions that lead to an outcome."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from finsweep.config.base import Section
from finsweep.records import Language


def _answer(value: Any) -> Any:
    """YAML reads a bare yes or no as a boolean."""
    return ("yes" if value else "no") if isinstance(value, bool) else value


def _in_every_language(ask: Any) -> Any:
    return dict.fromkeys(get_args(Language), ask) if isinstance(ask, str) else ask


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Condition(Section):
    """A question that one agent answers."""

    ask: Annotated[dict[Language, Text], BeforeValidator(_in_every_language)] = Field(min_length=1)
    """The question, or one for each language."""
    if_yes: str
    """The condition or outcome that follows a yes."""
    if_no: str
    """The condition or outcome that follows a no."""

    @model_validator(mode="before")
    @classmethod
    def _branch_names(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.keys() & {True, False, "yes", "no"}:
            raise ValueError("the branches are called if_yes and if_no")
        return values

    def question(self, language: Language) -> str:
        return self.ask.get(language) or next(iter(self.ask.values()))


class Workflow(Section):
    """With no conditions there is no workflow, and a model answers in one call."""

    start: str | None = None
    """The first condition."""
    conditions: dict[str, Condition] = Field(default_factory=dict)
    """By name."""
    outcomes: dict[str, Annotated[Text, BeforeValidator(_answer)]] = Field(default_factory=dict)
    """By name, the final answer that each stands for."""

    @model_validator(mode="after")
    def _every_path_ends(self) -> Self:
        if not (self.start or self.conditions or self.outcomes):
            return self
        if self.start not in self.conditions:
            raise ValueError(f"`start` must name one of the conditions: {', '.join(self.conditions)}")
        if both := self.conditions.keys() & self.outcomes.keys():
            raise ValueError(f"'{min(both)}' is both a condition and an outcome")
        branches = {name: (node.if_yes, node.if_no) for name, node in self.conditions.items()}
        for name, targets in branches.items():
            if ends := [to for to in targets if to not in self.conditions and to not in self.outcomes]:
                raise ValueError(f"dead end: '{name}' leads to '{ends[0]}', which is no condition or outcome")
        try:
            TopologicalSorter(branches).prepare()
        except CycleError as error:
            raise ValueError(f"cycle: {' -> '.join(reversed(error.args[1]))}") from None
        reached = {self.start}.union(*branches.values())
        if unreached := [name for name in (*self.conditions, *self.outcomes) if name not in reached]:
            raise ValueError(f"nothing leads to '{unreached[0]}'")
        return self

    def path_lengths(self) -> tuple[int, int]:
        """The fewest and the most conditions on the way to an outcome."""
        lengths = dict.fromkeys(self.outcomes, (0, 0))
        branches = {name: (node.if_yes, node.if_no) for name, node in self.conditions.items()}
        for name in TopologicalSorter(branches).static_order():
            if name in branches:
                fewest, most = zip(*(lengths[to] for to in branches[name]), strict=True)
                lengths[name] = 1 + min(fewest), 1 + max(most)
        return lengths[str(self.start)]
