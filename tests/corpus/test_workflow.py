from collections import Counter

import pytest
from support.openai_server import OpenAIServer, completion
from support.teacher import BROKEN, auditor

from finsweep import data, grade
from finsweep.answerers import load
from finsweep.config.checking import validate
from finsweep.config.data import DataConfig
from finsweep.config.sampling import Sampling
from finsweep.config.workflow import Workflow
from finsweep.errors import UserError
from finsweep.sweep.compose import Composer


def node(yes, no):
    return {"ask": "Is it so?", "if_yes": yes, "if_no": no}


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"a": node("b", "end"), "b": node("a", "end")}, "cycle: a -> b -> a"),
        ({"a": node("a", "end")}, "cycle: a -> a"),
        ({"a": node("ned", "end")}, "dead end: 'a' leads to 'ned'"),
        ({"a": node("end", "end"), "b": node("end", "end")}, "nothing leads to 'b'"),
        ({"b": node("end", "end")}, "`start` must name"),
        ({"a": node("end", "end"), "end": node("a", "a")}, "both a condition and an outcome"),
        ({"a": {"ask": "Is it so?", "if_yes": "end"}}, "if_no"),
        ({"a": {"ask": "Is it so?", True: "end", False: "end"}}, "if_yes and if_no"),
    ],
)
def test_a_faulty_workflow_is_refused(conditions, message):
    with pytest.raises(UserError, match=message):
        validate(Workflow, {"start": "a", "conditions": conditions, "outcomes": {"end": "yes"}})


def test_an_own_workflow_replaces_the_shipped_one(tmp_path):
    (tmp_path / "workflow").mkdir()
    (tmp_path / "workflow" / "mine.yaml").write_text(
        "start: rude\nconditions:\n  rude: {ask: 'Is the agent rude?', if_yes: bad, if_no: good}\n"
        "outcomes: {bad: yes, good: no}\n"
    )
    (arm,) = Composer([tmp_path]).arms(["corpus=compliance", "corpus.workflow=mine"])
    assert arm.config.corpus.workflow.outcomes == {"bad": "yes", "good": "no"}
    assert arm.config.corpus.workflow.path_lengths() == (1, 1) and not arm.config.workflow.start


def test_dialogues_are_balanced_seeded_and_split_apart():
    test = data.load_benchmark("synthetic_dialogues", DataConfig()).problems
    train, _ = data.training_rows("synthetic_dialogues", DataConfig())
    assert set(Counter((row.language, row.gold) for row in test).values()) == {50}
    assert set(Counter((row.language, row.gold) for row in train).values()) == {150}
    assert len({row.context for row in test + train}) == 800
    assert test == data.load_benchmark("synthetic_dialogues", DataConfig()).problems
    assert test != data.load_benchmark("synthetic_dialogues", DataConfig(dialogues={"seed": 1})).problems


def walked(tmp_path, script, limit):
    known = data.load_benchmark("synthetic_dialogues", DataConfig(), limit=limit).problems
    with OpenAIServer(script) as server:
        endpoint = [f"endpoint.base_url={server.url}", "endpoint.model=m", "endpoint.attempts=1"]
        (arm,) = Composer().arms(["workflow=dianjin", f"store={tmp_path}", *endpoint])
        answers = {answer.item: answer for answer in load(arm.config, None).answer(known, Sampling())}
    return [(problem, answers[problem.id]) for problem in known], server


def test_the_shipped_workflow_gives_every_label_and_counts_its_calls(tmp_path):
    pairs, server = walked(tmp_path, auditor, 60)
    assert all(grade(answer.response, problem.gold).correct for problem, answer in pairs)
    assert {answer.calls for _, answer in pairs} == {2, 3, 4}
    assert sum(answer.calls for _, answer in pairs) == len(server.requests)
    assert all((a.prompt_tokens, a.response_tokens) == (100 * a.calls, 10 * a.calls) for _, a in pairs)


@pytest.mark.parametrize(
    ("reply", "correct", "cut_off"),
    [("Hard to say.", False, False), (completion("no", "length"), False, True), (BROKEN, None, False)],
)
def test_an_undecided_agent_is_wrong_and_a_failed_call_ungraded(tmp_path, reply, correct, cut_off):
    for problem, answer in walked(tmp_path, reply, 4)[0]:
        assert (grade(answer.response, problem.gold).correct, answer.cut_off) == (correct, cut_off)
