"""The text that ends a sweep."""

import textwrap

from finsweep.report import findings, health, tables
from finsweep.report.analysis import Analysis
from finsweep.report.costs import cost_grid
from finsweep.report.formatting import benchmark_label, counted, listing, printable
from finsweep.report.grid import to_terminal
from finsweep.report.study import AVERAGE

WIDTH = 110


def summary(analysis: Analysis) -> str:
    """A table per benchmark, the tests, the caveats, and last of all the finding."""
    blocks = []
    for first in analysis.scores.drop_duplicates("benchmark").itertuples():
        size = counted(first.n, "item") + f" in {counted(first.clusters, 'cluster')}" * (
            first.clusters < first.n
        )
        if first.benchmark == AVERAGE:
            size = listing(map(benchmark_label, analysis.study.averaged), 20)
        title = _wrap(f"{benchmark_label(first.benchmark)}: {size}")
        blocks.append(f"{title}\n{to_terminal(tables.terminal_grid(analysis, first.benchmark))}")
    if analysis.comparisons.duplicated(["method", "benchmark"]).any():
        blocks.append(f"Other pairs\n{to_terminal(tables.pair_grid(analysis))}")
    if (costs := cost_grid(analysis.costs, analysis.labels)).rows and analysis.costs["problems"].any():
        blocks.append(f"Work per run\n{to_terminal(costs)}")
    method = [f"{tables.tests(analysis)} {tables.legend(analysis)}", *findings.cochran(analysis)]
    notes = [f"- {line}" for line in (*findings.caveats(analysis), *health.warnings(analysis))]
    blocks += ["\n".join(map(_wrap, lines)) for lines in (method, notes, [findings.finding(analysis)])]
    return "\n\n".join(filter(None, blocks))


def _wrap(text: str) -> str:
    indent = "  " if text.startswith("- ") else ""
    return textwrap.fill(
        printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
