"""An advantage or an objective as a setting: a function, and the values that it is called with."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import ConfigDict, Field

from finsweep import user_code
from finsweep.config.base import Section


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

    def bound(self, algo: Section) -> Callable[[Any], Any]:
        from_algo = {name: getattr(algo, name) for name in self.asks_for}
        return partial(user_code.load(self.target), **from_algo, **self.settings)
