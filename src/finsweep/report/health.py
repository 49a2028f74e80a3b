"""Whether each run's numbers can be taken at face value."""

import pandas as pd

from finsweep.report.analysis import Analysis
from finsweep.report.grid import Cell, Grid
from finsweep.report.wording import NOTHING, benchmark_label, listing, percent, points, span

MOSTLY = 0.9
OFTEN_CUT_OFF = 0.1


def health_grid(analysis: Analysis) -> Grid:
    """Rates by method and benchmark. Columns that the results say nothing about are left out."""
    rows = analysis.study.rows
    spoken = (rows["language"] != "") & (rows["answer_language"] != "")
    flags = {
        "Cut off": rows["cut_off"],
        "Ungraded": rows["correct"].isna(),
        "Well formed": rows["well_formed"],
        "Context shortened": rows["shortened"],
        "Contaminated": rows["contaminated"],
        "Other language": (rows["language"] != rows["answer_language"]).astype(float).where(spoken),
        "right": rows["correct"].fillna(0),
    }
    rates = pd.DataFrame(flags).groupby([rows["method"], rows["benchmark"]]).mean().dropna(axis=1, how="all")
    shown = [name for name in rates if name != "right"]
    idle, bounded = no_signal(analysis).groupby("method").mean(), bool(rates["Ungraded"].any())

    body = []
    for method in analysis.study.methods:
        for name in (b for b in analysis.study.benchmarks if (method, b) in rates.index):
            rate = rates.loc[method, name]
            texts = [analysis.labels[method], benchmark_label(name), *(percent(rate[c]) for c in shown)]
            texts += [percent(idle.get(method))] * bool(len(idle))
            bounds = span(rate["right"], rate["right"] + rate["Ungraded"]) if rate["Ungraded"] else NOTHING
            body.append([Cell(text) for text in texts + [bounds] * bounded])
    header = ["Method", "Benchmark", *shown, *["No signal"] * bool(len(idle)), *["Accuracy bounds"] * bounded]
    caption = "Shares of answers, over all seeds."
    caption += " A cut-off answer counts as wrong." * ("Cut off" in shown and bool(analysis.sweep.runs))
    caption += " No signal: RL groups whose rollouts all had the same reward." * bool(len(idle))
    caption += " Bounds: were every ungraded answer wrong, or right." * bounded
    return Grid([Cell(name) for name in header], body, caption, labels=2)


def no_signal(analysis: Analysis) -> pd.Series:
    """Each RL run's share of groups with equal rewards, by method and seed."""
    rows = analysis.curves[analysis.curves["metric"] == "train/no_signal"]
    return rows.groupby(["method", "seed"], dropna=False)["value"].mean()


def warnings(analysis: Analysis) -> list[str]:
    lines = []
    idle = no_signal(analysis).groupby("method").max()
    for method, share in idle[idle >= MOSTLY].items():
        lines.append(
            f"{analysis.labels[method]} had {'no' if share == 1 else 'almost no'} learning signal: "
            f"in {percent(share)} of a run's groups, every rollout got the same reward."
        )
    if len(cut := analysis.scores[analysis.scores["cut_off"] >= OFTEN_CUT_OFF]):
        lines.append(
            f"The token budget may decide the ranking: up to {points(cut['cut_off'].max())}% of the answers "
            f"of {listing(analysis.labels[m] for m in cut['method'])} were cut off."
        )
    noted: dict[str, list[str]] = {}
    for run in analysis.sweep.runs:
        for note in run.notes:
            noted.setdefault(note, []).append(analysis.labels[run.method])
    return lines + [f"{listing(methods)}: {note}" for note, methods in noted.items()]
