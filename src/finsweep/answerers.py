"""The things that can be scored: a local model or one behind an API, alone or walking a workflow."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Protocol

from finsweep import prompts
from finsweep.config.root import Config
from finsweep.config.sampling import Sampling
from finsweep.corpus.agents import Backend
from finsweep.corpus.local import LocalClient
from finsweep.corpus.workflow import WorkflowAnswerer
from finsweep.llm import Client, Request
from finsweep.records import Answer, Problem
from finsweep.store import Store


class Answerer(Protocol):
    @property
    def usd(self) -> float:
        """What its answers have cost so far."""

    def answer(self, problems: Sequence[Problem], sampling: Sampling) -> Iterator[Answer]:
        """`sampling.samples` answers to each problem, in any order."""


def load(cfg: Config, folder: str | None) -> Answerer:
    if cfg.workflow.start:
        return _workflow(cfg, folder)
    return LocalModel(cfg, Path(folder)) if folder else ApiModel(cfg)


def _workflow(cfg: Config, folder: str | None) -> Answerer:
    store = Store(cfg.store)
    if folder:
        identity = [store.content(Path(folder)), cfg.model.window, cfg.model.precision]
        backend: Backend = LocalClient(Path(folder), identity, store.llm_cache, cfg.model)
    else:
        backend = Client(cfg.endpoint, store.llm_cache)
    return WorkflowAnswerer(cfg.workflow, backend, cfg.endpoint, cfg.prompt, cfg.eval.seed)


class LocalModel:
    usd = 0.0

    def __init__(self, cfg: Config, folder: Path) -> None:
        from finsweep.models.loading import load_encoder
        from finsweep.models.vllm_engine import load_generator

        self._encoder = load_encoder(folder, cfg.model, cfg.prompt)
        self._model = load_generator(folder, cfg.model, cfg.launch.vllm, self._encoder.window)
        self._seed = cfg.eval.seed

    def answer(self, problems: Sequence[Problem], sampling: Sampling) -> Iterator[Answer]:
        from finsweep.models.answering import answer
        from finsweep.models.matmul import fast_cpu_matmul

        with fast_cpu_matmul():
            yield from answer(self._model, self._encoder, problems, sampling, self._seed)


class ApiModel:
    """Prompts go whole, since the endpoint's tokenizer is unknown. One that it refuses stays ungraded."""

    def __init__(self, cfg: Config) -> None:
        self._cfg = cfg
        self._client = Client(cfg.endpoint, Store(cfg.store).llm_cache)

    @property
    def usd(self) -> float:
        return self._client.spend["usd"] or 0.0

    def answer(self, problems: Sequence[Problem], sampling: Sampling) -> Iterator[Answer]:
        draws = list(product(problems, range(sampling.samples)))
        replies = self._client.ask_many(
            Request(
                prompts.messages(problem, self._cfg.prompt),
                max_tokens=sampling.max_new_tokens,
                temperature=sampling.temperature,
                top_p=sampling.top_p if sampling.temperature else None,
                sample=f"{self._cfg.eval.seed}/{sample}" if sampling.temperature else 0,
            )
            for problem, sample in draws
        )
        for (problem, sample), reply in zip(draws, replies, strict=True):
            if reply.error:
                print(f"No answer to {problem.id}" + ("." if problem.private else f": {reply.error}"))
            yield Answer(
                item=problem.id,
                sample=sample,
                response=reply.response,
                cut_off=reply.cut_off,
                context_tokens=reply.prompt_tokens if problem.context else 0,
                prompt_tokens=reply.prompt_tokens,
                response_tokens=reply.response_tokens,
            )
