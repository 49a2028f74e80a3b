"""A search over settings: the `search` of a study."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from finsweep.config.base import Section, Unkeyed

Objective = Literal["dev/accuracy", "dev/accuracy_en", "dev/accuracy_zh"]
"""There is no name for a test score or the reward: one would leak, and the other moves with the weights."""

_Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
_OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class SearchConfig(Section):
    """On the command line these are `search.trials=40`, `search.space.KEY=RANGE` and so on."""

    space: dict[str, str] = Field(min_length=1)
    """By setting: `interval(0,2)`, `tag(log,interval(1e-6,1e-4))`, `int(interval(4,16))` or `choice(a,b)`."""
    trials: Annotated[int, Unkeyed] = Field(24, gt=0, le=1000)
    """How many settings are tried, the starting one first. Pruned and failed trials count."""
    workers: Annotated[int | None, Unkeyed] = Field(None, gt=0)
    """Trials at a time. null is as many jobs as this machine runs side by side, or 4 on Slurm."""
    objectives: Annotated[tuple[Objective, ...], _OneOrMany, _Distinct] = Field(
        ("dev/accuracy",), min_length=1
    )
    """What is maximised, at a trial's last step. Several give a Pareto front."""
    prune: bool = True
    """Stop trials whose dev curve falls behind the others'."""
    warmup: float = Field(0.2, gt=0, lt=1)
    """The share of its steps that a trial takes before it can be pruned."""
    reduction: int = Field(3, ge=2)
    """One trial in this many passes each check, and each check comes this many times later than the last."""
    seed: int = Field(0, ge=0)
    """Seeds the choice of settings. The run's `seed` seeds every trial's training."""
    final_seeds: Annotated[tuple[int, ...] | None, Unkeyed] = Field(None, min_length=1)
    """The seeds that the winner and the start are trained again with. null is the three after `seed`."""
