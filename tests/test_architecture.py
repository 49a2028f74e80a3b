"""Imports point one way, and each heavy library has one home."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import finsweep

PACKAGE = Path(finsweep.__file__).parent
LAYERS = [
    {"__init__", "cli", "sweep"},
    {"pipeline"},
    {"corpus", "trainers", "rewards", "evaluate", "systems"},
    {"data", "grading", "models", "report"},
    {
        "records",
        "config",
        "prompts",
        "store",
        "llm",
        "tracking",
        "stats",
        "errors",
        "disk",
        "files",
        "user_code",
    },
]
HOMES = {
    "torch": {"trainers", "models"},
    "vllm": {"trainers", "models"},
    "hydra": {"cli", "sweep"},
    "omegaconf": {"cli", "sweep"},
    "wandb": {"tracking"},
    "httpx2": {"llm"},
}


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    depth = {part: at for at, layer in enumerate(LAYERS) for part in layer}
    ours = {(part, name[1]) for part, name in imports() if name[0] == "finsweep" and len(name) > 1}
    assert {(part, used) for part, used in ours if depth[used] < depth[part]} == set()


def test_heavy_libraries_stay_at_home():
    assert {(part, name[0]) for part, name in imports() if part not in HOMES.get(name[0], {part})} == set()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import finsweep", "torch hydra pandas"),
        ("import finsweep.cli", "torch hydra pandas pydantic"),
        ("import finsweep; finsweep.grade('1', '1')", "torch pandas sympy httpx2"),
        ("import finsweep.sweep.status", "torch hydra pandas wandb"),
        ("import finsweep.sweep.run", "torch pandas wandb"),
        ("import finsweep.report", "torch hydra"),
    ],
)
def test_light_entry_points_load_nothing_heavy(code, absent):
    check = f"{code}; import sys; print(*sorted(set({absent.split()}) & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""
