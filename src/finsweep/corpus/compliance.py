"""DianJin-R1's compliance recipe: walk a workflow, and merge a walk that matches the label."""

from collections.abc import Iterator

from finsweep.corpus import teacher_prompts
from finsweep.corpus.recipe import Calls, Recipe, text_of
from finsweep.corpus.rows import Row
from finsweep.corpus.steps import UNSOLVED, Solution, Steps, accept
from finsweep.corpus.workflow import walk
from finsweep.grading import grade
from finsweep.records import Problem


class Compliance(Recipe):
    format = "fin_o1"

    def usable(self, problems: list[Problem]) -> tuple[list[Problem], str]:
        outcomes = self.cfg.workflow.outcomes.values()
        kept = [p for p in problems if any(grade(o, p.gold, p.kind, p.unit).correct for o in outcomes)]
        return kept, "labelled with no outcome of the workflow"

    def teach(self, row: Row, steps: Steps) -> None:
        for draw in steps.draws():
            way = walk(self.cfg.workflow, row.problem, steps.teacher, steps.prompt, draw)
            for finding in way.findings:
                said = {True: "yes", False: "no", None: "undecided"}[finding.holds]
                text = finding.reply.response or ""
                row.note(f"condition {finding.condition}", text, finding.holds is not None, said)
            if way.outcome is None:
                solution = Solution(way.trace, fault="an agent did not decide")
            else:
                solution = Solution(way.trace, way.trace, way.outcome)
            if steps.settle(row, "workflow", solution, steps.verify(row.problem, solution)):
                merge = teacher_prompts.MERGE_FINDINGS.format(findings=way.trace, outcome=way.outcome)
                accept(row, steps.restate(row, "merge findings", steps.chat(row.problem, merge)))
                return
        row.give_up("hard", UNSOLVED)

    def calls(self, row: Row) -> Iterator[Calls]:
        (fewest, most), tries = self.cfg.workflow.path_lengths(), self.cfg.tries
        yield Calls("teacher", (fewest + most + 1) // 2, most * tries, row.problem.context)
        yield Calls("teacher", 1, tries, text_of(row.problem), most)
        yield Calls("verifier", 0, tries, row.problem.question, 1)
