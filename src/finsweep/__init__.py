"""Find out which LLM post-training recipe is really better at financial reasoning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from finsweep import trainers
    from finsweep.data import read_problems
    from finsweep.grading import grade
    from finsweep.report import compare

__all__ = ["compare", "grade", "read_problems", "trainers"]
_HOMES = {"compare": "report", "grade": "grading", "read_problems": "data"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import finsweep` loads neither torch nor Hydra."""
    if name == "trainers":
        return import_module("finsweep.trainers")
    if name in _HOMES:
        return getattr(import_module(f"finsweep.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'finsweep' has no attribute {name!r}")
