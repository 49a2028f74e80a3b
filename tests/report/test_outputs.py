import base64
import csv
import re
import shutil
import subprocess
import sys
import zlib

import pytest
from support.browser import CHROMIUM, chromium
from support.results import results, verdicts, write_sweep

from finsweep.report import browser, health, latex, report, tables
from finsweep.report.analysis import analyse
from finsweep.report.grid import Cell, Grid
from finsweep.report.sources import from_frame, load

SCRIPT = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>"
ODD = ["=cmd|' /C calc'!A0", r"[a_%&#$^~{\input{x} 模型é", "<script>window.ran=1</script>"]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)


def packed_text(folder):
    chunks = re.findall(r'id="chunk-\d+">([^<]*)<', (folder / "index.html").read_text())
    return "".join(zlib.decompress(base64.b64decode(chunk)).decode() for chunk in chunks)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    gains = {"base": -0.2, "sft": 0, "grpo reward.alpha2=0.5": 0.2, **dict.fromkeys(ODD, 0)}
    rows = results(gains, 4, {"finqa": 240, "gpqa": 60})
    rows["response"] += SCRIPT
    rows.loc[rows["benchmark"] == "gpqa", ["question", "response", "gold", "extracted", "reason"]] = "SECRET"
    rows.loc[rows["item"] == "q7", ["private", "question"]] = [True, "SECRET"]
    rows.loc[rows["method"].eq("base"), ["calls", "contaminated"]] = [8, True]
    folder = write_sweep(
        tmp_path_factory.mktemp("sweep"),
        rows,
        missing={"ccc": "it is private"},
        published={"source": "A paper", "rows": {"Theirs": {"finqa": 61.25}}},
        sections=[{"title": "Tuning", "text": SCRIPT, "table": [{"trial": 1, "lr": 1e-5}]}],
    )
    return folder / "report", " ".join(report([folder]).split())


@pytest.fixture(scope="module")
def tabs():
    with chromium() as context:
        yield context


def test_the_terminal_gives_the_finding_and_what_limits_it(sweep):
    for said in (
        "GRPO (α2 = 0.5) beats SFT by",
        "undetectable here",
        "two-term",
        "Calls",
    ):
        assert said in sweep[1]
    for said in ("CCC was not scored", "Contaminated", "Theirs (published)"):
        assert said in sweep[1]


def test_every_figure_is_written(sweep):
    names = ("differences", "learning", "rewards", "context", "cost")
    assert {p.name for p in (sweep[0] / "figures").iterdir()} == {
        f"{n}.{x}" for n in names for x in ("pdf", "svg")
    }


def test_private_text_is_in_no_output(sweep):
    assert not [path for path in sweep[0].rglob("*.*") if b"SECRET" in path.read_bytes()]
    assert "SECRET" not in sweep[1] + packed_text(sweep[0])


def test_the_page_holds_every_other_response(sweep):
    assert packed_text(sweep[0]).count("Says sft") == 4 * 239 and not (sweep[0] / "answers").exists()


def test_names_stay_text_in_csv_and_markdown(sweep):
    methods = {row["method"] for row in csv.DictReader((sweep[0] / "table.csv").read_text().splitlines())}
    assert f"'{ODD[0]}" in methods and ODD[1] in methods
    markdown = (sweep[0] / "table.md").read_text()
    assert "<script>" not in markdown and r"=cmd\|" in markdown


@needs_latex
def test_latex_compiles_with_names_as_text(sweep, tmp_path):
    command = [
        "pdflatex",
        "-halt-on-error",
        "-no-shell-escape",
        f"-output-directory={tmp_path}",
        "preview.tex",
    ]
    subprocess.run(command, cwd=sweep[0], check=True, capture_output=True, stdin=subprocess.DEVNULL)
    text = " ".join(subprocess.check_output(["pdftotext", tmp_path / "preview.pdf", "-"], text=True).split())
    for said in ("=cmd", "%&#", "<script>", "240 items", "4 seeds", "two-term"):
        assert said in text


@needs_latex
def test_a_large_table_continues_and_every_part_fits_its_page(tmp_path):
    header = [Cell("Method"), *(Cell(f"set{i}", "n = 100") for i in range(16))]
    rows = [[Cell(f"m{i}"), *[Cell("61.0", "[50.0, 70.0]", "1.0% cut off")] * 16] for i in range(25)]
    rows += [[Cell("Theirs"), Cell("12.3"), *[Cell("–")] * 15]]
    wide = latex.to_latex(
        Grid(header, rows, "Caption. " * 150, headings={25: "Published"}), "a", stacked=True
    )
    assert wide.count("Theirs") == 1 and wide.count("61.0") == 25 * 16 and "c" * 8 not in wide
    long = latex.to_latex(Grid([Cell("Pair")], [[Cell("x")]] * 3000), "b")
    (tmp_path / "t.tex").write_text(latex.DOCUMENT % (wide + long))
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, input=b"")
    assert b"Float too large" not in log and b"Overfull" not in log


