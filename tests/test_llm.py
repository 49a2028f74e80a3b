import asyncio
import json
import time

import pytest
from pydantic import ValidationError
from support.openai_server import FATAL_REPLIES, NO_CREDIT, ODD_REPLIES, OpenAIServer, Raw, completion, error
from support.transformers_server import MODEL, served_url

from finsweep.config.llm import Endpoint, JudgeConfig
from finsweep.errors import Stopped, UserError
from finsweep.llm import Client, Request

KEY = "sk-test-0123456789abcdef"


def client(server, cache, **settings):
    return Client(Endpoint(**{"model": "m", "base_url": server.url, "backoff": 0.001} | settings), cache)


def say(text, **settings):
    return Request([{"role": "user", "content": str(text)}], **settings)


def echo(body):
    return body["messages"][-1]["content"]


def cached(folder):
    return list(folder.rglob("*.json"))


def test_replies_keep_their_order_and_are_shared_through_the_cache(tmp_path):
    with OpenAIServer(echo, latency=0.1) as server:
        first = client(server, tmp_path, concurrency=8, input_price=2, output_price=10)
        assert [reply.text for reply in first.ask_many(map(say, range(24)))] == list(map(str, range(24)))
        second = client(server, tmp_path)
        assert all(reply.cached for reply in second.ask_many(map(say, range(24))))
    assert (len(server.requests), second.spend["calls"], second.spend["cached"]) == (24, 0, 24)
    assert 1 < server.most_in_flight <= 8
    assert first.spend["usd"] == pytest.approx(24 * (100 * 2 + 10 * 10) / 1e6)


def test_equal_requests_share_a_call_and_samples_do_not(tmp_path):
    with OpenAIServer(echo, latency=0.02) as server:
        client(server, tmp_path).ask_many([say("a"), say("a"), say("a", sample=1), say("a", temperature=1.0)])
    assert len(server.requests) == 3


def test_chains_run_from_any_event_loop(tmp_path):
    async def chains(llm, start):
        async def chain(text):
            return (await llm.ask(say((await llm.ask(say(text))).text + "!"))).text

        return await asyncio.gather(*(chain(start + i) for i in range(3)))

    with OpenAIServer(echo) as server:
        llm = client(server, tmp_path)
        assert asyncio.run(chains(llm, 0)) + asyncio.run(chains(llm, 3)) == [f"{i}!" for i in range(6)]


@pytest.mark.parametrize("name", ODD_REPLIES)
def test_an_odd_reply_is_an_error_and_is_not_cached(tmp_path, name):
    with OpenAIServer(ODD_REPLIES[name]) as server:
        [reply] = client(server, tmp_path, attempts=2, deadline=0.5).ask_many([say("a")])
    assert reply.text is None and reply.error and not cached(tmp_path)


@pytest.mark.parametrize("name", FATAL_REPLIES)
def test_a_fatal_reply_stops_and_a_rerun_continues(tmp_path, name):
    with OpenAIServer([echo, echo, FATAL_REPLIES[name], echo]) as server:
        with pytest.raises(Stopped, match="same command continues"):
            client(server, tmp_path, concurrency=1).ask_many(map(say, range(5)))
        assert len(server.requests) == 3
        replies = client(server, tmp_path).ask_many(map(say, range(5)))
    assert [reply.cached for reply in replies] == [True, True, False, False, False]


def test_calls_in_flight_are_saved_before_a_stop(tmp_path):
    def script(body):
        time.sleep(0.3 if echo(body) == "0" else 0.6)
        return NO_CREDIT if echo(body) == "0" else "fine"

    with OpenAIServer(script) as server, pytest.raises(Stopped):
        client(server, tmp_path, concurrency=4).ask_many(map(say, range(9)))
    assert len(cached(tmp_path)) == len(server.requests) - 1 == 3


def test_faults_are_retried_and_retry_after_is_honoured(tmp_path):
    script = [error(503, "busy"), Raw(status=0), error(429, "slow_down", **{"Retry-After": "0.3"}), "at last"]
    with OpenAIServer(script) as server:
        llm, start = client(server, tmp_path), time.monotonic()
        assert llm.ask_many([say("a")])[0].text == "at last"
    assert time.monotonic() - start >= 0.3


def test_an_endpoint_that_stays_down_stops_the_work(tmp_path):
    with OpenAIServer(error(500, "down")) as server, pytest.raises(Stopped, match="in a row"):
        client(server, tmp_path, attempts=1, concurrency=2).ask_many(map(say, range(500)))
    assert len(server.requests) < 20


