"""Panels, colours and legends shared by the figures.

Margins are worked out here in inches, since a layout engine would double the time that drawing takes.
"""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from finsweep.report.analysis import Analysis
from finsweep.report.formatting import printable

WIDTH = 6.75
"""The text width of a two-column paper, in inches."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b")
FIXED_COLOURS = {"base": "#a0a0a0", "sft": "#333333"}
MARKERS, DASHES = "osD^v", ("-", "--", ":", "-.")
LONGEST_LABEL = 48


def look(analysis: Analysis, method: str) -> dict[str, Any]:
    """A method's colour, marker and dashes, the same in every figure."""
    if method in FIXED_COLOURS:
        return {"color": FIXED_COLOURS[method], "marker": "o", "linestyle": "-"}
    lap, i = divmod([m for m in analysis.labels if m not in FIXED_COLOURS].index(method), len(COLOURS))
    return {"color": COLOURS[i], "marker": MARKERS[(i + lap) % 5], "linestyle": DASHES[lap % len(DASHES)]}


def short(label: str) -> str:
    """Labels of one sweep differ at either end, so a long one loses its middle."""
    label, half = printable(label), LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def inches(labels: Sequence[str]) -> float:
    """The width of the widest label."""
    measure = text_to_path.get_text_width_height_descent
    return max(measure(label, FontProperties(), ismath=False)[0] for label in labels) / 72


def panels(
    titles: Sequence[str],
    xlabel: str,
    *,
    height: float = 1.5,
    left: float = 0.55,
    gap: float = 0.5,
    legend: Sequence[Line2D] = (),
) -> tuple[Figure, list[Axes]]:
    """A figure with one panel of `height` per title, in rows, above the legend."""
    rows = math.ceil(len(titles) / (4 if left < 1.5 else 3))
    columns = math.ceil(len(titles) / rows)
    across = max(int(WIDTH / (inches([str(h.get_label()) for h in legend]) + 0.6)), 1) if legend else 1
    above, below, key = 0.28, 0.45, 0.17 * math.ceil(len(legend) / across) + 0.08 * bool(legend)
    total = rows * (above + height + below) + key
    width = (WIDTH - left - 0.15 - gap * (columns - 1)) / columns
    figure, axes = Figure(figsize=(WIDTH, total)), []
    for i, title in enumerate(titles):
        row, column = divmod(i, columns)
        x, y = left + column * (width + gap), total - (row + 1) * (above + height + below) + below
        ax = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
        ax.set_title(short(title))
        ax.set_xlabel(xlabel)
        ax.xaxis.set_label_coords(0.5, -0.26 / height)
        ax.yaxis.set_label_coords(-0.38 / width, 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(4 if columns > 1 else 7, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.append(ax)
    if legend:
        labels = [str(handle.get_label()) for handle in legend]
        figure.legend(legend, labels, loc="lower center", ncols=min(across, len(legend)), borderaxespad=0.1)
    return figure, axes


def key(analysis: Analysis, methods: Sequence[str], **changes: Any) -> list[Line2D]:
    """Legend entries."""
    return [Line2D([], [], label=short(analysis.labels[m]), **look(analysis, m) | changes) for m in methods]
