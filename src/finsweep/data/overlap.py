"""Telling when a training row and a test row are about the same thing."""

from finsweep.data.source import digest
from finsweep.records import Problem


def fingerprints(problem: Problem) -> set[str]:
    """Short hashes, free of text. Two problems overlap if they share one."""
    return {digest("document", problem.cluster)} | question_prints(problem)


def question_prints(problem: Problem) -> set[str]:
    return {digest("origin", problem.origin or (problem.question, problem.context))}
