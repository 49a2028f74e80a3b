"""A table of text, and its forms for the terminal, Markdown and CSV."""

import io
import re
from dataclasses import dataclass, field

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from finsweep.report.formatting import printable

MARKS = {1: "▲", -1: "▼", 0: ""}


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """An interval or a size, set smaller."""
    note: str = ""
    mark: int = 0
    """1 or -1 where a corrected test puts this above or below its baseline."""
    method: str | None = None
    """The method whose runs the cell leads to."""

    def __str__(self) -> str:
        return " ".join(
            filter(None, [self.text + MARKS[self.mark], self.detail, self.note and f"({self.note})"])
        )


@dataclass(frozen=True)
class Grid:
    header: list[Cell]
    rows: list[list[Cell]]
    caption: str = ""
    labels: int = 1
    """How many columns, from the left, hold names and not numbers."""
    headings: dict[int, str] = field(default_factory=dict)
    """Text that starts a group, by the index of the group's first row."""

    def groups(self) -> list[tuple[str, list[list[Cell]]]]:
        starts = sorted({0, *self.headings})
        ends = [*starts[1:], len(self.rows)]
        return [(self.headings.get(a, ""), self.rows[a:b]) for a, b in zip(starts, ends, strict=True)]


def to_terminal(grid: Grid) -> str:
    """Plain text, as wide as it needs to be: a number is never cut or wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for i, cell in enumerate(grid.header):
        table.add_column(Text(printable(str(cell))), justify="left" if i < grid.labels else "right")
    for row in grid.rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(file=(out := io.StringIO()), width=2000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def to_markdown(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    width = len(grid.header)
    lines = [line([markdown(str(cell)) for cell in grid.header])]
    lines.append(line([":--" if i < grid.labels else "--:" for i in range(width)]))
    for heading, rows in grid.groups():
        if heading:
            lines.append(line([f"*{markdown(heading)}*", *[""] * (width - 1)]))
        lines += [line([markdown(str(cell)) for cell in row]) for row in rows]
    return "\n".join([*lines, "", markdown(grid.caption), ""])


def markdown(text: str) -> str:
    """Text that Markdown shows as it is. A bracket is harmless unless it could close a link."""
    text = " ".join(printable(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_|~$#]|(?<=\])[(:\[])", r"\\\1", text)


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no text starts a spreadsheet formula."""

    def as_text(value: object) -> object:
        return re.sub(r"^(?=\s*[=+\-@])", "'", printable(value)) if isinstance(value, str) else value

    return table.map(as_text).to_csv(index=False, float_format="%.6g", lineterminator="\n")
