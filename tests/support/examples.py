"""The manual's examples of a user's own algorithms."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "own-algorithm.md"
FILES = dict(re.findall(r"^```\w+\n# (mine/\S+)\n(.*?)^```", MANUAL.read_text(), re.M | re.S))


def write_examples(folder):
    """Returns the folder to give as `--config-dir`."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "mine"


def example(name):
    """What the example's Python file defines."""
    defined = {"__name__": __name__}
    exec(FILES[f"mine/{name}.py"], defined)
    return defined


advantage, KTO = example("median")["advantage"], example("kto")["KTO"]
