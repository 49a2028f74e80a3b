"""The code that a sweep runs: a record of which it is, and a copy that later edits cannot reach."""

import hashlib
import platform
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path
from tempfile import mkdtemp

from finsweep import user_code
from finsweep.config.root import Config
from finsweep.store import Record, digest

PACKAGE = Path(__file__).parents[1]
_LIBRARIES = (
    "finsweep",
    "torch",
    "transformers",
    "trl",
    "peft",
    "accelerate",
    "datasets",
    "deepspeed",
    "vllm",
)


@cache
def provenance() -> Record:
    """What every stage records of the code that made it."""
    versions = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    code = {"commit": _commit(), "source": _digest(_own_files())}
    return {"code": code, "packages": versions | {"python": platform.python_version()}}


def _commit() -> str | None:
    root = PACKAGE.parents[1]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    # Without optional locks, asking never gets in the way of the user's own git commands.
    describe = ["git", "--no-optional-locks", "describe", "--always", "--abbrev=40"]
    return subprocess.run(describe, cwd=root, capture_output=True, text=True).stdout.strip() or None


def _own_files() -> dict[Path, Path]:
    files = (path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(PACKAGE.parent): path for path in files}


def _digest(files: dict[Path, Path]) -> str:
    return digest({str(name): hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()})


def freeze(configs: Iterable[Config], store: Path) -> Path:
    """Copy finsweep and the user's own modules into the store. Returns the folder to import them from."""
    files = _own_files()
    for cfg in configs:
        for name, path in user_code.modules(cfg.model_dump()).items():
            place = Path(*name.split("."))
            files[place / path.name if path.name == "__init__.py" else place.with_name(path.name)] = path
    folder = store / "code" / _digest(files)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(mkdtemp(dir=folder.parent))
        scratch.chmod(folder.parent.stat().st_mode)
        for place, path in files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, scratch / place)
            if path.suffix == ".py" and (compiled := Path(cache_from_source(str(path)))).exists():
                beside = Path(cache_from_source(str(scratch / place)))
                beside.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(compiled, beside)
        try:
            scratch.rename(folder)
        except OSError:  # Another sweep was quicker.
            shutil.rmtree(scratch)
    return folder
