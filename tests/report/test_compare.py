import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support.results import from_counts, results, verdicts, write_sweep

import finsweep
from finsweep.errors import UserError
from finsweep.report import compare, planned_gap, scores
from finsweep.report.analysis import analyse
from finsweep.report.findings import caveats
from finsweep.report.sources import from_frame, load
from finsweep.stats.estimates import difference
from finsweep.stats.items import Items


@pytest.fixture
def rows():
    return results({"base": -0.2, "sft": 0, "grpo": 0.15}, sizes={"finqa": 120, "tatqa": 60})


def notes(rows):
    return " ".join(caveats(analyse(from_frame(rows, {}))))


def test_two_checkpoints_give_the_published_values_in_any_row_order():
    (row,) = finsweep.compare(
        from_counts(59, 6, 16, 80).sample(frac=1, random_state=0), baseline="sft"
    ).itertuples()
    assert (row.diff, row.low, row.high) == approx((-0.0621, -0.1240, -0.0054), abs=1e-4)
    assert (row.p, row.mcnemar_exact_p) == approx((0.034690, 0.052479), abs=1e-6)
    assert (row.method, row.test, row.claim) == ("a", "McNemar mid-p", "checkpoints")


def test_the_average_is_unweighted_and_seeds_choose_the_test(rows):
    table = compare(rows).set_index(["method", "benchmark"])
    assert table.loc["grpo", "diff"]["average"] == approx(
        table.loc["grpo", "diff"][["finqa", "tatqa"]].mean()
    )
    assert set(table.loc["grpo", "claim"]) == {"methods"} and table.loc["grpo", "paired"].all()
    assert set(table.loc["base", "claim"]) == {"method and checkpoint"}
    assert len(compare(rows, family="all_pairs")) == 9


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("item", "other", "the items differ.*other"),
        ("gold", "12345", "the items differ.*'q59'"),
        ("grader", "lenient", "grader differs.*rules v1.*lenient"),
        ("max_new_tokens", 4096, "token budget.*1024.*4096"),
        ("item", "q0", "more than once"),
    ],
)
def test_unlike_results_are_refused(rows, column, value, message):
    rows.loc[rows.index[-1], column] = value
    with pytest.raises(UserError, match=message):
        compare(rows)


def test_ungraded_is_not_wrong():
    rows = verdicts(sft=[1, 1, 0, 0], a=[1, None, 1, 0])
    (row,) = compare(rows).itertuples()
    assert (row.diff, row.n, row.left_out) == approx((1 / 3, 3, 1))
    assert scores(rows).set_index("method").loc["a", ["accuracy", "ungraded"]].tolist() == approx([2 / 3, 1])
    assert "Ungraded: 1 of 8" in notes(rows)


def test_ungraded_answers_do_not_narrow_an_interval():
    few, padded = (scores(verdicts(a=[1, 1, 1, *[None] * blanks])).iloc[0] for blanks in (0, 97))
    assert (padded.low, padded.interval) == (approx(few.low), "Wilson")


def test_a_missing_seed_drops_no_other(rows):
    rows = rows[~(rows["method"].eq("grpo") & rows["seed"].eq(2))]
    row = compare(rows).query("method == 'grpo'").iloc[0]
    assert (row.seeds, row.baseline_seeds, row.paired) == (2, 3, False)
    assert "unpaired" in notes(rows)


def test_the_average_says_what_it_covers():
    rows = results({"sft": 0, "grpo": 0}, sizes={"finqa": 30, "tatqa": 30, "cflue": 30})
    said = notes(rows[~(rows["method"].eq("grpo") & rows["benchmark"].eq("cflue"))])
    assert "GRPO has no graded answers on CFLUE" in said and "covers only FinQA and TAT-QA" in said


def test_samples_of_an_item_are_one_item(rows):
    twice = pd.concat([rows, rows.assign(sample=1)])
    assert compare(twice)["p"].tolist() == approx(compare(rows)["p"].tolist())


