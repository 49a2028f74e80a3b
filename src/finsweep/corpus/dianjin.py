"""DianJin-R1's recipe: sample until the answer and its reasoning pass, and keep the rest as hard cases."""

from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase

from finsweep.corpus import teacher_prompts
from finsweep.corpus.recipe import Calls, Recipe, text_of
from finsweep.corpus.rows import Dropped, Row
from finsweep.corpus.steps import UNSOLVED, Steps
from finsweep.data.hashing import position
from finsweep.data.sources.common import number_or_span
from finsweep.records import Problem

OPEN = "/open"
"""Ends the id of a choice question's open twin."""


class DianJin(Recipe):
    def rows(self, problem: Problem) -> list[Row]:
        single = problem.kind == "choice" and len(problem.gold) == 1 and not problem.multiple
        drawn = position(self.cfg.seed, "open", problem.id) < self.cfg.open_share
        if single and drawn and len(problem.options) > 2:
            return [Row.of(problem), Row.of(replace(problem, id=problem.id + OPEN))]
        return [Row.of(problem)]

    def teach(self, row: Row, steps: Steps) -> None:
        if _to_open(row):
            _open(row, steps)
        problem = row.problem
        for draw in steps.draws():
            solution = steps.solve(steps.chat(problem), draw)
            verdict = steps.verify(problem, solution)
            if verdict.correct and self.cfg.agreement and problem.guidance:
                # The explanation speaks of the options, so the verifier sees the question as it was.
                asked = steps.chat(replace(row.original, context=""))[-1]["content"]
                verdict = steps.decide(
                    teacher_prompts.AGREEMENT,
                    question=asked,
                    reference=problem.guidance,
                    reasoning=solution.trace,
                )
                verdict = replace(
                    verdict, reason=f"right answer; agreement with the reference: {verdict.reason}"
                )
            if steps.settle(row, "generate", solution, verdict):
                return
        row.give_up("hard", UNSOLVED)

    def split(self, rows: list[Row]) -> None:
        for row in rows:
            if (row.fate, row.problem.language, row.problem.kind) == ("hard", "zh", "choice"):
                row.fate = "rl"

    def calls(self, row: Row) -> Iterator[Calls]:
        problem, tries = row.problem, self.cfg.tries
        if _to_open(row):
            yield Calls("teacher", 1, tries, text_of(replace(problem, context="")))
        yield Calls("teacher", 1, tries, text_of(problem))
        yield Calls("verifier", 0, tries, problem.question, 1)
        if self.cfg.agreement and problem.guidance:
            yield Calls("verifier", 1, tries, problem.question + problem.guidance, 1)


def _to_open(row: Row) -> bool:
    return bool(row.problem.options) and row.problem.id.endswith(OPEN)


def _open(row: Row, steps: Steps) -> None:
    """The gold is the right option's own text, so the teacher cannot change it."""
    problem = row.problem
    answer = problem.options[ascii_uppercase.index(problem.gold)]

    def fault(question: str) -> str:
        if teacher_prompts.UNSUITABLE in question:
            row.note("open", question, False, "needs its options")
            raise Dropped("open: needs its options")
        return "gives the answer away" if question.count(answer) > problem.question.count(answer) else ""

    options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, problem.options, strict=False))
    shown = "\n".join([problem.question, *options, f"Answer: {answer}"])
    question = steps.rewrite(row, "open", teacher_prompts.OPEN, shown, fault)
    gold, kind = number_or_span(answer)
    row.problem = replace(problem, question=question, gold=gold, kind=kind, options=())
