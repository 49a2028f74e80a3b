"""Figures, each written as SVG and PDF."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from finsweep.report import plots
from finsweep.report.analysis import Analysis

Plot = Callable[[Analysis], tuple[Figure, str] | None]
PLOTS: dict[str, Plot] = {
    "differences": plots.differences,
    "learning": plots.learning,
    "rewards": plots.rewards,
    "context": plots.context,
    "cost": plots.cost,
}
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
)
STYLE = {
    "font.size": 8,
    "text.parse_math": False,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "xtick.color": "#777777",
    "ytick.color": "#777777",
    "xtick.labelcolor": "#222222",
    "ytick.labelcolor": "#222222",
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "finsweep",
}


@dataclass(frozen=True)
class Drawn:
    name: str
    svg: Path
    caption: str


def write_figures(analysis: Analysis, folder: Path, names: Sequence[str] = tuple(PLOTS)) -> list[Drawn]:
    """Draw those of `names` that the results have data for, and remove older files of the others."""
    folder.mkdir(parents=True, exist_ok=True)
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *[name for name in CHINESE_FONTS if name in installed][:1]]
    drawn = []
    with style.context(["default", {**STYLE, "font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name in names:
            svg, pdf = folder / f"{name}.svg", folder / f"{name}.pdf"
            svg.unlink(missing_ok=True)
            pdf.unlink(missing_ok=True)
            if plotted := PLOTS[name](analysis):
                figure, caption = plotted
                figure.savefig(svg, metadata={"Date": None})
                figure.savefig(pdf, metadata={"CreationDate": None})
                drawn.append(Drawn(name, svg, caption))
    return drawn
