"""Show what a sweep would do, and do none of it."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from finsweep import data
from finsweep.prompts import Encoder, TooLong
from finsweep.records import Problem
from finsweep.store import Store, digest
from finsweep.sweep.costs import costs
from finsweep.sweep.plan import Plan, plan
from finsweep.sweep.prepare import Prepared, Preparer
from finsweep.sweep.request import Request
from finsweep.sweep.run import make_executor, with_fitting_ranks
from finsweep.sweep.runs import Run

SAMPLE = 200
"""Token lengths are measured on this many problems of a split."""
EXAMPLE_CHARACTERS = 1500


def dry_run(request: Request) -> int:
    request = with_fitting_ranks(request)
    store, executor = Store(request.config.store), make_executor(request)
    with TemporaryDirectory() as scratch:
        preparer = Preparer(store, {}, Store(Path(scratch)))
        planned = plan(request.arms, request.out, preparer, tolerant=True)
        planned.check_baseline(request.study.baseline)
        sections: list[Iterable[str]] = [
            _jobs(request, planned, store),
            (f"Notice: {note}" for note in planned.notes),
            iter(preparer.corpora.told.values()),
            _problems(planned, preparer),
            _example(planned, preparer),
            _work(planned),
            _gap(request, planned),
            executor.preview(planned.jobs),
            _unchecked(planned),
        ]
        print("\n\n".join(filter(None, map("\n".join, sections))))
    return 0


def _jobs(request: Request, planned: Plan, store: Store) -> Iterator[str]:
    yield f"Dry run: {len(planned.jobs)} jobs in {request.out}"
    for job in planned.jobs:
        yield f"  {job.title}"
        groups: dict[str, list[str]] = {}
        for stage in job.stages:
            if store.done(stage):
                fate = "reused"
            elif owner := job.borrowed.get(stage.key):
                fate = f"shared with {owner}"
            else:
                fate = f"new ({why})" if (why := store.why_new(stage)) else "new"
            groups.setdefault(fate, []).append(stage.label)
        yield from (f"    {fate}: {', '.join(labels)}" for fate, labels in groups.items())


def _problems(planned: Plan, preparer: Preparer) -> Iterator[str]:
    """Each data stage, with its lengths under each tokenizer that will read it."""
    for part in planned.prepared():
        yield f"Data: {part.stage.label} ({'new' if part.new else 'reused'})"
        yield from (f"  {line}" for line in data.describe(part.report).splitlines())
        readers = {
            digest(run.base.as_input): run for run in planned.runs if part in run.data and run.base.folder
        }
        for run in readers.values():
            model = f", {run.arm.config.model.name}" if len(readers) > 1 else ""
            yield from (
                f"  Tokens ({split}{model}): {_lengths(run, preparer, part, split)}"
                for split in part.rows
                if split != "dev"
            )


def _lengths(run: Run, preparer: Preparer, part: Prepared, split: str) -> str:
    cfg = run.arm.config
    encoder, problems = preparer.encoder(cfg, run.base), data.load_problems(part.rows[split].path)
    sample = random.Random(0).sample(problems, min(SAMPLE, len(problems)))
    reserve = getattr(cfg.algo, "max_new_tokens", 0)
    if split == "test":
        reserve = cfg.eval.sampling(part.stage.label, cfg.model).max_new_tokens
    lengths: dict[str, list[int]] = {}
    fates: Counter[str] = Counter()
    for problem in sample:
        try:
            example = encoder.example(problem) if split == "sft" else None
            prompt = example.prompt if example else encoder.prompt(problem, reserve)
        except TooLong:
            fates["too long"] += 1
            continue
        fates["shortened"] += prompt.shortened
        for name, ids in (("prompt", prompt.ids), ("target", example.target if example else None)):
            if ids:
                lengths.setdefault(name, []).append(len(ids))
    spread = [f"{name} median {median(n):,.0f}, longest {max(n):,}" for name, n in lengths.items()]
    counts = [f"{count} {fate}" for fate, count in fates.items()]
    return (
        "; ".join([*spread, *counts])
        + f" of {len(sample)}{' sampled' if len(sample) < len(problems) else ''}"
    )


def _example(planned: Plan, preparer: Preparer) -> Iterator[str]:
    for run in planned.runs:
        for part in (part for part in run.data if "sft" in part.rows and run.base.folder):
            shown = [problem for problem in data.load_problems(part.rows["sft"].path) if not problem.private]
            if shown:
                yield "A training example. Only the part between ⟦ and ⟧ is supervised:"
                yield _rendered(preparer.encoder(run.arm.config, run.base), min(shown[:SAMPLE], key=_size))
                return


def _size(problem: Problem) -> int:
    return len(problem.context) + len(problem.question)


def _rendered(encoder: Encoder, problem: Problem) -> str:
    example = encoder.example(problem)
    prompt, target = (encoder.tokenizer.decode(ids) for ids in (example.prompt.ids, example.target))
    if len(prompt) > EXAMPLE_CHARACTERS:
        half = EXAMPLE_CHARACTERS // 2
        prompt = (
            f"{prompt[:half]}\n(... {len(prompt) - 2 * half:,} characters not shown ...)\n{prompt[-half:]}"
        )
    return f"{prompt}⟦{target}⟧"


def _work(planned: Plan) -> Iterator[str]:
    from finsweep.report.costs import cost_grid, unequal_work
    from finsweep.report.formatting import method_labels
    from finsweep.report.grid import to_terminal

    table = costs(planned.jobs, {}, planned=True)[["method", "problems", "rollouts"]]
    labels = method_labels(table["method"])
    if (grid := cost_grid(table, labels)).rows:
        yield "Work per run" + " (a dash is known only once it has run)" * bool(table.isna().any(axis=None))
        yield from filter(None, [to_terminal(grid), unequal_work(table, labels)])


def _gap(request: Request, planned: Plan) -> Iterator[str]:
    from finsweep.report import planned_gap

    tests = {part.stage.label: part.rows["test"] for part in planned.prepared() if "test" in part.rows}
    methods = len({job.method for job in planned.jobs})
    if tests and methods > 1:
        yield planned_gap(
            {
                name: [problem.cluster for problem in data.load_problems(rows.path)]
                for name, rows in tests.items()
            },
            len({job.seed for job in planned.jobs} - {None}) or 1,
            comparisons=methods - 1 if request.study.family == "baseline" else methods * (methods - 1) // 2,
        )


def _unchecked(planned: Plan) -> Iterator[str]:
    if planned.missing or planned.unchecked:
        yield "Out of reach, so not checked:"
    yield from (f"  {name}: {why}" for name, why in (planned.unchecked | planned.missing).items())
