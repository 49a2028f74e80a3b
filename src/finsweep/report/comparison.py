"""Scores and comparisons of a study, as data frames."""

from collections import Counter
from itertools import combinations
from typing import Any, get_args

import numpy as np
import pandas as pd

from finsweep.errors import UserError, unknown
from finsweep.report.records import Family, Sweep
from finsweep.report.study import AVERAGE, Study
from finsweep.stats.counts import ALPHA, mcnemar
from finsweep.stats.estimates import accuracy, difference
from finsweep.stats.multiple import cochran_q, holm

COMPARISON_COLUMNS = [
    *("method", "baseline", "benchmark", "diff", "low", "high", "p", "p_adjusted", "significant"),
    *("detectable", "claim", "test", "interval", "n", "left_out", "clusters", "seeds", "baseline_seeds"),
    *("paired", "only_method", "only_baseline", "mcnemar_p", "mcnemar_exact_p"),
]
PER_ANSWER = ["cut_off", "calls", "tokens"]


def score_table(study: Study) -> pd.DataFrame:
    """One row per method and scope."""
    answers = study.rows[["run", "benchmark", "cut_off", "calls"]].assign(
        tokens=study.rows["prompt_tokens"].add(study.rows["response_tokens"], fill_value=0),
        ungraded=study.rows["correct"].isna(),
    )
    grouped = answers.groupby(["run", "benchmark"])
    means, ungraded = grouped[PER_ANSWER].mean(), grouped["ungraded"].sum()
    rows = []
    for scope in study.scopes:
        items = study.layout(study.positions(scope))
        for method in study.methods:
            if not (runs := study.runs_of(method, scope)):
                continue
            graded = study.graded_by_any(runs, scope)
            score = accuracy(
                study.filled(runs, graded), study.layout(graded) if len(graded) < items.n else items
            )
            cells = means.index.get_indexer([(run, part) for run in runs for part in study.parts(scope)])
            rows.append(
                {"method": method, "benchmark": scope}
                | {"accuracy": float(score.value), "low": float(score.low), "high": float(score.high)}
                | {"interval": score.interval, "n": items.n, "clusters": items.clusters, "seeds": len(runs)}
                | {"ungraded": int(ungraded.iloc[cells].sum()), **means.iloc[cells].mean()}
            )
    return pd.DataFrame(rows)


def choose_baseline(study: Study, sweep: Sweep, asked: str | None) -> str:
    """The one asked for; else the sweep's, SFT, the base model or the first method that has verdicts."""
    scored = [m for m in study.methods if any(study.runs_of(m, b) for b in study.benchmarks)]

    def named(name: str | None) -> list[str]:
        exact = [m for m in scored if m == name]
        return exact or [m for m in scored if name and f"{m} ".lower().startswith(f"{name} ".lower())]

    if asked is not None and not named(asked):
        raise unknown("baseline", asked, scored)
    return [*named(asked), *named(sweep.baseline), *named("sft"), *named("base"), *scored][0]


def choose_pairs(study: Study, sweep: Sweep, baseline: str, family: str) -> list[tuple[str, str]]:
    """(method, baseline) pairs. Where there are several SFT runs, a method meets the one it started from."""
    if family not in get_args(Family):
        raise unknown("family", family, get_args(Family))
    others = [method for method in study.methods if method != baseline]
    if family == "all_pairs":
        return [(later, earlier) for earlier, later in combinations([baseline, *others], 2)]
    parents = {run.method: run.parent for run in sweep.runs if run.parent and run.parent in study.methods}
    if (head := baseline.split()[0]) != "sft":  # Runs with no SFT start from a base model.
        parents = {m: parent for m, parent in parents.items() if parent.split()[0] == head == "base"}
    return [(m, parent if (parent := parents.get(m)) and parent != m else baseline) for m in others]


def comparison_table(study: Study, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """One row per pair and scope. Holm corrects the averages as one family, and all other rows as another."""
    planned = [
        (method, baseline, scope)
        for scope in study.scopes
        for method, baseline in pairs
        if study.runs_of(method, scope) and study.runs_of(baseline, scope)
    ]
    graded = {m for m in study.methods if any(study.runs_of(m, b) for b in study.benchmarks)}
    if not planned and (apart := [pair for pair in pairs if graded.issuperset(pair)]):
        raise UserError(f"Cannot compare: the items differ. {' and '.join(apart[0])} share no benchmark.")
    sizes = Counter(scope == AVERAGE for *_, scope in planned)
    rows = [_compare(study, *plan, alpha=ALPHA / sizes[plan[2] == AVERAGE]) for plan in planned]
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS)
    table["p_adjusted"] = table["p"].astype(float).groupby(table["benchmark"] == AVERAGE).transform(holm)
    table["significant"] = table["p_adjusted"] < ALPHA
    return table


def omnibus(study: Study, scope: str) -> tuple[float, int, float] | None:
    """Cochran's Q, where three or more methods have one checkpoint each. It knows nothing of seeds."""
    runs = [own for method in study.methods if (own := study.runs_of(method, scope))]
    if len(runs) < 3 or any(len(own) > 1 for own in runs):
        return None
    single = [own[0] for own in runs]
    kept = study.graded_by_all(single, scope)
    return None if kept is None else cochran_q(study.block(single, kept), study.layout(kept))


def _compare(study: Study, method: str, baseline: str, scope: str, alpha: float) -> dict[str, Any]:
    ours, theirs = study.runs_of(method, scope), study.runs_of(baseline, scope)
    seeds = [[study.runs[run].seed for run in runs] for runs in (ours, theirs)]
    paired = len(ours) > 1 and seeds[0] == seeds[1]
    kept = study.graded_by_all(ours + theirs, scope)
    n = 0 if kept is None else len(kept)
    several = (len(ours) > 1) + (len(theirs) > 1)
    row = {"method": method, "baseline": baseline, "benchmark": scope, "paired": paired}
    row |= {
        "n": n,
        "left_out": len(study.positions(scope)) - n,
        "seeds": len(ours),
        "baseline_seeds": len(theirs),
    }
    row["claim"] = ("checkpoints", "method and checkpoint", "methods")[several]
    if kept is None:
        return row | {"test": "none", "interval": "none"}

    a, b, items = study.block(ours, kept), study.block(theirs, kept), study.layout(kept)
    gap = difference(a, b, items, paired=paired, alpha=alpha)
    numbers: dict[str, Any] = {"diff": gap.value, "low": gap.low, "high": gap.high}
    numbers |= {"p": gap.p, "detectable": gap.detectable}
    if not several and scope != AVERAGE and np.isin([a, b], (0, 1)).all():
        counts = np.sum(a > b), np.sum(b > a)
        numbers |= {"only_method": counts[0], "only_baseline": counts[1]}
        numbers |= {"mcnemar_p": mcnemar(*counts), "mcnemar_exact_p": mcnemar(*counts, "exact")}
    row |= {"test": gap.test, "interval": gap.interval, "clusters": items.clusters}
    return row | {name: float(value) for name, value in numbers.items()}
