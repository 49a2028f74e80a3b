import json
from dataclasses import replace

import pytest
from support.training import DPO, PROMPT, TINY, Run, problems, rules, tuned

from finsweep import prompts
from finsweep.errors import Stopped, UserError
from finsweep.models.loading import load_encoder
from finsweep.records import Verdict

ROWS = problems(24, questions=("lookup",))


@pytest.fixture
def pairs_of(tmp_path):
    return lambda rows, grader=None, **algo: Run(tmp_path, grader=grader).pairs(
        DPO(**{"steps": 1, "batch": 4} | algo), rows
    )


@pytest.mark.parametrize(
    ("missing", "kind", "said"),
    [
        ((), "data", "the last failed one"),
        (("failed_trace", "failed_response"), "sampled", "a wrong answer of the starting model"),
        (("trace",), "self", "a right answer of the starting model"),
    ],
)
def test_chosen_is_right_rejected_is_wrong_and_the_run_says_which_kind(missing, kind, said, pairs_of):
    pairs, report = pairs_of([replace(row, **dict.fromkeys(missing)) for row in ROWS], samples=32)
    assert report["pairs"] == {kind: 4}
    assert said in report["notes"][0]
    assert json.loads(json.dumps(pairs)) == pairs
    encoder = load_encoder(tuned(), TINY, PROMPT)
    for pair in pairs:
        (row,) = (row for row in ROWS if row.id == pair["item"])
        chosen, rejected = (encoder.decode(pair[side]) for side in ("chosen_ids", "rejected_ids"))
        assert [verdict.correct for verdict in rules().accuracy([row, row], [chosen, rejected])] == [
            True,
            False,
        ]
        assert kind == "self" or chosen == prompts.target(row, PROMPT)
        assert kind != "data" or row.failed_trace in rejected


def test_insisting_on_failed_traces_that_are_not_there(pairs_of):
    with pytest.raises(UserError, match=r"algo\.pairs=auto"):
        pairs_of([replace(row, failed_response=None) for row in ROWS], pairs="data")


def test_stopped_pairs_continue_without_sampling_again(tmp_path, monkeypatch):
    monkeypatch.setattr("finsweep.trainers.pairs._MOST_AT_ONCE", 4)
    graded = []

    class Counting:
        def accuracy(self, problems, responses):
            graded.extend(problem.id for problem in problems)
            return rules().accuracy(problems, responses)

    def make(work, **session):
        return Run(work, grader=Counting(), **session).pairs(DPO(steps=2, batch=4, pairs="sampled"), ROWS)

    whole, once = make(tmp_path / "whole"), list(graded)
    graded.clear()
    with pytest.raises(Stopped):
        make(tmp_path, should_stop=lambda: bool(graded))
    assert make(tmp_path) == whole
    assert graded == once


class Always:
    def __init__(self, verdict):
        self.verdict = verdict

    def accuracy(self, problems, responses):
        return [Verdict(self.verdict, None, "")] * len(problems)


@pytest.mark.parametrize(
    ("verdict", "trace", "longest", "cause"),
    [
        (True, "A trace.", 400, "answered rightly every time.*less SFT"),
        (False, None, 400, "never answered rightly"),
        (True, None, 2, r"every response was cut off\. Raise algo\.max_new_tokens"),
        (None, None, 400, "the judge could not grade"),
    ],
)
def test_having_no_pairs_is_put_down_to_its_real_cause(pairs_of, verdict, trace, longest, cause):
    rows = [replace(row, trace=trace) for row in ROWS[:3]]
    with pytest.raises(UserError, match=rf"^DPO has no pairs\. 3 of 3 problems [^.]*{cause}[^%]*$"):
        pairs_of(rows, Always(verdict), pairs="sampled", samples=2, max_new_tokens=longest)
