"""FinQA and the two sets made from it: ConvFinQA and DocFinQA."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from finsweep.data.hashing import digest
from finsweep.data.source import Skip
from finsweep.data.sources.common import NO_ANSWER, plain, printed_number, table_text
from finsweep.data.sources.programs import program_trace
from finsweep.files import Row, read_rows
from finsweep.records import Kind, Problem

_PAGE = ("id", "filename", "pre_text", "table", "post_text")


def read_finqa(path: Path) -> Iterator[Problem | Skip]:
    for row in read_rows(path, columns=(*_PAGE, "qa")):
        qa = row["qa"]
        if qa.get("exe_ans") is None:
            yield NO_ANSWER
        else:
            gold = settle(qa["exe_ans"], qa.get("answer") or "")
            yield _problem(row, row["id"], _tidy(qa["question"]), gold, qa["program"])


def settle(executed: float | str, typed: str) -> str:
    """One gold from FinQA's two. The program gives the value; the typed answer only makes it a percent."""
    if isinstance(executed, str):
        return executed
    value, printed = Decimal(str(executed)), printed_number(_tidy(typed))
    if printed is not None and "%" in typed:
        for percent in (value * 100, value):
            rounding = Decimal(1).scaleb(int(printed.as_tuple().exponent))
            if abs(abs(percent) - abs(printed)) <= max(rounding / 2, abs(printed) / 100):
                return f"{plain(percent)}%"
    return plain(value)


def read_convfinqa(path: Path, *, final_only: bool = False) -> Iterator[Problem | Skip]:
    """One problem per turn. It shows the earlier questions, but never their answers."""
    for row in read_rows(path, columns=(*_PAGE, "annotation")):
        notes = row["annotation"]
        turns = [_tidy(turn) for turn in notes["dialogue_break"]]
        for number in range(len(turns))[-1 if final_only else 0 :]:
            if "exe_ans_list" not in notes:
                yield NO_ANSWER
                continue
            executed = notes["exe_ans_list"][number]
            # The last turn of each part asks what the FinQA question behind that part asked.
            behind = [row[key] for key in ("qa", "qa_0", "qa_1") if row.get(key)]
            typed = next((qa["answer"] for qa in behind if qa["exe_ans"] == executed), "")
            question = _conversation(turns[: number + 1])
            gold = settle(executed, typed)
            yield _problem(row, f"{row['id']}/{number}", question, gold, notes["turn_program"][number])


def _conversation(turns: list[str]) -> str:
    if len(turns) == 1:
        return turns[0]
    numbered = "\n".join(f"({number}) {turn}" for number, turn in enumerate(turns, start=1))
    return f"Each of these builds on those before it. Answer only the last.\n{numbered}"


def turns_of(question: str) -> list[str]:
    """The turns that a ConvFinQA question lists. Any other question is one turn."""
    turns = [line.partition(" ")[2] for line in question.split("\n")[1:]]
    return turns if len(turns) > 1 and _conversation(turns) == question else [question]


def _problem(row: Row, id_: str, question: str, gold: str, program: str) -> Problem:
    before, after = (" ".join(s for s in row[key] if s.strip(". ")) for key in ("pre_text", "post_text"))
    return Problem(
        id=id_,
        question=question,
        context="\n\n".join(filter(None, [before, table_text(row["table"]), after])),
        gold=gold,
        kind=_kind(gold),
        cluster=row["filename"],
        trace=program_trace(program, row["table"], gold),
        guidance=program,
    )


def read_docfinqa(path: Path) -> Iterator[Problem | Skip]:
    filings: dict[str, tuple[str, str]] = {}
    for row in read_rows(path, columns=("Context", "Question", "Answer")):
        gold = _tidy(str(row["Answer"] or "")).lower()
        if _kind(gold) == "numeric" and printed_number(gold) is None:
            yield Skip("its answer is not a plain number") if gold else NO_ANSWER
            continue
        if row["Context"] not in filings:  # one copy of each filing, which is half a megabyte
            filings[row["Context"]] = row["Context"], digest(row["Context"])
        context, cluster = filings[row["Context"]]
        question = _tidy(row["Question"])
        guidance = (row.get("Program") or "").strip() or None
        yield Problem(
            digest(cluster, question),
            question,
            context,
            gold,
            _kind(gold),
            cluster=cluster,
            guidance=guidance,
        )


def _kind(gold: str) -> Kind:
    return "yes_no" if gold in ("yes", "no") else "numeric"


def _tidy(text: str) -> str:
    """Some fields end in a backslash and an `n`."""
    return text.replace("\\n", " ").strip().rstrip("\\ ")
