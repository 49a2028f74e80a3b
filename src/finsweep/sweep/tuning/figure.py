"""The figure of a search, in the style of the report's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from finsweep.report.canvas import COLOURS, panels
from finsweep.report.figures import STYLE

_LOOKS: dict[str, dict[str, Any]] = {
    "start": {"color": "#333333", "marker": "s", "zorder": 3},
    "winner": {"color": COLOURS[1], "marker": "D", "zorder": 4},
    "complete": {"color": COLOURS[0], "marker": "o", "zorder": 2},
    "pruned": {"color": "#a0a0a0", "marker": "x", "zorder": 1},
}


class Attempt(NamedTuple):
    number: int
    fate: str
    curve: list[list[float]]
    """Rows of a step and a score for each objective."""

    @property
    def look(self) -> dict[str, Any]:
        return _LOOKS[self.fate if self.number else "start"]


def write_search(attempts: Sequence[Attempt], objectives: Sequence[str], path: Path) -> None:
    """Dev curves for each objective, then the last scores: by trial, or one objective against another."""
    single = len(objectives) == 1
    with style.context(["default", STYLE]):
        shown = [(name, look) for name, look in _LOOKS.items() if any(a.look is look for a in attempts)]
        legend = [Line2D([], [], label=name, **look) for name, look in shown]
        figure, axes = panels([*objectives, "At each trial's last step"], "Step", gap=0.65, legend=legend)
        for attempt in attempts:
            steps, *shares = zip(*attempt.curve, strict=True)
            scores = [[100 * share for share in column] for column in shares]
            for ax, column in zip(axes, scores, strict=False):
                ax.plot(steps, column, markevery=[-1], **attempt.look)
            axes[-1].plot(attempt.number if single else scores[0][-1], scores[not single][-1], **attempt.look)
        for ax in axes if single else axes[:-1]:
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            ax.set_ylabel("Accuracy (%)")
        axes[-1].set(xlabel="Trial") if single else axes[-1].set(xlabel=objectives[0], ylabel=objectives[1])
        figure.savefig(path, metadata={"Date": None})
