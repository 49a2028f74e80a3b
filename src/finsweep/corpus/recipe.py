"""What every recipe offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from finsweep.config.corpus import CorpusConfig
from finsweep.config.training import Format
from finsweep.corpus.rows import Row
from finsweep.corpus.steps import Steps
from finsweep.records import Problem


class Calls(NamedTuple):
    """Calls that one row needs of one model, for the estimate."""

    role: str
    usual: int
    """If every first try succeeds."""
    most: int
    reads: str
    """The row's text in each prompt."""
    replies_read: int = 0
    """The most earlier replies in a prompt."""


@dataclass(frozen=True)
class Recipe(ABC):
    cfg: CorpusConfig
    format: ClassVar[Format] = "dianjin"
    """What the teacher is asked to write in. A corpus stores no format marks.

    A recipe that tells the teacher more than the student needs `fin_o1`, which keeps thoughts out of traces.
    """

    def usable(self, problems: list[Problem]) -> tuple[list[Problem], str]:
        """The problems that the recipe starts from, and why it leaves out the others."""
        return problems, ""

    def rows(self, problem: Problem) -> list[Row]:
        return [Row.of(problem)]

    @abstractmethod
    def teach(self, row: Row, steps: Steps) -> None:
        """Give the row its trace, or its fate."""

    def split(self, rows: list[Row]) -> None:
        """Choose the rows for RL."""
        return

    @abstractmethod
    def calls(self, row: Row) -> Iterator[Calls]: ...


def text_of(problem: Problem) -> str:
    return "\n".join([problem.context, problem.question, *problem.options])
