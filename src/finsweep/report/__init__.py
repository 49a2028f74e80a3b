"""Statistics, tables, figures and a page from per-item results. Nothing here loads torch."""

from finsweep.report.api import compare, report, scores
from finsweep.report.planning import planned_gap

__all__ = ["compare", "planned_gap", "report", "scores"]
