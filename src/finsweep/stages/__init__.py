"""The stages that jobs make. A stage's file is named after its kind, which is its folder in a store."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from finsweep.stages.base import RunStage


@cache
def kinds() -> dict[str, type[RunStage]]:
    homes = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    classes = (found for home in homes for found in vars(home).values() if isinstance(found, type))
    return {c.kind_name(): c for c in classes if issubclass(c, RunStage) and not c.__abstractmethods__}
