"""What a search found: its winner, and the report's sections on it."""

from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from optuna.trial import FrozenTrial, TrialState

from finsweep.disk import replacing
from finsweep.sweep.tuning.journal import Journal
from finsweep.sweep.tuning.space import Point, overrides, text
from finsweep.sweep.tuning.trials import Trials

WINNER, FIGURE = "winner.yaml", "search.svg"
_WORDS = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
_OF_THIS_RUN = ("out", "seed", "dry_run", "launch", "hydra", "wandb", "store")


def winner(journal: Journal) -> FrozenTrial:
    """The best trial; on a Pareto front, the one with the best mean. Of equals, the earliest."""
    return max(journal.front(), key=lambda trial: (fmean(trial.values), -trial.number))


def settings(point: Point) -> str:
    return " ".join(f"{key}={text(value)}" for key, value in point.items())


def outcome(trial: FrozenTrial, objectives: tuple[str, ...]) -> str:
    """One line on a trial that has ended."""
    head = f"trial {trial.number} ({settings(trial.user_attrs['point'])}): {_WORDS[trial.state]}"
    if trial.state == TrialState.FAIL:
        return f"{head}. {trial.user_attrs['cause']}"
    step, *scores = trial.user_attrs["curve"][-1]
    listed = ", ".join(f"{name} {score:.1%}" for name, score in zip(objectives, scores, strict=True))
    return f"{head} at step {step}, {listed}"


def write_winner(trials: Trials, best: FrozenTrial) -> Path:
    """A study of one arm, which `+sweep=PATH` trains."""
    parsed = trials.request.composer.parse(
        [*trials.shared, *overrides(best.user_attrs["point"] if best.number else {})]
    )
    lines = {word.key_or_group: str(word.input_line) for word in parsed}
    kept = [line for key, line in lines.items() if key.replace("/", ".").split(".")[0] not in _OF_THIS_RUN]
    study = {
        "description": f"Trial {best.number}, the winner of: {trials.request.command}",
        "overrides": kept,
    }
    with replacing(path := trials.request.out / WINNER) as scratch:
        scratch.write_text(yaml.safe_dump(study, sort_keys=False, allow_unicode=True), encoding="utf-8")
    return path


def summary(trials: Trials, journal: Journal) -> str:
    ended, best = journal.all(), winner(journal)
    counts = [f"{n} {word}" for state, word in _WORDS.items() if (n := len(journal.all(state)))]
    lines = [f"{len(ended)} trials: {', '.join(counts)}."]
    if pruned := journal.all(TrialState.PRUNED):
        taken = sum(map(_steps, ended))
        saved = sum(_planned_steps(trials, trial) - _steps(trial) for trial in pruned)
        lines.append(f"Pruning saved {saved} of {taken + saved} steps ({saved / (taken + saved):.0%}).")
    if best.number:
        lines.append(f"Trial {best.number} won, with {settings(best.user_attrs['point'])}.")
    elif len(ended) > 1 and len({tuple(row[1:]) for t in ended for row in t.user_attrs["curve"]}) == 1:
        lines.append("Dev accuracy never moved, so the search had nothing to go on. Train for longer.")
    else:
        lines.append("No trial beat the starting settings.")
    return " ".join(lines)


def sections(trials: Trials, journal: Journal) -> list[dict[str, Any]]:
    """Draws the figure, and returns the sections for the sweep's manifest."""
    objectives, best = trials.search.objectives, winner(journal)
    rows = {trial.number: _row(trial, objectives, best) for trial in journal.all()}
    _draw(journal, objectives, best, trials.request.out / FIGURE)
    seeds = ", ".join(map(str, trials.final_seeds))
    caution = (
        "These are dev accuracies in percent, at each trial's last step. The winner's is flattered by "
        f"selection: the comparison above, on test sets and seeds {seeds}, is not."
    )
    story = " ".join([summary(trials, journal), *trials.notices, caution])
    found = [{"title": "Search history", "text": story, "figure": FIGURE, "table": list(rows.values())}]
    if len(objectives) > 1:
        about = (
            "No other complete trial is better on one objective and as good on the rest. The best mean wins."
        )
        found.append(
            {"title": "Pareto front", "text": about, "table": [rows[t.number] for t in journal.front()]}
        )
    return [*found, _importance(trials, journal)]


def _steps(trial: FrozenTrial) -> int:
    return max((step for step, *_ in trial.user_attrs["curve"]), default=0)


def _planned_steps(trials: Trials, trial: FrozenTrial) -> int:
    return trials.algo(trials.arm(trial.user_attrs["point"])).steps


def _row(trial: FrozenTrial, objectives: tuple[str, ...], best: FrozenTrial) -> dict[str, Any]:
    failed = trial.state == TrialState.FAIL
    scores = (
        [None] * len(objectives) if failed else [round(100 * x, 1) for x in trial.user_attrs["curve"][-1][1:]]
    )
    marks = ["start"] * (trial.number == 0) + ["winner"] * (trial.number == best.number)
    return {
        "Trial": trial.number,
        **trial.user_attrs["point"],
        "Steps": _steps(trial),
        **dict(zip(objectives, scores, strict=True)),
        "Outcome": ", ".join([_WORDS[trial.state], *marks]),
    }


def _importance(trials: Trials, journal: Journal) -> dict[str, Any]:
    shares = {name: journal.importance(at) for at, name in enumerate(trials.search.objectives)}
    if not any(shares.values()):
        return {"title": "Importance", "text": "Too few trials differ on dev to say which setting matters."}
    table = [
        {"Setting": key} | {name: round(100 * own[key]) if own else None for name, own in shares.items()}
        for key in trials.space
    ]
    about = (
        "How much each setting sets the best quarter of trials apart (PED-ANOVA, in percent). "
        "With a few dozen trials, read it as a rough ranking."
    )
    return {"title": "Importance", "text": about, "table": table}


def _draw(journal: Journal, objectives: tuple[str, ...], best: FrozenTrial, path: Path) -> None:
    from finsweep.sweep.tuning.figure import Attempt, write_search

    attempts = [
        Attempt(t.number, "winner" if t.number == best.number else _WORDS[t.state], t.user_attrs["curve"])
        for t in journal.all(TrialState.COMPLETE, TrialState.PRUNED)
    ]
    write_search(attempts, objectives, path)
