import json
from datetime import datetime

import openpyxl
import pytest
from support.data_files import save

from finsweep import files
from finsweep.errors import UserError
from finsweep.files import read_rows, read_table

ROWS = [
    {"id": "007", "text": '利润, "net"\nsecond line', "gold": "1e3"},
    {"id": "NA", "text": "a; b | c", "gold": None},
]
PLAIN = [{"id": "1", "gold": "2,5"}]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_every_format_keeps_text_as_typed(tmp_path, suffix):
    path = save(tmp_path / f"rows.{suffix}", ROWS)
    assert read_rows(path) == read_table(path, columns=["id", "gold"]).to_dict("records") == ROWS


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffid,gold\r\n1,"2,5"\r\n',
        "id;gold\n1;2,5",
        "sep=;\nid;gold\n1;2,5\n",
        "id\tgold\n1\t2,5\n",
        'Results, March, final\n\nid,gold\n,\n1,"2,5"\n\n',
        ' ID , Gold ,,\n1, "2,5",,\n',
        'id,gold\n1,"2,5"\nid,gold\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    assert read_rows(tmp_path / "a.CSV", columns=["id", "gold"]) == PLAIN


@pytest.mark.parametrize("value", [PLAIN, PLAIN[0], {"version": 1, "data": PLAIN}])
def test_json_as_people_save_it(tmp_path, value):
    (tmp_path / "a.json").write_text(json.dumps(value, indent=2), encoding="utf-8-sig")
    assert read_rows(tmp_path / "a.json", columns=["id"]) == PLAIN


def test_a_workbook_with_a_cover_a_title_merged_cells_and_percents(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], ["id", "gold"], ["x", 0.145], [None, 3]):
        sheet.append(row)
    sheet["B4"].number_format = "0.0%"
    sheet.merge_cells("A4:A5")
    book.save(tmp_path / "a.xlsx")
    expected = [{"id": "x", "gold": "14.5%"}, {"id": "x", "gold": 3}]
    assert read_rows(tmp_path / "a.xlsx", columns=["id", "gold"]) == expected
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="several sheets"):
        read_rows(tmp_path / "a.xlsx", columns=["id", "gold"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "has no rows"),
        ("a.csv", b"id,answer\n1,2\n", "no column 'gold'. Its columns are: 'id', 'answer'"),
        ("a.csv", b"gold,gold\n1,2\n", "more than one column named 'gold'"),
        ("a.csv", b"id,gold\n1,2,500\n", "row 2: more cells than the header"),
        ("a.csv", b'id,gold\n1,"2\n3,4\n', "row 2: a quotation mark"),
        ("a.tsv", b'id\tgold\n1\t"2\n3\t4\n', "row 2: a quotation mark"),
        ("a.csv", "id,gold\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "id,gold\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a.jsonl", b'{"gold": 1}\n{"gold": \n', "line 3: not JSON"),
        ("a.json", b"[1, 2]", "row 1: expected an object"),
        ("a.xlsx", b"id,gold\n", "not an Excel workbook"),
        ("a.parquet", b"id,gold\n1,2\n", "not a whole Parquet file"),
        ("a.xls", b"x", "Use one of .csv"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_rows(tmp_path / name, columns=["gold"])


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="does not exist"):
        read_rows(tmp_path / "none.csv")
    monkeypatch.setattr(files, "MAX_BYTES", 5)
    with pytest.raises(UserError, match="the limit for one file"):
        read_rows(save(tmp_path / "a.csv", ROWS))


def test_a_cell_may_hold_a_whole_filing(tmp_path):
    rows = [{"id": "1", "text": "word, " * 200_000}]
    assert read_rows(save(tmp_path / "a.csv", rows)) == rows


@pytest.mark.parametrize(
    "text", ['```csv\nid,gold\n1,"2,5"\n```\n', "| id | gold |\n|:---|---:|\n| 1 | 2,5|\n"]
)
def test_markdown_adds_no_row(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert [row["gold"] for row in read_rows(tmp_path / "a.csv", columns=["id", "gold"])] == ["2,5"]


def test_a_workbook_reads_dates_and_percent_labels_as_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["day", "rate"], [datetime(2021, 3, 31), 14.5]):
        book.active.append(row)
    book.active["B2"].number_format = '0.0"%"'
    book.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx") == [{"day": "2021-03-31", "rate": "14.5%"}]
