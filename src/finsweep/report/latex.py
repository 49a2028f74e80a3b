"""Tables as booktabs LaTeX, to `\\input` in a document that loads booktabs and graphicx."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from finsweep.report.formatting import NOTHING, printable
from finsweep.report.grid import MARKS, Cell, Grid

LINES_PER_FLOAT = 42
"""What fits on a page. A longer table continues in another float."""
CAPTION_LINE = 110
"""Characters to a line of the caption, which shares the first float's page."""
COLUMNS_PER_FLOAT = 7
"""How many columns of stacked numbers stay legible. A wider table continues too."""
FLOATS_AT_ONCE = 12
"""LaTeX stops when too many floats wait for a page."""
SYMBOLS = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "–": "--",
    "−": "$-$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "Δ": r"$\Delta$",
    MARKS[1]: r"$^{\uparrow}$",
    MARKS[-1]: r"$^{\downarrow}$",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
FLOAT = r"""\begin{table}[htbp]
\centering\small
%s
\par\medskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}
\end{table}
"""
DOCUMENT = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\pagestyle{empty}
\begin{document}
%s
\end{document}
"""


def to_latex(grid: Grid, label: str, *, stacked: bool = False) -> str:
    """With `stacked`, a cell's interval and note go under its number, which keeps a wide table narrow."""
    floats: list[str] = []
    for block in _blocks(grid) if stacked else [grid]:
        align = "l" * block.labels + ("c" if stacked else "r") * (len(block.header) - block.labels)
        header = "\n".join(_lines(block.header, stacked))
        for lines in _pages(block, stacked, taken=0 if floats else len(grid.caption) // CAPTION_LINE):
            caption = rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}"
            if floats:
                caption = r"\addtocounter{table}{-1}\caption{Continued.}"
            floats.append(FLOAT % (caption, align, header, "\n".join(lines)))
            floats[-1] += "\\clearpage\n" * (len(floats) % FLOATS_AT_ONCE == 0)
    return "".join(floats)


def _blocks(grid: Grid) -> Iterator[Grid]:
    """The grid in even sets of columns, each with the names, and without the rows that it leaves empty."""
    numbers = len(grid.header) - grid.labels
    width = math.ceil(numbers / math.ceil(numbers / COLUMNS_PER_FLOAT))
    for start in range(grid.labels, len(grid.header), width):
        columns = [*range(grid.labels), *range(start, min(start + width, len(grid.header)))]
        rows: list[list[Cell]] = []
        headings = {}
        for heading, group in grid.groups():
            cut = [[row[i] for i in columns] for row in group]
            if heading:
                cut = [row for row in cut if any(c.text not in ("", NOTHING) for c in row[grid.labels :])]
            if cut:
                headings[len(rows)] = heading
                rows += cut
        yield replace(grid, header=[grid.header[i] for i in columns], rows=rows, headings=headings)


def _pages(grid: Grid, stacked: bool, taken: int) -> Iterator[list[str]]:
    """The lines of each float. The first has `taken` fewer."""
    lines: list[str] = []
    for heading, rows in grid.groups():
        for i, row in enumerate(rows):
            if lines and len(lines) + taken >= LINES_PER_FLOAT:
                yield lines
                lines, taken = [], 0
            if heading and not (i and lines):
                lines += [r"\midrule"] * bool(lines)
                lines.append(rf"\multicolumn{{{len(row)}}}{{l}}{{\emph{{{escape(heading)}}}}} \\")
            lines += _lines(row, stacked)
    yield lines


def _lines(row: list[Cell], stacked: bool) -> list[str]:
    def small(text: str) -> str:
        return text and rf"{{\scriptsize {escape(text)}}}"

    main = [escape(cell.text + MARKS[cell.mark]) for cell in row]
    layers = [main, [small(cell.detail) for cell in row], [small(cell.note) for cell in row]]
    if not stacked:
        layers = [[" ".join(filter(None, parts)) for parts in zip(*layers, strict=True)]]
    *upper, last = (" & ".join(layer) for layer in layers if any(layer))
    return [*(rf"{line} \\[-2pt]" for line in upper), rf"{last} \\" + "[2pt]" * bool(upper)]


def escape(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9 ]", lambda found: _character(found[0]), " ".join(printable(text).split()))


def _character(char: str) -> str:
    if char in SYMBOLS or char.isascii():
        return SYMBOLS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no font for; XeLaTeX and LuaLaTeX take it as it is.
    return rf"\ifdefined\Umathchar{{}}{char}\else{{[U+{ord(char):04X}]}}\fi{{}}"
