"""Grades a table of responses, and writes it back with the verdicts."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from finsweep.disk import replacing
from finsweep.errors import UserError
from finsweep.files import Row, column_key, read_rows
from finsweep.grading.gold import UnusableGold
from finsweep.grading.protocols import require_protocol
from finsweep.grading.quantity import whole
from finsweep.grading.rules import grade
from finsweep.records import Verdict

_ADDED = ("correct", "extracted", "reason")
_DELIMITED = (".csv", ".tsv")
_XLSX_CELL = 32_767
_XLSX_ROWS = 1_048_575


def grade_file(path: str | Path, out: str | Path, *, protocol: str = "finsweep") -> str:
    """Write the rows of `path` to `out` with `correct`, `extracted` and `reason`; return a summary.

    Rows need `response` and `gold`; `kind`, `unit`, `question` and `cut_off` are used where they exist.
    """
    path, out = Path(path).expanduser(), Path(out).expanduser()
    require_protocol(protocol)
    write = _writer(path, out)
    rows = read_rows(path, columns=("response", "gold"))
    blank_is_text = path.suffix.lower() in (*_DELIMITED, ".xlsx")
    verdicts = []
    for number, row in enumerate(rows, start=1):
        try:
            verdicts.append(_verdict(row, protocol, blank_is_text))
        except UserError as error:
            raise UserError(f"{path}, data row {number}: {error}") from None
    kept = _kept_names(list(rows[0]))
    graded = [
        {kept[name]: cell for name, cell in row.items()} | {name: asdict(verdict)[name] for name in _ADDED}
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
    try:
        with replacing(out) as scratch:
            write(graded, scratch)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror or error}.") from error
    moved = [f"The input's '{old}' is kept as '{new}'." for old, new in kept.items() if old != new]
    return "\n".join([*_summary(verdicts, protocol), *moved, f"Wrote {out}"])


def _writer(path: Path, out: Path) -> Callable[[list[Row], Path], None]:
    as_typed = path.suffix.lower() in _DELIMITED
    writers: dict[str, Callable[[list[Row], Path], None]] = {
        ".csv": partial(_write_delimited, delimiter=",", as_typed=as_typed),
        ".tsv": partial(_write_delimited, delimiter="\t", as_typed=as_typed),
        ".xlsx": _write_workbook,
        ".json": partial(_write_json, start="[\n", between=",\n", end="\n]\n"),
        ".jsonl": partial(_write_json, start="", between="\n", end="\n"),
        ".parquet": _write_parquet,
    }
    if out.suffix.lower() not in writers:
        raise UserError(f"{out}: cannot write this type of file. Use one of {', '.join(writers)}.")
    if out.suffix.lower() == ".xlsx" and out.exists() and path.exists() and out.samefile(path):
        raise UserError(f"{out}: writing over the workbook would lose its other sheets. Name another file.")
    return writers[out.suffix.lower()]


def _verdict(row: Row, protocol: str, blank_is_text: bool) -> Verdict:
    fields = {column_key(name): cell for name, cell in row.items()}
    kind, unit, question = (str(fields.get(name) or "").strip() for name in ("kind", "unit", "question"))
    response = "" if row["response"] is None and blank_is_text else row["response"]
    if isinstance(response, list | dict):
        raise UserError("`response` must be the text of one response.")
    if str(fields.get("cutoff")).strip().lower() in ("true", "1", "yes"):
        return Verdict(False, None, "the response was cut off")
    try:
        return grade(response, row["gold"], kind.lower() or None, unit, protocol=protocol, question=question)
    except UnusableGold as error:
        return Verdict(None, None, str(error))


def _kept_names(names: list[str]) -> dict[str, str]:
    """A column of the input that has the name of one of ours moves aside."""
    kept = {}
    for name in names:
        new = name
        while column_key(new) in _ADDED or (new != name and new in names):
            new = f"previous_{new}"
        kept[name] = new
    return kept


def _summary(verdicts: list[Verdict], protocol: str) -> list[str]:
    counts = Counter(verdict.correct for verdict in verdicts)
    graded = counts[True] + counts[False]
    share = f" ({counts[True] / graded:.1%})" if graded else ""
    lines = [f"{counts[True]} of {graded} correct{share}, by the {protocol} protocol."]
    reasons = Counter(verdict.reason for verdict in verdicts if verdict.correct is False)
    lines += [f"{count:>7} wrong: {reason}" for reason, count in reasons.most_common(6)]
    if ungraded := [(row, verdict) for row, verdict in enumerate(verdicts, 1) if verdict.correct is None]:
        lines.append(f"{len(ungraded):>7} ungraded, first data row {ungraded[0][0]}: {ungraded[0][1].reason}")
    return lines


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | dict) else cell


def _write_json(rows: list[Row], path: Path, *, start: str, between: str, end: str) -> None:
    path.write_text(start + between.join(map(_json, rows)) + end, encoding="utf-8", errors="backslashreplace")


def _write_delimited(rows: list[Row], path: Path, *, delimiter: str, as_typed: bool) -> None:
    """Cells from a CSV go back as they came. Other text that a spreadsheet would run gets an apostrophe."""

    def inert(cell: Any) -> Any:
        formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not whole(cell)
        return f"'{cell}" if formula else _flat(cell)

    # Without a byte-order mark, Excel garbles Chinese.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(name if as_typed else inert(name) for name in rows[0])
        for row in rows:
            writer.writerow(
                cell if as_typed and name not in _ADDED else inert(cell) for name, cell in row.items()
            )


def _write_workbook(rows: list[Row], path: Path) -> None:
    import openpyxl

    table = [list(rows[0]), *([_flat(cell) for cell in row.values()] for row in rows)]
    texts = (cell for cells in table for cell in cells if isinstance(cell, str))
    unfit = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
    if len(rows) > _XLSX_ROWS or any(len(text) > _XLSX_CELL or unfit.search(text) for text in texts):
        raise UserError(
            f"A workbook holds {_XLSX_ROWS:,} rows, {_XLSX_CELL:,} characters a cell and no control "
            "characters, and these rows do not fit. Write .jsonl or .csv."
        )
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    for row, cells in enumerate(table, start=1):
        for column, value in enumerate(cells, start=1):
            cell = sheet.cell(row, column, str(value) if getattr(value, "tzinfo", None) else value)
            if isinstance(value, str):
                cell.data_type = "s"  # never a formula
    book.save(path)


def _write_parquet(rows: list[Row], path: Path) -> None:
    """A column of mixed types, such as golds that are numbers and words, is written as text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {}
    for name in rows[0]:
        cells = [row[name] for row in rows]
        try:
            columns[name] = pa.array(cells)
        except (pa.ArrowException, OverflowError):
            columns[name] = pa.array([None if cell is None else str(_flat(cell)) for cell in cells])
    pq.write_table(pa.table(columns), path)
