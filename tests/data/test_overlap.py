import json
import random
from dataclasses import replace

import pytest
from support.data_files import bizbench_row, convfinqa_row, dianjin_choice_row, finqa_row, page, save

from finsweep.config.data import DataConfig
from finsweep.data import describe, fingerprints, read_problems, training_data
from finsweep.data.overlap import question_prints
from finsweep.errors import UserError
from finsweep.records import Problem


def removed(source, data_dir, **settings):
    report = training_data(DataConfig(mix={source: 1}, **settings), data_dir=data_dir).report
    return report["sources"][0]["overlap"]


def overlapping(rows, others, of=fingerprints):
    marks = {mark for row in others for mark in of(row)}
    return [row for row in rows if of(row) & marks]


def test_equal_wording_about_other_documents_stays(data_dir):
    assert removed("finqa", data_dir) == {}


def test_a_planted_test_row_is_removed_and_counted(data_dir):
    disguised = finqa_row(20) | {"id": "new", "filename": "other.pdf"}
    save(data_dir / "finqa/train.json", [disguised, *map(finqa_row, range(5))])
    data = training_data(DataConfig(mix={"finqa": 1}), data_dir=data_dir)
    assert "other.pdf" not in {row.cluster for row in data.sft + data.rl + data.dev}
    assert "1 removed for overlap with finqa" in describe(data.report)
    assert removed("finqa", data_dir, overlap="question") == {"finqa": 1}
    assert removed("finqa", data_dir, overlap="keep") == {}


def test_other_questions_about_a_test_page_are_removed(data_dir):
    save(data_dir / "convfinqa/train.json", [convfinqa_row(n) for n in (0, 1, 21)])
    assert removed("convfinqa", data_dir) == {"finqa": 2}
    assert removed("convfinqa", data_dir, overlap="question") == {}


def test_a_test_question_is_found_in_another_layout(data_dir):
    qa, table_alone = finqa_row(22)["qa"], json.dumps(page(22)["table"])
    rows = [
        bizbench_row("CodeFinQA", qa["question"].upper(), str(qa["exe_ans"] * 100), table_alone),
        bizbench_row("FinCode", "What is 2 + 2?", "4"),
    ]
    save(data_dir / "bizbench/data/train-0.parquet", rows)
    assert removed("bizbench", data_dir) == {"finqa": 1}


def test_an_exam_question_is_found_inside_a_finished_prompt(data_dir):
    save(data_dir / "dianjin/train/cflue_mcq.json", [dianjin_choice_row(n) for n in (1, 2, 100, 101)])
    assert removed("dianjin_cflue_mcq", data_dir) == {"cflue": 2}


def test_a_source_that_is_all_test_rows_is_an_error(data_dir):
    with pytest.raises(UserError, match="Every training row of 'tatqa' overlaps"):
        removed("tatqa", data_dir)


def test_one_template_over_many_documents_is_no_overlap():
    rng = random.Random(0)
    figures = [rng.sample(range(10_000, 99_999), 10) for _ in range(2000)]
    rows = [Problem(str(f), "What is the revenue?", str(f), str(f[0]), "numeric") for f in figures]
    assert len(overlapping(rows[:1500], rows[1500:])) <= 1
    assert overlapping([replace(rows[0], context=f"Figures: {figures[0][::-1]}")], rows)


def test_real_overlaps_between_sources_are_found(real_data):
    def read(name, file):
        return read_problems(name, real_data / name / file)

    def worded_alike(rows, others):
        wordings = {row.question.strip().lower() for row in others}
        return [row for row in rows if row.question.strip().lower() in wordings]

    finqa, tatqa = read("finqa", "test.json"), read("tatqa", "tatqa_dataset_dev.json")
    for file, original in [("codefinqa_test", finqa), ("codetat_qa_test", tatqa), ("tat_qa_test", tatqa)]:
        copies = worded_alike(read("bizbench", f"{file}.jsonl"), original)
        assert len(copies) > 40
        assert len(overlapping(copies, original)) >= 0.98 * len(copies)
    # These share their wording with TAT-QA's dev questions, but are about other tables.
    innocent = worded_alike(read("bizbench", "codetat_qa_train.jsonl"), tatqa)
    assert innocent
    assert not overlapping(innocent, tatqa, question_prints)


def test_real_test_rows_under_another_name_are_not_trained_on(real_data):
    leaky = {"train": real_data / "bizbench/codefinqa_test.jsonl", "format": "bizbench"}
    clean = {"train": real_data / "bizbench/codefinqa_val.jsonl", "format": "bizbench"}
    cfg = DataConfig(mix={"own": 1}, sources={"own": clean | {"train": [leaky["train"], clean["train"]]}})
    report = training_data(cfg, data_dir=real_data).report["sources"][0]
    assert report["overlap"]["finqa"] > 100
    assert report["train"] + report["dev"] == 149
