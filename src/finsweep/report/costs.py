"""What each method cost, and whether the contest between algorithms was equal."""

from collections.abc import Mapping

import pandas as pd

from finsweep.report.formatting import NOTHING, in_sentence, listing
from finsweep.report.grid import Cell, Grid

UNEQUAL = 0.1
"""The share by which arms may differ in rollouts before the finding says so."""
_HEADERS = {
    "problems": "Problems",
    "rollouts": "Rollouts",
    "generated_tokens": "Tokens generated",
    "trained_tokens": "Tokens trained on",
    "device_seconds": "Device seconds",
    "usd": "USD",
    "trials": "Trials",
}


def _by_method(costs: pd.DataFrame) -> pd.DataFrame:
    return costs.reindex(columns=list(_HEADERS)).astype(float).groupby(costs["method"], sort=False).mean()


def cost_grid(costs: pd.DataFrame, labels: Mapping[str, str]) -> Grid:
    """A column that is 0 or unknown throughout is left out."""
    means = _by_method(costs)
    shown = [name for name in means if means[name].any()]

    def text(name: str, value: float) -> str:
        return NOTHING if pd.isna(value) else f"{value:,.{2 if name == 'usd' else 0}f}"

    rows = [[Cell(labels[m], method=m), *(Cell(text(n, means.at[m, n])) for n in shown)] for m in means.index]
    caption = "Per run, without the run that it starts from. Seconds and dollars include scoring."
    return Grid([Cell("Method"), *(Cell(_HEADERS[name]) for name in shown)], rows if shown else [], caption)


def unequal_work(costs: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """A sentence, where the arms that follow SFT drew unlike numbers of rollouts."""
    drawn = _by_method(costs)["rollouts"].dropna()
    drawn = drawn[[method.split()[0] not in ("base", "sft") for method in drawn.index]]
    if drawn.empty or drawn.max() <= (1 + UNEQUAL) * drawn.min():
        return ""
    most, fewest = (
        listing((in_sentence(labels[m]) for m in drawn.index[drawn == n]), 4)
        for n in (drawn.max(), drawn.min())
    )
    return (
        f"The arms differ in work: {drawn.max():,.0f} rollouts a run for {most}, "
        f"against {drawn.min():,.0f} for {fewest}."
    )