def test_a_method_meets_the_sft_run_that_it_started_from(tmp_path):
    rows = results({"sft data=a": 0, "sft data=b": 0, "grpo data=b": 0}, 1, {"finqa": 30})
    write_sweep(tmp_path, rows, runs=[{"method": "grpo data=b", "seed": 0, "parent": "sft data=b"}])
    assert compare(tmp_path)["baseline"].tolist() == ["sft data=a", "sft data=b"]


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("csv", "to_csv"), ("xlsx", "to_excel"), ("parquet", "to_parquet"), ("jsonl", "to_json")],
)
def test_files_with_common_column_names(tmp_path, suffix, write):
    rows, path = from_counts(5, 6, 1, 8).set_axis(["Model", "id", "label"], axis=1), tmp_path / f"r.{suffix}"
    getattr(rows, write)(
        path, **({"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False})
    )
    assert compare(path)["diff"].item() == approx(0.25)


def test_files_without_a_method_column_are_named_after_themselves(tmp_path):
    for method, rows in from_counts(5, 6, 1, 8).groupby("method"):
        rows.drop(columns="method").to_csv(tmp_path / f"{method}.csv")
    (row,) = compare(sorted(tmp_path.iterdir())).itertuples()
    assert (row.method, row.baseline, row.diff) == ("a", "sft", approx(0.25))


def test_two_sweeps_share_a_run_or_name_it_apart(tmp_path, rows):
    other = rows.assign(correct=rows["correct"] ^ rows["method"].eq("grpo")).iloc[::-1]
    folders = [write_sweep(tmp_path / "first", rows), write_sweep(tmp_path / "second", other)]
    table = compare(folders).query("benchmark == 'average'").set_index("method")
    assert list(table.index) == ["base", "grpo sweep=first", "grpo sweep=second"]
    assert table.loc["grpo sweep=first", "p"] == approx(compare(rows)["p"].iloc[-1])
    assert len(load(folders, {}).sweep.runs) == 1 + 3 + 3 + 3


def test_a_response_cut_inside_a_character(tmp_path):
    lines = [{"model": m, "id": 1, "label": m == "b", "response": "so \ud83d"} for m in "ab"]
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert compare(tmp_path / "r.jsonl")["diff"].item() == 1


def test_unclear_input_names_the_fix():
    rows = verdicts(sft=[1, 0], a=[1, 1]).rename(columns={"correct": "label"})
    with pytest.raises(UserError, match=r"label or score.*--map correct="):
        compare(rows.assign(score=1))
    with pytest.raises(UserError, match=r"row 1: 'score' is '0\.5'"):
        compare(rows.assign(score=0.5), columns={"correct": "score"})
    with pytest.raises(UserError, match="more than one column 'label'"):
        compare(pd.concat([rows, rows["label"]], axis=1))
    with pytest.raises(UserError, match="Did you mean 'sft'"):
        compare(rows, "sfr")


def test_harness_logs(tmp_path):
    request = {"gen_args_0": {"arg_0": "Q: 2 + 2?", "arg_1": {"max_gen_toks": 256}}}
    for model, right in (("org__small", 4), ("org__wide", 8)):
        lines = [
            {"doc_id": i, "doc": {}, "target": "4", "arguments": request, "resps": [["It is 4 \ud83d"]]}
            | {
                "filtered_resps": ["4"],
                "filter": name,
                "metrics": ["exact_match"],
                "exact_match": float(i < n),
            }
            for name, n in (("strict-match", 0), ("flexible-extract", right))
            for i in range(10)
        ]
        (tmp_path / model).mkdir()
        (tmp_path / model / "samples_gsm8k_2026-01-02T03-04-05.678901.jsonl").write_text(
            "\n".join(map(json.dumps, lines))
        )
        (tmp_path / model / "samples_gsm8k_2026-01-01T23-00-00.000001.jsonl").write_text(json.dumps(lines[0]))
    (row,) = compare(tmp_path).itertuples()
    assert (row.method, row.benchmark, row.diff) == ("org/wide", "gsm8k", approx(0.4))
    assert compare(tmp_path, columns={"correct": "exact_match,strict-match"})["diff"].item() == 0


@pytest.mark.parametrize("seeds", [1, 3, 5])
def test_the_planned_gap_is_found_four_times_in_five(seeds):
    n, trials, rng = 1147, 400, np.random.default_rng(0)
    gap = float(re.search(r"items\): (\S+) points", planned_gap({"finqa": n}, seeds))[1]) / 100

    def runs(gain):
        """On the 40% of items that can go either way, half of the variance stays with the method."""
        chance = 0.5 + rng.choice([-1, 1], (trials, 1, n)) * 0.125**0.5
        shift = (gain + rng.normal(0, 0.01 * (seeds > 1), (trials, seeds, 1))) / 0.4
        return (rng.random((trials, seeds, n)) < chance + shift) * (np.arange(n) < 0.4 * n) * 1.0

    found = difference(runs(gap / 2), runs(-gap / 2), Items(np.arange(n)), paired=True)
    assert np.mean(found.p < 0.05) == approx(0.8, abs=0.07)
    assert np.median(found.detectable) == approx(gap, rel=0.2)


def test_published_gaps_come_from_the_studies(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "analysis" / "published_gaps.py"))
    grpo = capsys.readouterr().out.split("SFT + GRPO against SFT on filtered traces")[1]
    assert re.search(r"Average +\+1\.4 +\S+ +0\.44", grpo.split("\n\n")[0])


def test_the_plan_names_each_gap():
    text = planned_gap({"finqa": 1147, "small": ["a", "a", ""] * 30}, 1)
    assert "finqa (1,147 items): 4.1 points" in text and "average" in text and "checkpoints" in text
    assert "luck of the seed" in text and "3 seeds, " in text
    assert "10 seeds, 3.1 points; any number, 2.6 points" in planned_gap({"finqa": 1147}, 5)
