"""The launchers, one file each."""

from importlib import import_module
from pkgutil import iter_modules

from finsweep.launch.executor import Executor


def by_launcher() -> dict[str, type[Executor]]:
    """By the choices of `hydra/launcher`."""
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {name: kind for kind in Executor.__subclasses__() for name in kind.launchers}
