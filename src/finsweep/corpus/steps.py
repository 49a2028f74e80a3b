"""The steps that recipes are composed of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from finsweep import prompts
from finsweep.config.corpus import CorpusConfig
from finsweep.config.training import Format, PromptConfig
from finsweep.corpus.agents import Agent, Chat
from finsweep.corpus.rows import CallFailed, Dropped, Row
from finsweep.grading import Grader
from finsweep.grading.layout import NoAnswer, split
from finsweep.llm import Reply
from finsweep.records import Problem, Verdict

UNSOLVED = "no try was verified"


@dataclass(frozen=True, slots=True)
class Solution:
    """A reply parted into reasoning and final response. Both are empty where `fault` says why not."""

    text: str
    trace: str = ""
    response: str = ""
    fault: str = ""

    @classmethod
    def of(cls, reply: Reply, *, with_thoughts: bool = True) -> "Solution":
        """Without `with_thoughts`, a reasoning model's `<think>` block is no part of the trace."""
        text = reply.response or ""
        if reply.cut_off:
            return cls(text, fault="cut off at max_tokens")
        try:
            trace, response = split(text if with_thoughts else _spoken(reply))
        except NoAnswer as missing:
            return cls(text, fault=str(missing))
        if not trace.strip():  # A model that ignores the format ends on its answer.
            trace, _, response = response.rpartition("\n")
        if not trace.strip():
            return cls(text, fault="there is no reasoning")
        if not all(prompts.well_formed(prompts.render(trace, response, f), f) for f in get_args(Format)):
            return cls(text, fault="there are stray format marks")
        return cls(text, trace.strip(), response.strip())


@dataclass(frozen=True)
class Steps:
    cfg: CorpusConfig
    prompt: PromptConfig
    teacher: Agent
    solvers: Sequence[Agent]
    grader: Grader
    """Rules first, then the verifier."""

    def draws(self) -> Iterator[str]:
        """A name for each try."""
        return (f"{self.cfg.seed}/{number}" for number in range(self.cfg.tries))

    def chat(self, problem: Problem, addition: str = "") -> list[dict[str, str]]:
        """The problem as the student will see it, then anything that only the teacher is told."""
        system, user = prompts.messages(problem, self.prompt)
        return [system, user | {"content": "\n\n".join(filter(None, [user["content"], addition]))}]

    def solve(self, chat: Chat, draw: str) -> Solution:
        """Unless the format asks for them, thoughts are left out: they discuss our notes and feedback."""
        return Solution.of(self.teacher.ask(chat, draw), with_thoughts=self.prompt.format == "dianjin")

    def verify(self, problem: Problem, solution: Solution) -> Verdict:
        """The verdict on the final response, as it will stand in a target."""
        if solution.fault:
            return Verdict(False, None, solution.fault)
        return self.grade(problem, prompts.render(solution.trace, solution.response, self.prompt.format))

    def grade(self, problem: Problem, response: str) -> Verdict:
        return _given(self.grader.accuracy([problem], [response])[0])

    def decide(self, instruction: str, **material: str) -> Verdict:
        """The verifier's answer to a question that no rule can settle."""
        return _given(self.grader.decide(instruction, material))

    def settle(self, row: Row, step: str, solution: Solution, verdict: Verdict) -> bool:
        """Record a try. A verified one becomes the row's trace, and a failed one its rejected sample."""
        row.tries += 1
        if verdict.correct:
            accept(row, solution)
        elif not solution.fault:
            row.problem = replace(row.problem, failed_trace=solution.trace, failed_response=solution.response)
        return row.note(step, solution.text, bool(verdict.correct), verdict.reason)

    def restate(self, row: Row, step: str, chat: Chat) -> Solution:
        """Have verified reasoning written anew, and verify it again."""
        for draw in self.draws():
            solution = self.solve(chat, draw)
            verdict = self.verify(row.problem, solution)
            if row.note(step, solution.text, bool(verdict.correct), verdict.reason):
                return solution
        raise Dropped(f"{step}: no rewriting kept the right answer")

    def rewrite(self, row: Row, step: str, instruction: str, text: str, fault: Callable[[str], str]) -> str:
        """The teacher's first rewriting of `text` in which `fault` finds nothing wrong."""
        chat = [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
        for draw in self.draws():
            reply = self.teacher.ask(chat, draw)
            written = _spoken(reply)
            why = "cut off at max_tokens" if reply.cut_off else fault(written) if written else "empty"
            if row.note(step, written, not why, why):
                return written
        raise Dropped(f"{step}: {why}")


def accept(row: Row, solution: Solution, *, verified: bool = True) -> None:
    row.problem = replace(row.problem, trace=solution.trace, response=solution.response)
    row.verified = verified


def _spoken(reply: Reply) -> str:
    return (reply.text or "").rpartition("</think>")[2].strip()


def _given(verdict: Verdict) -> Verdict:
    if verdict.correct is None:
        raise CallFailed(f"verifier: {verdict.reason}")
    return verdict
