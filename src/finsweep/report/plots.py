"""Each function draws one figure and gives its caption, or None where the results have nothing to draw."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from finsweep.report.analysis import Analysis
from finsweep.report.canvas import inches, key, look, panels, short
from finsweep.report.formatting import benchmark_label
from finsweep.report.study import AVERAGE
from finsweep.stats.estimates import accuracy

Plotted = tuple[Figure, str] | None
LEARNING = {
    ("sft", "train/loss"): "SFT loss",
    ("rl", "train/reward"): "RL reward",
    ("rl", "train/kl"): "KL to the SFT model",
    ("rl", "dev/accuracy"): "Dev accuracy in RL",
    ("rl", "dev/accuracy_en"): "Dev accuracy, English",
    ("rl", "dev/accuracy_zh"): "Dev accuracy, Chinese",
}
REWARDS = {
    ("rl", f"reward/{part}"): f"{part.title()} reward" for part in ("accuracy", "logic", "format", "length")
}
MOST_POINTS = 120
MOST_PANELS = 12
FEWEST_PER_BIN = 20


def differences(analysis: Analysis) -> Plotted:
    table = analysis.comparisons.dropna(subset="diff")
    if table.empty:
        return None
    pairs = list(dict.fromkeys(zip(table["method"], table["baseline"], strict=True)))
    scopes = sorted(table["benchmark"].unique(), key=lambda scope: scope != AVERAGE)[:MOST_PANELS]
    shared = analysis.labels[pairs[0][1]] if table["baseline"].nunique() == 1 else ""
    names = [short(analysis.labels[m] + ("" if shared else f" − {analysis.labels[b]}")) for m, b in pairs]
    figure, axes = panels(
        [benchmark_label(scope) for scope in scopes],
        f"Points against {short(shared)}" if shared and (len(shared) < 10 or len(scopes) == 1) else "Points",
        height=0.2 * len(pairs) + 0.15,
        left=inches(names) + 0.2,
        gap=0.2,
    )
    reach = 100 * min(table["low"].min(), 0), 100 * max(table["high"].max(), 0)
    for ax, scope in zip(axes, scopes, strict=True):
        rows = table[table["benchmark"] == scope]
        y = [pairs.index(pair) for pair in zip(rows["method"], rows["baseline"], strict=True)]
        colours = [look(analysis, method)["color"] for method in rows["method"]]
        faces = np.where(rows["significant"], colours, "white")
        ax.axvline(0, color="#555555", linewidth=0.7, zorder=1)
        ax.hlines(y, 100 * rows["low"], 100 * rows["high"], colors=colours)
        ax.scatter(100 * rows["diff"], y, facecolors=faces, edgecolors=colours, linewidths=1.2, zorder=3)
        first = bool(ax.get_position().x0 == axes[0].get_position().x0)
        ax.set_yticks(range(len(pairs) * first), names * first)
        pad = 0.05 * (reach[1] - reach[0])
        ax.set(ylim=(len(pairs) - 0.4, -0.6), xlim=(reach[0] - pad, reach[1] + pad))
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.grid(axis="x")
    return (
        figure,
        "Differences in accuracy with 95% intervals. A filled point is significant after Holm's correction.",
    )


def learning(analysis: Analysis) -> Plotted:
    wanted = dict(LEARNING)
    if not {"dev/accuracy_en", "dev/accuracy_zh"} <= set(analysis.curves["metric"].unique()):
        wanted = {name: title for name, title in wanted.items() if not name[1].startswith("dev/accuracy_")}
    return _curves(analysis, wanted, "Learning curves.")


def rewards(analysis: Analysis) -> Plotted:
    return _curves(analysis, REWARDS, "The parts of the reward, before weighting.")


def context(analysis: Analysis) -> Plotted:
    study = analysis.study
    lengths = study.rows.groupby("position")["context_tokens"].median().to_numpy()
    known = np.flatnonzero(lengths > 0)
    count = min(len(known) // FEWEST_PER_BIN, 5)
    edges = np.unique(np.quantile(lengths[known], np.linspace(0, 1, count + 1)) if count > 1 else 0)
    if len(edges) < 3:
        return None
    bins = np.digitize(lengths[known], edges[1:-1])
    figure, (ax,) = panels([""], "Context length (tokens)", height=1.9, legend=key(analysis, study.methods))
    filled = np.unique(bins)
    for i, method in enumerate(study.methods):
        scores = study.scores[[r for r, run in enumerate(study.runs) if run.method == method]]
        shift, found = 0.4 * ((i + 0.5) / len(study.methods) - 0.5), []
        for x, code in enumerate(filled):
            part = known[bins == code]
            runs = scores[~np.isnan(scores[:, part]).all(axis=1)]
            part = part[~np.isnan(runs[:, part]).any(axis=0)]
            if len(runs) and len(part):
                score = accuracy(runs[:, part], study.layout(part, pooled=True))
                found.append((x + shift, 100 * score.value, 100 * score.low, 100 * score.high))
        xs, values, lows, highs = np.array(found).reshape(-1, 4).T
        ax.vlines(xs, lows, highs, color=look(analysis, method)["color"], alpha=0.45, linewidth=1)
        ax.plot(xs, values, **look(analysis, method))
    spans = (lengths[known[bins == code]] for code in filled)
    ax.set_xticks(range(len(filled)), [f"{span.min():,.0f}–{span.max():,.0f}" for span in spans])
    ax.set_ylabel("Accuracy (%)")
    ax.grid(axis="y")
    return figure, "Accuracy by context length, with 95% intervals. Items of all benchmarks are pooled."


def cost(analysis: Analysis) -> Plotted:
    scores = analysis.scores[analysis.scores["benchmark"] == analysis.headline[0]].set_index("method")
    runs = [run for run in analysis.sweep.runs if run.state == "done"]
    spent = pd.DataFrame([run.cost for run in runs], [run.method for run in runs], dtype=float)
    spent = spent.reindex(columns=["seconds", "device_seconds", "usd"]).groupby(level=0).mean()
    on_device = spent["device_seconds"].sum() > 0
    seconds = spent["device_seconds" if on_device else "seconds"]
    unit, size = (
        ("hours", 3600)
        if seconds.max() > 7200
        else ("minutes", 60)
        if seconds.max() > 120
        else ("seconds", 1)
    )
    costs = {f"{'Device ' * int(on_device)}{unit} per run".capitalize(): seconds / size}
    costs |= {"API spend per run (USD)": spent["usd"], "Tokens per item": scores["tokens"]}
    costs = {
        name: own for name, values in costs.items() if (own := values.reindex(scores.index).dropna()).any()
    }
    if not costs or len(scores) < 2:
        return None
    legend = key(analysis, list(scores.index), linestyle="none")
    figure, axes = panels([""] * len(costs), "", height=1.7, legend=legend)
    for ax, (name, values) in zip(axes, costs.items(), strict=True):
        for method, x in values.items():
            score, style = scores.loc[method], look(analysis, method)
            ax.plot(
                [x, x],
                [100 * score["low"], 100 * score["high"]],
                color=style["color"],
                alpha=0.45,
                linewidth=1,
            )
            ax.plot(x, 100 * score["accuracy"], **style)
        ax.set(xlabel=name, xlim=(-0.04 * values.max(), 1.08 * values.max()))
        ax.grid(axis="y")
    axes[0].set_ylabel("Accuracy (%)")
    where = f" ({benchmark_label(analysis.headline[0])})" * (len(analysis.study.scopes) > 1)
    return figure, f"Accuracy{where} against cost, any SFT included, with 95% intervals."


def _curves(analysis: Analysis, wanted: dict[tuple[str, str], str], caption: str) -> Plotted:
    groups = dict(list(analysis.curves.dropna(subset="value").groupby(["stage", "metric"])))
    shown = [name for name in wanted if name in groups]
    if not shown:
        return None
    present = {method for name in shown for method in groups[name]["method"].unique()}
    methods = [method for method in analysis.labels if method in present]
    figure, axes = panels([wanted[name] for name in shown], "Step", legend=key(analysis, methods, marker=""))
    banded = False
    for ax, name in zip(axes, shown, strict=True):
        for method, rows in groups[name].groupby("method", sort=False):
            by_seed = rows.groupby(["step", "seed"], dropna=False)["value"].mean().unstack()
            window = np.arange(len(by_seed)) // -(-len(by_seed) // MOST_POINTS)
            steps, values = by_seed.index.to_series().groupby(window).mean(), by_seed.groupby(window).mean()
            style = look(analysis, method) | ({"markersize": 3} if len(steps) < 8 else {"marker": ""})
            ax.plot(steps, values.mean(axis=1), **style)
            if values.shape[1] > 1:
                banded = True
                low, high = values.min(axis=1), values.max(axis=1)
                ax.fill_between(steps, low, high, color=style["color"], alpha=0.16, linewidth=0)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        ax.grid(axis="y")
    return (
        figure,
        caption + " Lines are means over seeds; bands run from the lowest seed to the highest." * banded,
    )
