"""The one client for every LLM call: concurrent, cached on disk, with a deadline and a cap."""

import asyncio
import hashlib
import json
import os
import random
import re
import threading
import weakref
from collections import Counter
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2

from finsweep.config.llm import Endpoint
from finsweep.errors import UserError
from finsweep.llm.budget import Budget
from finsweep.llm.cache import load_reply, save_reply
from finsweep.llm.records import Reply, Request

T = TypeVar("T")

FAILURES_IN_A_ROW = 10
"""After this many calls fail with no reply between them, the endpoint is taken to be down."""


class _Fault(Exception):
    """An attempt failed in a way that another may not."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Client:
    """Calls one endpoint, from any thread or event loop.

    A call that fails comes back as a Reply with an error. `Stopped` is raised when going on is pointless: no
    credit, the cap, a refused key, an endpoint that is down. Every reply until then is in the cache.
    """

    def __init__(self, endpoint: Endpoint, cache: Path, shared: Budget | None = None) -> None:
        """Calls count against the endpoint's own `max_usd`, and against the budget `shared`."""
        if not (endpoint.model and endpoint.base_url):
            raise UserError("An endpoint needs both `model` and `base_url`.")
        self.endpoint, self.cache = endpoint, Path(cache)
        self._key = _api_key(endpoint)
        self._counts: Counter[str] = Counter()
        self._own, self._shared = Budget(endpoint.max_usd), shared or Budget()
        self._failures = 0
        self._slots = asyncio.Semaphore(endpoint.concurrency)
        self._asking: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._connections: list[httpx2.AsyncClient] = []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=_run, args=(self._loop, self._connections), daemon=True).start()
        weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop).atexit = False

    @property
    def spend(self) -> dict[str, Any]:
        """What this client has used. `usd` is None where the endpoint has no prices."""
        names = ("calls", "cached", "failed", "prompt_tokens", "response_tokens")
        counts = {name: self._counts[name] for name in names}
        return counts | {"usd": self.endpoint.usd(counts["prompt_tokens"], counts["response_tokens"])}

    async def ask(self, request: Request) -> Reply:
        return await asyncio.wrap_future(self._submit(self._ask(request)))

    def ask_many(self, requests: Iterable[Request]) -> list[Reply]:
        """The replies, in order. Before raising `Stopped`, the calls in flight finish and are cached."""
        future = self._submit(self._ask_all(list(requests)))
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, nothing more is spent

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _ask_all(self, requests: list[Request]) -> list[Reply]:
        replies = await asyncio.gather(*map(self._ask, requests), return_exceptions=True)
        for reply in replies:
            if isinstance(reply, BaseException):
                raise reply
        return [reply for reply in replies if isinstance(reply, Reply)]

    async def _ask(self, request: Request) -> Reply:
        body = _body(request, self.endpoint)
        identity = json.dumps([self.endpoint.base_url, body, request.sample], sort_keys=True)
        name = hashlib.sha256(identity.encode()).hexdigest()
        accept = request.accept or (lambda reply: True)
        async with self._asking.setdefault(name, asyncio.Lock()), self._slots:  # equal requests share a call
            if (reply := load_reply(self.cache, name)) and accept(reply):
                self._counts["cached"] += 1
                return reply
            longest = request.max_tokens or self.endpoint.max_tokens
            most = self.endpoint.usd(_size(body), longest) or 0.0  # a token is at least a byte
            async with self._own.holding(most), self._shared.holding(most):
                reply = await self._call(body)
                for budget in (self._own, self._shared):
                    budget.pay(self.endpoint.usd(reply.prompt_tokens, reply.response_tokens) or 0.0)
            if reply.text is not None and not accept(reply):
                why = "was cut off at max_tokens" if reply.cut_off else "is not in the form asked for"
                reply = replace(reply, text=None, error=f"the reply {why}")
            self._counts["failed"] += reply.text is None
            save_reply(self.cache, name, reply)
            return reply

    async def _call(self, body: dict[str, Any]) -> Reply:
        """Attempts, with growing waits between them, until the deadline."""
        settings, error = self.endpoint, ""
        connection = self._connections.pop() if self._connections else _connect(settings, self._key)
        end = self._loop.time() + settings.deadline
        try:
            for attempt in range(1, settings.attempts + 1):
                self._own.check()
                try:
                    return await self._attempt(
                        connection, body, min(settings.timeout, end - self._loop.time())
                    )
                except _Fault as fault:
                    error, asked = str(fault), fault.retry_after
                if asked > settings.deadline:
                    raise self._own.stop(f"{settings.base_url} asks to wait {asked:.0f} s: {error}")
                wait = max(
                    asked, settings.backoff * 2 ** (attempt - 1) * random.SystemRandom().uniform(0.5, 1)
                )
                if attempt == settings.attempts or self._loop.time() + wait >= end:
                    break
                await asyncio.sleep(wait)
        finally:
            self._connections.append(connection)
        return self._failed(error)

    async def _attempt(self, connection: httpx2.AsyncClient, body: dict[str, Any], seconds: float) -> Reply:
        try:
            async with asyncio.timeout(seconds):
                response = await connection.post("chat/completions", content=json.dumps(body))
        except TimeoutError:
            raise _Fault(f"no reply within {max(seconds, 0):.3g} s") from None
        except httpx2.RequestError as error:
            raise _Fault(f"the connection failed ({type(error).__name__})") from None
        text = self._without_key(response.text)
        if response.is_success:
            return self._read(text, body)
        return self._refused(response.status_code, text, response.headers)

    def _refused(self, status: int, text: str, headers: Any) -> Reply:
        url, error = self.endpoint.base_url, f"HTTP {status}: {' '.join(text.split())[:300]}"
        if status == 402 or _NO_CREDIT.search(text):
            raise self._own.stop(f"{url} reports that the credit is used up.")
        if status in (401, 403):  # the body may quote part of the key
            raise self._own.stop(
                f"{url} refused the key (HTTP {status}). Check the variable that api_key_env names."
            )
        if status == 404 or status < 400:
            raise self._own.stop(f"{url} does not serve the model '{self.endpoint.model}' ({error}).")
        if status in (408, 409, 429) or status >= 500:
            asked = headers.get("retry-after", "")
            raise _Fault(error, float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0.0)
        return Reply(None, error=error) if _ABOUT_THE_PROMPT.search(text) else self._failed(error)

    def _read(self, text: str, body: dict[str, Any]) -> Reply:
        try:
            reply = _reply(json.loads(text), body)
        except (ValueError, LookupError, TypeError, AttributeError):
            return self._refused(
                402 if _NO_CREDIT.search(text) else 502, f"not a chat completion: {text}", {}
            )
        self._failures = 0
        self._counts.update(calls=1, prompt_tokens=reply.prompt_tokens, response_tokens=reply.response_tokens)
        return reply

    def _failed(self, error: str) -> Reply:
        self._failures += 1
        if self._failures >= FAILURES_IN_A_ROW:
            raise self._own.stop(
                f"{self._failures} calls in a row to {self.endpoint.base_url} failed ({error})."
            )
        return Reply(None, error=error)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text  # not the dummy "EMPTY"


