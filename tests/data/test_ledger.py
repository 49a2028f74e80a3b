import re
from collections import Counter
from typing import get_args

import pytest

from finsweep.config.data import DataConfig, QuestionType
from finsweep.data import fingerprints, load_benchmark, training_data
from finsweep.data.sources.ledger import RENDERINGS
from finsweep.errors import UserError
from finsweep.grading import grade, language_of

EVERY_TYPE = get_args(QuestionType)


def problems(name="ledger", **settings):
    return load_benchmark(name, DataConfig(ledger=settings)).problems


def marks(rows):
    return {mark for row in rows for mark in fingerprints(row)}


def test_train_dev_and_test_share_no_statement_even_where_few_exist():
    cfg = DataConfig(ledger={"low": 1, "high": 4, "train": 6000, "test": 2000})
    data, test = training_data(cfg), load_benchmark("ledger", cfg).problems
    for a, b in [(data.sft, data.dev), (data.sft, test), (data.dev, test)]:
        assert a and b
        assert not {row.context for row in a} & {row.context for row in b}
        assert not marks(a) & marks(b)


def test_only_its_own_seed_changes_the_test_set():
    assert problems(train=7) == problems() == problems(test=200)[:96]
    assert load_benchmark("ledger", DataConfig(seed=5)).problems == problems()
    assert not marks(problems(seed=1)) & marks(problems())


@pytest.mark.parametrize("name", RENDERINGS)
def test_every_rendering_shows_the_same_problems(name):
    rendered, plain = problems(name, questions=EVERY_TYPE), problems(questions=EVERY_TYPE)
    for row, same in zip(rendered, plain, strict=True):
        assert (row.id, row.cluster, fingerprints(row)) == (same.id, same.cluster, fingerprints(same))
        assert (row.options["ABCD".index(row.gold)] if "choice" in name else row.gold) == same.gold
        assert language_of(row.question) == row.language == ("zh" if "zh" in name else "en")
        assert (len(row.context) > 1000) == ("long" in name)


def test_settings_render_the_plain_name():
    by_settings = problems(language="zh", form="choice", context="long")
    assert [row.context for row in by_settings] == [row.context for row in problems("ledger_zh_choice_long")]
    assert len(problems("ledger_long", long_words=3000)[0].context.split()) == pytest.approx(3000, rel=0.05)


def test_golds_follow_from_the_table():
    for row in problems(questions=EVERY_TYPE, lines=4, years=3, test=600):
        (_, *years), *lines = (line.lower().split(" | ") for line in row.context.splitlines())
        table = {
            (item, year): int(v) for item, *values in lines for year, v in zip(years, values, strict=True)
        }
        items = [word for word in re.findall("[a-z]+", row.question) if (word, years[0]) in table]
        asked = re.findall(r"\d{4}", row.question)
        a, b = table[items[0], asked[-1]], table[items[-1], asked[0]]
        results = {
            "percent": (a - b) / b * 100,
            "change": a - b,
            "minus": a - b,
            "plus": a + b,
            "ratio": a / b,
        }
        expected = next((value for word, value in results.items() if word in row.question), a)
        assert float(row.gold.rstrip("%")) == pytest.approx(
            expected, abs=0.0501 if "%" in row.gold else 0.00501
        )
        assert row.trace.endswith(f" {row.gold.rstrip('%')}.")


@pytest.mark.parametrize("figures", [{}, {"low": 1, "high": 4}, {"low": 9000, "high": 9010}, {"high": 10**9}])
def test_failed_traces_and_other_options_are_wrong(figures):
    settings = {"questions": EVERY_TYPE, "test": 400, **figures}
    for row, choice in zip(problems(**settings), problems("ledger_choice", **settings), strict=True):
        assert grade(row.failed_response, row.gold, row.kind).correct is False
        assert row.failed_trace.endswith(f" {row.failed_response.rstrip('%')}.")
        assert choice.failed_response != choice.gold
        assert sum(grade(option, row.gold, row.kind).correct for option in choice.options) == 1


def test_no_letter_is_favoured():
    letters = Counter(row.gold for row in problems("ledger_choice", test=2000))
    assert all(430 < letters[letter] < 570 for letter in "ABCD")


def test_asking_for_more_than_exists_is_an_error():
    with pytest.raises(UserError, match="too few statements"):
        problems(low=1, high=4, test=100_000, per_statement=1)
    with pytest.raises(ValueError, match="span 4 values"):
        problems(low=1, high=3)
