"""XBRL-Math: its test file, with a question a row, and its validation file, with twenty."""

import re
from collections.abc import Iterator
from pathlib import Path

from finsweep.data.hashing import digest
from finsweep.data.source import Skip
from finsweep.data.sources.common import NO_ANSWER, printed_number
from finsweep.files import read_rows
from finsweep.records import Problem


def read(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=("Formula Name", "Formula", "Explanation")):
        context = f"{row['Formula Name']}\nFormula: {row['Formula']}\nWhere: {row['Explanation']}"
        for column in (name for name in row if name.startswith("Question") and row[name]):
            question = re.sub(r"^\d+\.\s", "", row[column].strip()).strip('" \n')
            value = printed_number(row.get(column.replace("Question", "Answer")) or "")
            if value is None:
                yield NO_ANSWER
            else:
                # The authors rounded to two decimals, so their `0.5` stands for 0.50.
                gold, cluster = f"{value:.2f}", f"xbrl-{digest(row['Formula Name'])}"
                yield Problem(digest(context, question), question, context, gold, "numeric", cluster=cluster)