@needs_chromium
def test_the_browser_filters_and_opens_an_item(sweep, tabs):
    page, errors = tabs.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((sweep[0] / "index.html").as_uri())
    page.select_option("#show", "B right, A wrong")
    page.select_option("#benchmark", "FinQA")
    page.fill("#search", "unit 1")
    assert set(page.locator("#list .verdict").all_inner_texts()) == {"A wrong", "B right"}
    assert all("unit 1" in text for text in page.locator("#list .preview").all_inner_texts())
    page.click("#list summary")
    opened = page.inner_text("#list .opened")
    for said in ("Says sft", "Says grpo", "far from the gold", SCRIPT):
        assert said in opened

    page.click("#accuracy td.marked a")
    page.click(".method:target summary")
    assert "store/weights0" in page.inner_text(".method:target") and "run: 0" in page.inner_text(
        ".method:target"
    )
    assert ODD[2] in page.inner_text("#accuracy") and page.evaluate("window.ran") is None and not errors


@needs_chromium
def test_text_that_does_not_fit_is_read_from_beside_the_page(tmp_path, tabs, monkeypatch):
    monkeypatch.setattr(browser, "EMBEDDED_BYTES", 0)
    verdicts(only=[1, 0]).assign(response="far away").to_csv(tmp_path / "r.csv")
    assert "nothing to compare" in report([tmp_path / "r.csv"], tmp_path)
    page = tabs.new_page()
    page.goto((tmp_path / "index.html").as_uri())
    page.click("#list summary")
    assert "far away" in page.inner_text("#list .opened") and not packed_text(tmp_path)


def test_a_cell_is_marked_only_after_correction(tmp_path):
    sft = [0] * 16 + [1] * 6
    verdicts(sft=sft, a=[1 - x for x in sft], b=sft, c=sft).to_csv(tmp_path / "r.csv")
    assert "0.035" in report([tmp_path / "r.csv"], tmp_path)
    assert "▲" not in (tmp_path / "table.md").read_text().split("\n\n")[0]


def test_many_benchmarks_lead_with_their_average_and_models_go_by_name():
    rows = results({"base model.name=org/Big-7B": 0, "sft": 0}, 2, dict.fromkeys("abcdef", 6))
    grid = tables.score_grid(analyse(from_frame(rows, {})))
    assert [cell.text for cell in grid.header[:4]] == ["Method", "Seeds", "Average", "a"]
    assert grid.rows[0][0].text == "Big-7B" and "n = 36 items in all" in grid.caption


def test_notes_that_differ_only_in_numbers_are_said_once(tmp_path):
    notes = {
        "grpo": ["No learning signal in 100% of groups.", "86% were cut off.", "alpha1 had no effect."],
        "ppo": ["No learning signal in 100% of groups.", "9% were cut off.", "alpha2 had no effect."],
        "dpo": ["DPO's pairs: 1,200 of one kind."],
    }
    runs = [{"method": method, "seed": 0, "notes": said} for method, said in notes.items()]
    write_sweep(tmp_path, results(dict.fromkeys(notes, 0), 1, {"finqa": 9}), no_signal=1, runs=runs)
    assert list(health.warnings(analyse(load([tmp_path], {}))))[-5:] == [
        "GRPO and PPO: No learning signal in 100% of groups.",
        "GRPO and PPO: 9–86% were cut off.",
        "GRPO: alpha1 had no effect.",
        "PPO: alpha2 had no effect.",
        "DPO's pairs: 1,200 of one kind.",
    ]


def test_failed_runs_are_named(tmp_path):
    failed = [{"method": "ppo", "seed": 0, "state": "failed"}]
    write_sweep(tmp_path, results({"base": 0}, sizes={"finqa": 9}), runs=failed)
    assert "PPO, seed 0, did not finish" in report([tmp_path])


def test_real_outputs_of_six_models_without_torch(real_data, tmp_path):
    code = "import sys; from finsweep.report import report; print(report(sys.argv[1:2], sys.argv[2]))"
    code += "; assert 'torch' not in sys.modules"
    path = real_data / "model_outputs" / "financereasoning.jsonl"
    text = subprocess.check_output([sys.executable, "-c", code, path, tmp_path], text=True)
    assert "method=model" in text and "84.6 [77.0, 90.0]" in text and "Cut off" not in text


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (verdicts(sft=[1], a=[1]).assign(benchmark="gpqa"), "too small to detect any gap"),
        (verdicts(sft=[1, 0], a=[None, None]), "a has no graded answers"),
        (verdicts(sft=[1, None], a=[None, 1]), "leaves out up to 2"),
    ],
)
def test_results_with_next_to_nothing_in_them(tmp_path, rows, said):
    rows.to_csv(tmp_path / "r.csv")
    assert said in " ".join(report([tmp_path / "r.csv"], tmp_path).split())
