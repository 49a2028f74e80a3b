"""Money, resuming, the output, and a corpus among the sources of a sweep."""

import json
import os
import re
import signal

import pytest
from support.openai_server import OpenAIServer, Raw
from support.sweeps import finish, finsweep, start, stored, until
from support.teacher import Teacher, at, build, problems, translator

from finsweep import data
from finsweep.config.data import DataConfig, OwnSource
from finsweep.corpus import mixes
from finsweep.disk import read_lines
from finsweep.sweep.compose import Composer

SMALL = ["corpus=fincot", "data.ledger.train=40"]
PRICES = {"input_price": 10, "output_price": 100, "max_tokens": 20}
PER_CALL = (100 * 10 + 10 * 100) / 1e6


def sent(bodies):
    return [json.dumps(body, sort_keys=True) for body in bodies]


def test_a_killed_build_repeats_no_answered_call(tmp_path):
    known = problems(train=40)
    teacher, answered, halfway = Teacher(known, {p.id: ["wrong", "right"] for p in known[::2]}), [], 50

    def script(body):
        with server.lock:
            if len(answered) >= halfway:
                return Raw(delay=60)
            answered.append(body)
        return teacher(body)

    with OpenAIServer(script) as server:
        words = [*SMALL, *at(server, **PRICES)]
        process = start(tmp_path, "build", *words)
        until(lambda: sum(len(read_lines(path)) for path in tmp_path.glob("store/corpus/*.jsonl")) == halfway)
        os.kill(process.pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)
        halfway = 1000
        built = build(tmp_path, *words)
    assert len(answered) == len(set(sent(answered))) == 100
    assert built.summary["tries"] == {"1": 20, "2": 20}
    assert built.summary["usd"] == pytest.approx(100 * PER_CALL)


def test_one_cap_covers_every_model_and_every_run(tmp_path):
    with OpenAIServer(Teacher(problems(train=40))) as server:
        words = [*SMALL, *at(server, **PRICES), *at(server, "filters.solvers.a", **PRICES)]
        for cap in (0.1, 0.1, 0.15):
            assert "corpus.max_usd" in build(tmp_path, *words, f"corpus.max_usd={cap}", expect=1).text
            assert cap - 0.03 < len(server.requests) * PER_CALL <= cap
        assert not stored(tmp_path / "store", "corpus")
        built = build(tmp_path, *words, "corpus.max_usd=1")
    assert len(server.requests) == len(set(sent(server.requests))) == 120
    assert built.summary["usd"] == pytest.approx(120 * PER_CALL)
    assert "40/40 rows" in built.text and "$0.2400 of $1" in built.text


def test_a_rerun_retries_only_what_failed(tmp_path):
    known = problems(train=40)
    teacher = Teacher(known, {known[0].id: ["broken"]})
    with OpenAIServer(teacher) as server:
        words = [*SMALL, *at(server, **PRICES)]
        assert "HTTP 500" in build(tmp_path, *words, expect=1).text
        teacher.plans, before = {}, len(server.requests)
        built = build(tmp_path, *words)
        assert "(reused)" in build(tmp_path, *words, "corpus.teacher.concurrency=3", "seed=4").text
    assert len(server.requests) - before == 2
    assert built.summary["usd"] == pytest.approx(80 * PER_CALL)
    assert not (built.folder / "dropped.parquet").exists()


def test_a_dry_run_estimates_and_calls_nothing(tmp_path):
    with OpenAIServer(Teacher(problems(train=40))) as server:
        words = [*SMALL, *at(server, **PRICES)]
        text = finsweep(tmp_path, "build", *words, "dry_run=true").text
        planned = finsweep(
            tmp_path, "train", "-m", *words, "corpus.keep=all,answers", "model=tiny", "dry_run=true"
        )
        assert "not built yet" in finsweep(tmp_path, "fetch", *words, "model=tiny", expect=2).text
        assert not server.requests and not stored(tmp_path / "store", "corpus")
        built = build(tmp_path, *words)
    assert f"{len(server.requests)} to 240 calls" in text
    assert built.summary["usd"] < float(re.search(r"up to \$([\d.]+\d)", text)[1])
    assert "80 to 240 calls" in planned.text and "sft corpus.keep=answers" in planned.text


def test_the_output_loads_with_datasets_and_has_a_card(tmp_path):
    import datasets

    known = problems(train=40)
    with OpenAIServer(Teacher(known, {known[0].id: ["wrong"], known[1].id: ["wrong", "right"]})) as server:
        built = build(tmp_path, *SMALL, *at(server))
    loaded = datasets.load_dataset(str(built.folder), cache_dir=str(tmp_path / "cache"))
    assert {name: len(split) for name, split in loaded.items()} == {"sft": 33, "rl": 6, "hard": 1, "pairs": 1}
    assert [attempt["passed"] for attempt in loaded["pairs"][0]["attempts"]] == [False, True, True]
    card = (built.folder / "README.md").read_text()
    assert all(line in card for line in ("| in ledger | 40 |", "| verified at try 2 | 1 |", "Apache-2.0"))
    assert server.url not in card + (built.folder / "corpus.json").read_text()


