"""`finsweep dashboard`: a saved W&B workspace for the metrics that every run logs."""

import os
from collections.abc import Sequence
from typing import Any

from finsweep.config.root import WandbConfig
from finsweep.errors import UserError
from finsweep.tracking.run import logged_in, project

CURVES = {
    "Dev accuracy": ("dev/accuracy", "dev/accuracy_en", "dev/accuracy_zh"),
    "Reward": ("train/reward", "reward/accuracy", "reward/logic", "reward/format", "reward/length"),
    "Training": ("train/loss", "train/kl", "train/response_tokens", "critic/explained_variance"),
    "Health": ("train/no_signal", "train/cut_off", "train/ungraded"),
    "Share of groups that each weight affects": tuple(f"affects/alpha{n}" for n in range(1, 5)),
}
FIGURES = ("differences", "learning", "rewards", "context", "cost", "search")


def workspace(entity: str, project: str, benchmarks: Sequence[str] = (), varied: Sequence[str] = ()) -> Any:
    import wandb_workspaces.reports.v2 as wr
    import wandb_workspaces.workspaces as ws

    method = wr.Config("method")
    scores = ["test/accuracy", *(f"test/{name}/accuracy" for name in benchmarks)]
    axes: list[Any] = [*map(wr.Config, varied or ["algo"]), wr.SummaryMetric("dev/accuracy")]
    panels: dict[str, list[Any]] = {
        "Comparison": [
            *(wr.WeavePanelSummaryTable(table_name=name) for name in ("scores", "differences")),
            wr.MediaBrowser(title="Figures", media_keys=[f"figures/{name}" for name in FIGURES]),
        ],
        "Test accuracy": [wr.BarPlot(title=name, metrics=[name], groupby=method) for name in scores],
        "Settings": [wr.ParallelCoordinatesPlot(columns=list(map(wr.ParallelCoordinatesPlotColumn, axes)))],
    }
    for title, names in CURVES.items():
        panels[title] = [
            wr.LinePlot(title=name, y=[name], groupby=method, groupby_rangefunc="minmax") for name in names
        ]
    sections = [ws.Section(name=title, panels=own, is_open=True) for title, own in panels.items()]
    return ws.Workspace(entity=entity, project=project, name="finsweep", sections=sections)


def create(cfg: WandbConfig, benchmarks: Sequence[str] = (), varied: Sequence[str] = ()) -> str:
    """Save the workspace as a new view of the project. Returns its address."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    try:
        if logged_in():
            entity = cfg.entity or os.environ.get("WANDB_ENTITY") or wandb.Api().default_entity
            return workspace(entity, project(cfg), benchmarks, varied).save().url
    except Exception as error:  # The client raises its service's errors as well as its own.
        raise UserError(f"W&B did not save the dashboard in '{project(cfg)}': {error}") from None
    raise UserError("A dashboard is saved in your W&B account. Run `wandb login` first.")
