"""Tables as booktabs LaTeX, to `\\input` in a document that loads booktabs and graphicx."""

import re
import unicodedata

from finsweep.report.grid import MARKS, Cell, Grid
from finsweep.report.wording import printable

LINES_PER_FLOAT = 42
"""What fits on a page. A longer table continues in another float."""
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
    floats: list[list[str]] = [[]]
    for heading, rows in grid.groups():
        for i, row in enumerate(rows):
            if len(floats[-1]) >= LINES_PER_FLOAT:
                floats.append([])
            lines = floats[-1]
            if heading and not (i and lines):
                lines += [r"\midrule"] * bool(lines)
                lines.append(rf"\multicolumn{{{len(row)}}}{{l}}{{\emph{{{escape(heading)}}}}} \\")
            lines += _lines(row, stacked)
    align = "l" * grid.labels + ("c" if stacked else "r") * (len(grid.header) - grid.labels)
    captions = [rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}"]
    captions += [rf"\caption{{Table~\ref{{tab:{label}}}, continued.}}"] * (len(floats) - 1)
    header = "\n".join(_lines(grid.header, stacked))
    parts = zip(captions, floats, strict=True)
    return "".join(FLOAT % (caption, align, header, "\n".join(lines)) for caption, lines in parts)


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