def test_the_cap_holds_with_calls_in_flight(tmp_path):
    with OpenAIServer(completion("x", tokens=(10, 100)), latency=0.02) as server:
        llm = client(server, tmp_path, max_tokens=100, input_price=0, output_price=1000, max_usd=0.55)
        with pytest.raises(Stopped, match="max_usd"):
            llm.ask_many(map(say, range(40)))
    assert llm.spend["usd"] == pytest.approx(0.5) and len(cached(tmp_path)) == 5


def test_the_cap_holds_when_no_usage_is_reported(tmp_path):
    with OpenAIServer(completion("x" * 300, tokens=None)) as server, pytest.raises(Stopped):
        llm = client(server, tmp_path, max_tokens=100, input_price=0, output_price=1000, max_usd=0.55)
        llm.ask_many(map(say, range(40)))
    assert len(server.requests) == 5


def test_a_rejected_reply_is_paid_for_but_not_cached(tmp_path):
    with OpenAIServer("prose") as server:
        llm = client(server, tmp_path)
        [reply] = llm.ask_many([say("a", accept=lambda reply: reply.text.isdigit())])
    assert (reply.text, llm.spend["calls"], cached(tmp_path)) == (None, 1, [])


def test_a_damaged_cache_entry_is_asked_again(tmp_path):
    with OpenAIServer(echo) as server:
        client(server, tmp_path).ask_many([say("a")])
        cached(tmp_path)[0].write_text("")
        assert client(server, tmp_path).ask_many([say("a")])[0].text == "a"


def test_reasoning_models(tmp_path):
    script = [completion("7", reasoning_content="3 + 4"), completion(None, "length", reasoning="3 + 4 is 7")]
    with OpenAIServer(script) as server:
        llm = client(server, tmp_path, reasoning_model=True, concurrency=1)
        whole, cut = llm.ask_many([say("a", temperature=0.7, max_tokens=50), say("b")])
    assert server.requests[0].keys() == {"model", "messages", "max_completion_tokens"}
    assert whole.response == "<think>\n3 + 4\n</think>\n7" and not whole.cut_off
    assert cut.response == "<think>\n3 + 4 is 7" and cut.cut_off


def test_the_key_is_sent_and_never_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    with OpenAIServer([f"you sent {KEY}", error(400, "bad", KEY), error(401, "bad", KEY)]) as server:
        llm = client(server, tmp_path, api_key_env="MY_KEY", concurrency=1)
        replies = llm.ask_many([say("a"), say("b")])
        with pytest.raises(Stopped) as stop:
            llm.ask_many([say("c")])
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in json.dumps(
        [replies, stop.value, llm.endpoint, cached(tmp_path)[0].read_text()], default=repr
    )


def test_the_environment_neither_redirects_text_nor_lends_its_key(tmp_path, monkeypatch):
    with OpenAIServer("chosen") as chosen, OpenAIServer("other") as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, KEY)
        assert client(chosen, tmp_path).ask_many([say("a")])[0].text == "chosen"
        chosen.script = Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(Stopped):
            client(chosen, tmp_path).ask_many([say("b")])
    assert not other.requests and KEY not in str(chosen.headers)


def test_a_missing_key_is_named_before_any_call(tmp_path):
    with pytest.raises(UserError, match="NO_SUCH_KEY"):
        Client(Endpoint(model="m", base_url="http://127.0.0.1/v1", api_key_env="NO_SUCH_KEY"), tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_usd": 5},
        {"input_price": 1},
        {"api_key_env": KEY},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": "127.0.0.1:8000"},
        {"model": None},
        {"name": "rules"},
    ],
)
def test_impossible_settings_are_refused_without_quoting_a_key(settings):
    with pytest.raises(ValidationError) as refusal:
        JudgeConfig(**{"name": "openai", "model": "m", "base_url": "http://127.0.0.1/v1"} | settings)
    assert KEY not in str(refusal.value)


@pytest.mark.slow
def test_a_real_server(tmp_path):
    llm = Client(Endpoint(model=MODEL, base_url=served_url(), concurrency=2), tmp_path)
    [reply] = llm.ask_many([say("Tell a long story about a bank.", max_tokens=8)])
    assert reply.text and reply.cut_off and reply.response_tokens == 8 and reply.prompt_tokens > 8