def test_an_own_source_stays_private_and_clear_of_its_test_set(tmp_path):
    rows = [{"question": f"What is {n} doubled?", "answer": str(2 * n)} for n in range(1, 9)]
    for name, part in (("train", rows), ("test", rows[:2])):
        (tmp_path / f"{name}.json").write_text(json.dumps(part))
    own = ["data=own", *(f"data.sources.own.{name}={name}.json" for name in ("train", "test"))]

    def script(body):
        return f"Double it.\n{2 * int(re.search(r'is (.) doubled', body['messages'][1]['content'])[1])}"

    with OpenAIServer(script) as server:
        built = build(tmp_path, "corpus=fincot", *own, "data.sources.own.private=true", *at(server))
        assert len(server.requests) == 12
        (tmp_path / "train.json").write_text(
            json.dumps([*rows, {"question": "What is 9 doubled?", "answer": 18}])
        )
        build(tmp_path, "corpus=fincot", *own, "data.sources.own.private=true", *at(server))
        assert len(server.requests) == 14
    card = (built.folder / "README.md").read_text()
    assert (
        "overlaps the test set own | 2" in card and "private" in card and "doubled" not in card + built.text
    )
    assert all(row["private"] for row in built.rows("sft", "rl"))


def test_a_built_folder_is_a_plain_source(tmp_path):
    known = problems(train=40)
    with OpenAIServer(Teacher(known, {problem.id: ["wrong"] for problem in known[:5]})) as server:
        built = build(tmp_path, *SMALL, *at(server))
    sources = {"mine": OwnSource(train=built.folder), "tough": OwnSource(train=built.folder / "hard.parquet")}
    cfg = DataConfig(mix={"mine": 1}, sources=sources, dev_share=0)
    made = data.training_data(cfg)
    assert (len(made.sft), len(made.rl), data.benchmark_names(None, cfg)) == (29, 6, ["ledger"])
    assert len(data.training_data(cfg.model_copy(update={"rl_mix": {"tough": 1}})).rl) == 5
    assert all(row.source == "ledger+mine" for row in made.sft)


def test_a_rewritten_question_is_still_found_in_a_test_set(tmp_path):
    rows = [{"question": f"What is {n} doubled?", "answer": str(2 * n)} for n in range(1, 9)]
    (tmp_path / "train.json").write_text(json.dumps(rows))
    (tmp_path / "test.json").write_text(json.dumps(rows[:2]))
    with OpenAIServer(translator) as server:
        built = build(
            tmp_path, "corpus=translate", "data=own", "data.sources.own.train=train.json", *at(server)
        )
    sources = {"zh": OwnSource(train=built.folder), "exam": OwnSource(test=tmp_path / "test.json")}
    made = data.training_data(DataConfig(mix={"zh": 1}, sources=sources, overlap="question", dev_share=0))
    assert made.report["sources"][0]["overlap"] == {"exam": 2} and len(made.sft) == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Choose a recipe"),
        (["corpus=fincot"], "Choose a teacher"),
        (["corpus.source=finqa"], "choose a recipe too"),
        (["corpus=fincot", "corpus.source=finq"], "Did you mean 'finqa'"),
        (["corpus=fincot", "corpus.teacher.model=gpt-4o"], "both `model` and `base_url`"),
        (["corpus=fincot", "corpus.teacher.local=./nowhere"], "no config.json"),
        (["corpus=translate", "corpus.to=en", "dry_run=true"], "can use no row"),
        (["corpus=compliance", "data=ledger", "dry_run=true"], "no outcome of the workflow"),
        (["corpus=compliance", "corpus.workflow=none"], "needs a workflow"),
        (["corpus=compliance", "corpus.workflow=dianjn"], "Did you mean 'dianjin'"),
        (["corpus=fincot", "corpus.keep=answers", "out=."], "not a corpus"),
    ],
)
def test_bad_input_is_named(tmp_path, words, message):
    (tmp_path / "README.md").write_text("mine")
    assert message in finsweep(tmp_path, "build", *words, expect=2).text
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_cap_needs_every_price(tmp_path):
    with OpenAIServer("unused") as server:
        words = [*SMALL, *at(server, **PRICES), *at(server, "verifier"), "corpus.max_usd=1"]
        assert "verifier.input_price" in build(tmp_path, *words, expect=2).text


@pytest.mark.parametrize(
    ("words", "sft", "rl", "scored"),
    [
        ("", ["corpus"], ["corpus"], ["ledger"]),
        ("corpus.source=finqa", ["corpus"], ["corpus"], ["finqa"]),
        ("corpus.source=finqa algo=dpo", ["corpus"], ["corpus_pairs"], ["finqa"]),
        ("data=finqa", ["corpus"], ["corpus"], ["finqa"]),
        ("data=tatqa corpus.source=finqa", ["corpus", "tatqa"], ["corpus", "tatqa"], ["finqa", "tatqa"]),
        ("data=finqa data.rl_mix.corpus_hard=1", ["finqa"], ["corpus_hard"], ["finqa"]),
    ],
)
def test_a_corpus_takes_the_place_of_its_sources(tmp_path, words, sft, rl, scored):
    (arm,) = Composer().arms(["corpus=dianjin", *words.split()])
    trained = mixes.with_corpus(arm.config, tmp_path, {"sft": 1, "hard": 1, "pairs": 1})
    assert (list(trained.sft_weights), list(trained.rl_weights)) == (sft, rl)
    assert data.benchmark_names(None, mixes.as_sources(arm.config)) == scored
