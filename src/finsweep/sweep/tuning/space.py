"""What a search varies. Ranges are written as Hydra's sweepers write them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, Override, RangeSweep, Transformer

from finsweep.config.checking import validate
from finsweep.config.search import SearchConfig
from finsweep.config.study import Study
from finsweep.errors import UserError
from finsweep.sweep.compose import Composer

Point = dict[str, Any]
"""A value for each searched setting."""

_SPACE = "search.space."
_FIXED = {
    "is not a setting of training": (
        "out store data_dir dry_run launch wandb hydra eval endpoint workflow search"
    ),
    "would choose luck": "seed data.seed data.ledger.seed",
    "changes what the objective measures": (
        "judge limit corpus data.dev_share data.dev_rows algo.dev_problems"
    ),
}


@dataclass(frozen=True)
class Range:
    """Either `choices`, or the numbers from `low` to `high`."""

    choices: tuple[Any, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False

    def __contains__(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        number = isinstance(value, int | float) and (not self.whole or value == int(value))
        return number and self.low <= value <= self.high

    def __str__(self) -> str:
        if self.choices:
            return f"one of {', '.join(map(text, self.choices))}"
        return f"{self.low:g} to {self.high:g}{', whole' * self.whole}{', on a log scale' * self.log}"

    @property
    def extremes(self) -> Sequence[Any]:
        return self.choices or (self.low, self.high)

    @property
    def size(self) -> float:
        return len(self.choices) or (self.high - self.low + 1 if self.whole else float("inf"))

    def tidy(self, value: Any) -> Any:
        """A drawn number cut to about three digits, so that it reads well in names and tables."""
        if self.choices or self.whole:
            return value
        close = (value if self.log else self.high - self.low) / 200
        short = (float(f"{value:.{digits}g}") for digits in range(3, 18))
        return next((x for x in short if abs(x - value) <= close and x in self), value)


def read_range(key: str, written: str, composer: Composer) -> Range:
    for why, names in _FIXED.items():
        if any(key == name or key.startswith((f"{name}.", f"{name}/")) for name in names.split()):
            raise UserError(f"{key} cannot be searched: it {why}.")
    override = composer.parse([f"{key}={written}"])[0]
    sweep = override._value
    if isinstance(sweep, IntervalSweep):
        low, high, log = sweep.start or 0, sweep.end or 0, "log" in sweep.tags
        whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
        if low >= high or (log and low <= 0) or sweep.tags - {"log"}:
            raise UserError(f"{key}={written}: a range runs from low to high, above 0 if its one tag is log.")
        return Range(low=low, high=high, log=log, whole=whole)
    if isinstance(sweep, ChoiceSweep | RangeSweep):
        values = list(override.sweep_iterator(transformer=Transformer.encode))
        if values and all(value is None or isinstance(value, str | int | float) for value in values):
            return Range(choices=tuple(dict.fromkeys(values)))
    raise UserError(
        f"{key}={written} is not a range. Write interval(LOW,HIGH), or choice(A,B) of plain values."
    )


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def overrides(point: Point) -> list[str]:
    return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in point.items()]


def is_search(override: Override) -> bool:
    """Whether a word of the command line is about the search, and not about a run."""
    return override.key_or_group.partition(".")[0] == "search" or override.is_interval_sweep()


def with_search(study: Study, words: Sequence[Override]) -> Study:
    """The study with the command line's search settings, which are enough to make it a search."""
    if not words:
        return study
    settings: dict[str, Any] = study.search.model_dump() if study.search else {"space": {}}
    for word in words:
        key, written = word.key_or_group, str(word.input_line).partition("=")[2]
        name = key.removeprefix(_SPACE)
        if key.startswith(_SPACE) and (word.is_delete() or written == "null"):
            if settings["space"].pop(name, None) is None:
                raise UserError(f"{name} is not searched, so it cannot be taken out of the search.")
        elif key.startswith(_SPACE) or not key.startswith("search"):
            settings["space"][name] = written
        elif key in ("search", "search.space"):
            raise UserError(f"{key} is set one part at a time: search.trials=N or {_SPACE}KEY=RANGE.")
        elif word.is_sweep_override():
            raise UserError(f"{key} takes one value. Write a list as [a,b].")
        else:
            settings[key.removeprefix("search.")] = word.value()
    if not settings["space"]:
        raise UserError(
            f"Nothing is searched. Add +sweep=reward_weights, or '{_SPACE}KEY=interval(LOW,HIGH)'."
        )
    return validate(Study, study.model_dump() | {"search": settings})


def read_space(search: SearchConfig, composer: Composer) -> dict[str, Range]:
    return {key: read_range(key, written, composer) for key, written in search.space.items()}