_NO_CREDIT = re.compile(r"insufficient[_ ](?:quota|balance|credits?|funds)|billing_|credit balance", re.I)
_ABOUT_THE_PROMPT = re.compile(r"context|too (?:long|large)|content[_ ](?:filter|policy)|inspection", re.I)


def _api_key(endpoint: Endpoint) -> str:
    """OpenAI's key goes to no other host unless the user names it."""
    at_openai = urlsplit(endpoint.base_url).hostname == "api.openai.com"
    if not (name := endpoint.api_key_env or ("OPENAI_API_KEY" if at_openai else None)):
        return ""
    key = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise UserError(f"Set the environment variable {name} to the key for {endpoint.base_url}.")
    return key


def _connect(endpoint: Endpoint, key: str) -> httpx2.AsyncClient:
    """One for each call in flight, because the pool's bookkeeping grows with the square of its size.

    OpenAI's own client is slower, and sends headers from OPENAI_* variables to any host.
    """
    url = str(endpoint.base_url)
    local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")  # never through a proxy
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    return httpx2.AsyncClient(base_url=url, headers=headers, timeout=None, trust_env=not local, verify=_tls())


_tls = cache(httpx2.create_ssl_context)


def _run(loop: asyncio.AbstractEventLoop, connections: list[httpx2.AsyncClient]) -> None:
    loop.run_forever()
    for connection in connections:
        loop.run_until_complete(connection.aclose())
    loop.close()


def _body(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    longest = request.max_tokens or endpoint.max_tokens
    temperature = endpoint.temperature if request.temperature is None else request.temperature
    settings = {"max_tokens": longest, "temperature": temperature, "top_p": request.top_p}
    if endpoint.reasoning_model:
        settings = {"max_completion_tokens": longest}
    given = {name: value for name, value in settings.items() if value is not None}
    return endpoint.extra_body | given | {"model": endpoint.model, "messages": list(request.messages)}


def _size(body: dict[str, Any]) -> int:
    return sum(len(message["content"].encode(errors="replace")) + 16 for message in body["messages"])


def _reply(completion: dict[str, Any], body: dict[str, Any]) -> Reply:
    """Where an endpoint reports no usage, three bytes count as a token, so that the cap still holds."""
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    text = message.get("content") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    written = len((text + reasoning).encode(errors="replace"))
    tokens = (
        int(usage.get("prompt_tokens") or _size(body) // 3),
        int(usage.get("completion_tokens") or written // 3),
    )
    if finish == "length" or (text.strip() and finish not in ("content_filter", "error", "abort")):
        return Reply(text, reasoning or None, finish == "length", *tokens)
    why = "the model refused" if message.get("refusal") else f"no usable text (finish reason: {finish})"
    return Reply(None, None, False, *tokens, error=why)
