"""Fin-o1's recipe: guide, generate, verify, refine, then rewrite as prose."""

import random
from collections.abc import Iterator
from dataclasses import replace

from finsweep import prompts
from finsweep.corpus import teacher_prompts
from finsweep.corpus.recipe import Calls, Recipe, text_of
from finsweep.corpus.rows import Dropped, Row
from finsweep.corpus.steps import UNSOLVED, Solution, Steps, accept
from finsweep.data.hashing import position
from finsweep.data.sources.finqa import turns_of
from finsweep.grading import grade
from finsweep.records import Problem


class FinCoT(Recipe):
    format = "fin_o1"

    def usable(self, problems: list[Problem]) -> tuple[list[Problem], str]:
        """A conversation becomes one question, so only its last turn is a row."""
        asked = [(problem.cluster, *turns_of(problem.question)) for problem in problems]
        earlier = {turns[:end] for turns in asked for end in range(2, len(turns))}
        last = [problem for problem, turns in zip(problems, asked, strict=True) if turns not in earlier]
        return last, "an earlier turn of a conversation"

    def teach(self, row: Row, steps: Steps) -> None:
        turns = turns_of(row.problem.question)
        notes = [_hint(row.problem)]
        if len(turns) > 1:
            listed = "\n".join(f"{number}. {turn}" for number, turn in enumerate(turns, start=1))
            question = steps.rewrite(
                row, "merge turns", teacher_prompts.MERGE_TURNS, listed, _not_one_question
            )
            row.problem = replace(row.problem, question=question)
            notes.insert(0, listed)
        guide = (
            teacher_prompts.GUIDE.format(notes="\n".join(notes).strip())
            if self.cfg.guide and any(notes)
            else ""
        )
        chat = steps.chat(row.problem, guide)
        if self._search(row, chat, steps):
            accept(row, steps.restate(row, "prose", [*chat, _user(teacher_prompts.PROSE)]))
        elif self.cfg.reveal_gold:
            self._reveal(row, chat, steps)
        else:
            row.give_up("hard", UNSOLVED)

    def _search(self, row: Row, chat: list[dict[str, str]], steps: Steps) -> bool:
        """Continue `chat` until an answer is verified. The first retry has nothing to backtrack to."""
        rng = random.Random(f"{self.cfg.seed} {row.problem.id}")
        for number, draw in enumerate(steps.draws()):
            move = "generate"
            if number:
                move = rng.choice(
                    [name for name in teacher_prompts.MOVES if number > 1 or name != "backtrack"]
                )
                chat.append(_user(teacher_prompts.REFINE.format(move=teacher_prompts.MOVES[move])))
            solution = steps.solve(chat, draw)
            chat.append(self._said(solution))
            if steps.settle(row, move, solution, steps.verify(row.problem, solution)):
                return True
        return False

    def _reveal(self, row: Row, chat: list[dict[str, str]], steps: Steps) -> None:
        gold = " ".join(filter(None, [row.problem.gold, row.problem.unit]))
        solution = steps.solve([*chat, _user(teacher_prompts.REVEAL.format(gold=gold))], str(self.cfg.seed))
        verdict = steps.verify(row.problem, solution)
        if not row.note("gold revealed", solution.text, bool(verdict.correct), verdict.reason):
            raise Dropped("wrong even when shown the gold")
        accept(row, solution, verified=False)

    def _said(self, solution: Solution) -> dict[str, str]:
        """Without `<think>` tags, whose content chat templates delete from earlier turns."""
        text = (
            solution.text
            if solution.fault
            else prompts.render(solution.trace, solution.response, self.format)
        )
        return {"role": "assistant", "content": text}

    def split(self, rows: list[Row]) -> None:
        """Rows with a failed trace come first, since they are DPO's pairs. Flagged rows stay in SFT."""
        ranked = sorted(
            (row for row in rows if row.verified and not row.flags),
            key=lambda row: (not row.problem.failed_response, position(self.cfg.seed, "rl", row.problem.id)),
        )
        for row in ranked[: min(round(self.cfg.rl_share * len(ranked)), len(ranked) - 1)]:
            row.fate = "rl"

    def calls(self, row: Row) -> Iterator[Calls]:
        problem, tries = row.problem, self.cfg.tries
        if len(turns_of(problem.question)) > 1:
            yield Calls("teacher", 1, tries, problem.question)
        guided = text_of(problem) + _hint(problem)
        yield Calls("teacher", 1, tries, guided, tries - 1)
        yield Calls("teacher", 1, tries, guided, tries)
        yield Calls("verifier", 0, 2 * tries, problem.question, 1)


def _hint(problem: Problem) -> str:
    """Guidance that states the gold would pass any trace. The explanation of a choice gives it away."""
    if not problem.guidance or problem.options:
        return ""
    return (
        "" if grade(problem.guidance, problem.gold, problem.kind, problem.unit).correct else problem.guidance
    )


def _user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def _not_one_question(text: str) -> str:
    return "not a single question" if "\n" in text else ""
