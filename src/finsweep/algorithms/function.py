"""An advantage or an objective as a setting: a function, and the values that it is called with."""

import inspect
import math
from collections.abc import Collection
from typing import Any, Self

from pydantic import ConfigDict, Field

from finsweep import user_code
from finsweep.config.base import Section
from finsweep.errors import UserError
from finsweep.trainers.records import PlugIn


class Function(Section):
    """Its other keys are passed to the function."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_")
    """The function, as `package.module.name`."""

    def identity(self) -> dict[str, Any]:
        return self.model_dump()

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """Those after the first, which takes the rollouts or the tokens."""
        return list(inspect.signature(user_code.load(self.target)).parameters.values())[1:]

    @property
    def asks_for(self) -> set[str]:
        """The parameters that have no value. Each gets the algorithm's setting of the same name."""
        named = (p for p in self.parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        return {p.name for p in named if p.default is p.empty} - self.settings.keys()

    def completed(self, key: str, available: Collection[str]) -> Self:
        """With the function's own defaults spelt out, once it is known that it can be called."""
        names = [p.name for p in self.parameters]
        takes_any = any(p.kind == p.VAR_KEYWORD for p in self.parameters)
        for name in () if takes_any else self.settings.keys() - names:
            raise UserError(
                f"{self.target} has no parameter '{name}', which {key}.{name} would set. "
                f"It has: {', '.join(names) or 'none'}."
            )
        for name in self.asks_for - set(available):
            raise UserError(f"{self.target} needs a value for '{name}'. Set {key}.{name}.")
        for name in (name for name, value in self.settings.items() if _is_not_finite(value)):
            raise UserError(f"{key}.{name} must be finite, since jobs read their settings as JSON.")
        plain = (p for p in self.parameters if isinstance(p.default, int | float | str))
        defaults = {p.name: p.default for p in plain if not _is_not_finite(p.default)}
        return self.model_copy(update=defaults | self.settings)

    def bound(self, algo: Section) -> PlugIn:
        settings = {name: getattr(algo, name) for name in self.asks_for} | self.settings
        return PlugIn(self.target, user_code.load(self.target), settings, "beta" in self.asks_for)


def _is_not_finite(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
