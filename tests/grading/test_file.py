import json
import subprocess
import sys

import openpyxl
import pytest

from finsweep.errors import UserError
from finsweep.files import read_rows
from finsweep.grading import grade_file

ROWS = [
    {"id": "007", "response": "答案是12%。", "gold": "0.12", "kind": "numeric"},
    {"id": "007", "response": 'No,\n"never".', "gold": "yes", "kind": None},
    {"id": "1e5", "response": "5", "gold": None, "kind": None},
]


def saved(folder, rows):
    path = folder / "in.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_rows_keep_their_fields_and_gain_verdicts(tmp_path, suffix):
    summary = grade_file(saved(tmp_path, ROWS), tmp_path / f"out.{suffix}")
    graded = read_rows(tmp_path / f"out.{suffix}")
    assert [{name: row[name] for name in ROWS[0]} for row in graded] == ROWS
    assert [str(row["correct"]) for row in graded] == ["True", "False", "None"]
    assert "1 of 2 correct" in summary and "1 ungraded, first data row 3" in summary


def test_earlier_verdicts_are_kept_and_a_cut_off_response_is_wrong(tmp_path):
    path = saved(tmp_path, [{"response": "5", "gold": 5, "correct": True, "cut_off": True}])
    grade_file(path, path)
    [row] = read_rows(path)
    assert (row["previous_correct"], row["correct"]) == (True, False)


def test_a_formula_stays_text(tmp_path):
    path = saved(tmp_path, [{"response": "=HYPERLINK(1)", "gold": "-5", "kind": "span"}])
    grade_file(path, tmp_path / "out.xlsx")
    grade_file(path, tmp_path / "out.csv")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].data_type == "s"
    [row] = read_rows(tmp_path / "out.csv")
    assert (row["response"], row["gold"]) == ("'=HYPERLINK(1)", "-5")


@pytest.mark.parametrize(
    ("row", "out", "message"),
    [
        ({"response": "5", "gold": "5", "kind": "number"}, "in.jsonl", "data row 2: Unknown kind"),
        ({"response": ["5"], "gold": "5"}, "in.jsonl", "text of one response"),
        ({"response": "5" * 40_000, "gold": "5"}, "out.xlsx", "do not fit"),
        (ROWS[0], "out.txt", "cannot write"),
    ],
)
def test_a_failure_writes_nothing(tmp_path, row, out, message):
    path = saved(tmp_path, [ROWS[0], row])
    before = path.read_bytes()
    with pytest.raises(UserError, match=message):
        grade_file(path, tmp_path / out)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_grading_a_file_loads_no_heavy_library(tmp_path):
    code = "import sys, finsweep.grading as g; g.grade_file(sys.argv[1], sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, saved(tmp_path, ROWS)], text=True).split()
    assert not {"torch", "pandas", "openai", "sympy", "math_verify"}.intersection(loaded)
