"""`finsweep eval` on models behind an API."""

import pandas as pd
import pytest
from support.openai_server import NO_CREDIT, ODD_REPLIES, OpenAIServer, completion
from support.sweeps import finish, finsweep, start
from support.transformers_server import MODEL, served_url

QUICK = (
    "endpoint.attempts=1",
    "endpoint.timeout=1",
    "endpoint.concurrency=1",
    "wandb.mode=disabled",
    "out=out",
)


def questions(folder, count):
    rows = [f"What is {n} + 1?,{n + 1}" for n in range(count)]
    (folder / "test.csv").write_text("\n".join(["question,answer", *rows]))
    return "data=own", "data.sources.own.test=test.csv"


def number(body):
    return int(body["messages"][-1]["content"].split()[3])


def right(body):
    return f"The answer is {number(body) + 1}."


def results(folder):
    return pd.read_parquet(folder / "out/results.parquet")


def test_models_are_swept_sampled_and_regraded_without_a_new_call(tmp_path):
    with OpenAIServer(lambda body: right(body) if body["model"] == "good" else "The answer is -5.") as server:
        words = ["eval", "-m", *QUICK, *questions(tmp_path, 4), f"endpoint.base_url={server.url}"]
        words += ["endpoint.model=good,bad", "eval.samples=3", "eval.temperature=0.7"]
        finsweep(tmp_path, *words)
        finsweep(tmp_path, *words, "eval.protocol=dianjin")
    assert len(server.requests) == 2 * 4 * 3
    assert results(tmp_path).groupby("method").correct.sum().to_dict() == {
        "base endpoint.model=good": 12,
        "base endpoint.model=bad": 0,
    }
    assert results(tmp_path).grader.str.startswith("dianjin").all()


def test_odd_replies_are_ungraded_and_a_rerun_asks_only_those_again(tmp_path):
    odd = dict(zip(range(0, 2 * len(ODD_REPLIES), 2), ODD_REPLIES.values(), strict=True))
    odd[1] = completion("The answer is 2", "length")
    count = 2 * len(ODD_REPLIES)
    with OpenAIServer(lambda body: odd.get(number(body)) or right(body)) as server:
        words = [
            "eval",
            *QUICK,
            *questions(tmp_path, count),
            f"endpoint.base_url={server.url}",
            "endpoint.model=m",
        ]
        assert "ungraded" in finsweep(tmp_path, *words).text
        assert list(results(tmp_path).correct) == [None, False] + [None, True] * (count // 2 - 1)
        odd.clear()
        finsweep(tmp_path, *words)
    assert len(server.requests) == count + count // 2
    assert list(results(tmp_path).correct) == [True, False] + [True] * (count - 2)


def test_out_of_credit_stops_cleanly_and_no_key_is_written_down(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-secret")
    with OpenAIServer([right, right, NO_CREDIT, right]) as server:
        words = [
            "eval",
            *QUICK,
            *questions(tmp_path, 4),
            f"endpoint.base_url={server.url}",
            "endpoint.model=m",
        ]
        words += ["endpoint.api_key_env=MY_KEY", "wandb.mode=offline"]
        first = finish(start(tmp_path, *words), expect=1)
        assert "credit is used up" in first and "Traceback" not in first
        second = finish(start(tmp_path, *words))
    assert len(server.requests) == 5 and results(tmp_path).correct.all()
    assert server.headers[0]["authorization"] == "Bearer sk-very-secret"
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"sk-very-secret" not in written + (first + second).encode()


@pytest.mark.slow
def test_a_real_server_answers_and_judges(tmp_path):
    url = served_url()
    words = [f"endpoint.base_url={url}", f"endpoint.model={MODEL}", "eval.max_new_tokens=40", "out=out"]
    words += ["judge=openai", f"judge.base_url={url}", f"judge.model={MODEL}", "judge.max_tokens=20"]
    finsweep(tmp_path, "eval", *questions(tmp_path, 2), *words, "wandb.mode=disabled")
    rows = results(tmp_path)
    assert len(rows) == 2 and rows.response.str.len().gt(0).all()
    assert rows.response_tokens.between(1, 40).all() and rows.grader.str.endswith(MODEL).all()
