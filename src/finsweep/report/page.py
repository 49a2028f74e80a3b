"""The report as one HTML page that works offline."""

import base64
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from finsweep.report import findings, health, tables
from finsweep.report.analysis import Analysis
from finsweep.report.browser import browser_data, script_json
from finsweep.report.costs import cost_grid
from finsweep.report.figures import Drawn
from finsweep.report.formatting import NOTHING, benchmark_label, counted, points
from finsweep.report.grid import MARKS, Cell, Grid
from finsweep.report.records import RunRecord, Section

TEMPLATES = Environment(
    loader=PackageLoader("finsweep.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(analysis: Analysis, figures: list[Drawn], out: Path) -> Path:
    study = analysis.study
    index, chunks = browser_data(analysis, out / "answers")
    sizes = {"method": study.methods, "run": study.runs, "benchmark": study.benchmarks, "item": study.items}
    methods = list(dict.fromkeys([*study.methods, *(run.method for run in analysis.sweep.runs)]))
    page = TEMPLATES.get_template("page.html").stream(
        sweep=analysis.sweep,
        sizes=[counted(len(things), noun) for noun, things in sizes.items()],
        finding=findings.finding(analysis),
        caveats=[*findings.caveats(analysis), *health.warnings(analysis)],
        cochran=findings.cochran(analysis),
        scores=tables.score_grid(analysis),
        differences=tables.difference_grid(analysis),
        costs=cost_grid(analysis.costs, analysis.labels),
        health=health.health_grid(analysis),
        figures={figure.name: {"src": _image(figure.svg), "caption": figure.caption} for figure in figures},
        sections=[_section(section) for section in analysis.sweep.sections],
        anchors={method: f"method-{i}" for i, method in enumerate(methods)} if analysis.sweep.runs else {},
        labels=analysis.labels,
        runs=[_run(analysis, run, out) for run in analysis.sweep.runs],
        marks=MARKS,
        index=script_json(index),
        chunks=chunks,
    )
    page.dump(str(path := out / "index.html"), encoding="utf-8")
    return path


def _image(svg: Path) -> str:
    """As an image, an SVG runs no script and shares no ids with the page."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.read_bytes()).decode()}"


def _section(section: Section) -> dict[str, Any]:
    def text(value: Any) -> str:
        return NOTHING if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

    rows = section.table or []
    names = list(dict.fromkeys(name for row in rows for name in row))
    grid = Grid([Cell(name) for name in names], [[Cell(text(row.get(n))) for n in names] for row in rows])
    image = _image(section.figure) if section.figure and section.figure.is_file() else ""
    return {"title": section.title, "text": section.text, "image": image, "grid": grid}


def _run(analysis: Analysis, run: RunRecord, out: Path) -> dict[str, Any]:
    """A run with its own scores, and the text of its config so that the page can travel alone."""
    study, seed, scores = analysis.study, "" if run.seed is None else str(run.seed), []
    for name in study.benchmarks:
        for i in (i for i in study.runs_of(run.method, name) if study.runs[i].seed == seed):
            scores.append(
                f"{benchmark_label(name)} {points(np.nanmean(study.block([i], study.positions(name))))}"
            )
    config = run.config if run.config and run.config.is_file() else None
    local = run.checkpoint and Path(run.checkpoint).exists()
    return {
        "record": run,
        "scores": scores,
        "config": config.read_text(encoding="utf-8") if config else "",
        "config_link": _link(config, out) if config else "",
        "checkpoint_link": _link(Path(str(run.checkpoint)), out) if local else "",
    }


def _link(path: Path, out: Path) -> str:
    return "./" + quote(Path(os.path.relpath(path.resolve(), out.resolve())).as_posix())
