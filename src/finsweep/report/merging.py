"""Sweeps that are reported together, and name some of their methods alike."""

from collections.abc import Mapping

import pandas as pd

from finsweep.report.records import Source

CELL = ["method", "seed", "benchmark"]


def reconcile(sweeps: Mapping[str, Source]) -> None:
    """Keep once a run that sweeps share. Where its answers differ, each sweep's method gets its own name."""
    digests = pd.concat({name: _digests(source.results) for name, source in sweeps.items()})
    versions = digests.groupby(CELL).nunique()
    clashing = set(versions[versions > 1].index.get_level_values("method"))
    cells: set[tuple[str, ...]] = set()
    for name, source in sweeps.items():
        _rename(source, {method: f"{method} sweep={name}" for method in clashing})
        own = pd.MultiIndex.from_frame(source.results[CELL])
        source.results = source.results[~own.isin(cells)]
        cells.update(own.unique())


def _digests(results: pd.DataFrame) -> pd.Series:
    """A number for each run's answers on each benchmark, whatever the order of its rows."""
    rows = pd.util.hash_pandas_object(results[["item", "sample", "correct", "response"]], index=False)
    return rows.groupby([results[name] for name in CELL]).sum()


def _rename(source: Source, names: Mapping[str, str]) -> None:
    for table in (source.results, source.curves, source.costs):
        table["method"] = table["method"].replace(names)
    for run in source.sweep.runs:
        run.method, run.parent = names.get(run.method, run.method), names.get(run.parent or "", run.parent)
