"""The user's own modules behind each `_target_`, which are part of a stage's identity."""

import ast
import hashlib
import inspect
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from finsweep.errors import UserError
from finsweep.store import flatten


def load(target: str) -> Any:
    """The function or class that `target` names."""
    try:
        found = pkgutil.resolve_name(target)
    except Exception as error:  # Importing runs the user's module.
        raise UserError(
            f"Cannot load _target_ '{target}': {error}. It is looked for in the current folder, "
            "in each --config-dir and among installed packages."
        ) from None
    if not callable(found):
        raise UserError(f"_target_ '{target}' is not a function.")
    return found


def modules(settings: dict[str, Any]) -> dict[str, Path]:
    """The file of each module that the targets among `settings` run, by module name."""
    targets = [value for key, value in flatten(settings).items() if key.endswith("_target_")]
    return {name: path for target in filter(None, targets) for name, path in _reached(target).items()}


def digests(settings: dict[str, Any]) -> dict[str, str]:
    """Taken of the syntax tree, so a change of comments or layout runs nothing again."""
    return {
        name: hashlib.sha256(ast.unparse(ast.parse(path.read_bytes())).encode()).hexdigest()[:20]
        for name, path in modules(settings).items()
    }


@cache
def _reached(target: str) -> dict[str, Path]:
    """The target's module, and all that it imports apart from installed packages."""
    home = getattr(inspect.getmodule(load(target)), "__name__", "")
    found: dict[str, Path] = {}
    queue = [home, target.replace(":", ".")]
    while queue:
        name = queue.pop()
        queue += filter(None, [name.rpartition(".")[0]])
        file = getattr(sys.modules.get(name), "__file__", None) or _unloaded(name)
        if file and file.endswith(".py") and name not in found and (name == home or _is_own(Path(file))):
            found[name] = Path(file)
            queue += _imports(name, Path(file))
    return found


def _unloaded(name: str) -> str | None:
    """A module that is imported only inside a function has not been loaded yet."""
    files = (Path(root, *name.split(".")).with_suffix(".py") for root in sys.path)
    return next((str(file) for file in files if file.is_file()), None)


def _imports(name: str, path: Path) -> Iterator[str]:
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names if alias.name != "*")
            yield base


def _is_own(path: Path) -> bool:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return not any(path.is_relative_to(root) for root in (*libraries, str(Path(__file__).parent)))
