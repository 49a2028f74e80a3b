"""The work that `speed.py` times. Each call runs in a process of its own, as ours or as the peer."""

import os
import random
import resource
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import datasets
import torch
import transformers
import trl
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback

import finsweep
from finsweep.config.sampling import Sampling
from finsweep.config.training import PromptConfig
from finsweep.models.generation import generate
from finsweep.models.matmul import fast_cpu_matmul
from finsweep.prompts import Encoder
from finsweep.trainers import DPOTrainer, GRPOTrainer, PPOConfig, PPOTrainer

GROUP = 8
WARM_UP = 8
"""The prompt and completion tokens of an untimed first step, which loads weights and builds Adam's state."""


@dataclass(frozen=True)
class Result:
    seconds: float
    generation: float
    peak_bytes: int
    tokens: int
    """Completion tokens, which must be the same on both sides."""


class Clock(TrainerCallback):
    """Adds up time by name. As a callback, it times the last optimiser step as `all`."""

    def __init__(self, options: Namespace) -> None:
        self.seconds: Counter[str] = Counter()
        self.options = options

    def now(self) -> float:
        if self.options.device == "cuda":
            torch.cuda.synchronize()
        return time.process_time() if self.options.cpu_time else time.perf_counter()

    @contextmanager
    def time(self, name: str) -> Iterator[None]:
        start = self.now()
        yield
        self.seconds[name] += self.now() - start

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self.seconds = Counter(all=-self.now())

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self.seconds["all"] += self.now()


def run(
    work: Callable[..., int], ours: bool, layers: int | None, sizes: tuple[int, int], options: Namespace
) -> Result:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries must not write into the table.
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", FutureWarning)
    datasets.disable_progress_bars()
    clock = Clock(options)
    with fast_cpu_matmul() if ours or options.same_kernels else nullcontext():  # As in a sweep's jobs.
        tokens = work(ours, lambda: _model(options, layers), *sizes, clock, options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if options.device == "cuda":
        peak = torch.cuda.max_memory_allocated()
    return Result(clock.seconds["all"], clock.seconds["generation"], peak, tokens)


def grpo(ours: bool, *rest: Any) -> int:
    return _rl_step(GRPOTrainer if ours else trl.GRPOTrainer, trl.GRPOConfig, {}, ours, *rest)


def ppo(ours: bool, *rest: Any) -> int:
    return _rl_step(PPOTrainer, PPOConfig, {"share_prompts": ours}, ours, *rest)


def _rl_step(
    base: Any,
    config: Any,
    switch: dict,
    ours: bool,
    load: Callable,
    prompt: int,
    completion: int,
    clock: Clock,
    options: Namespace,
) -> int:
    model, lengths = load(), []

    class Timed(base):
        def _tokenize_prompts(self, prompts: list[str]) -> tuple:
            return [_ids(model, prompt if self.state.global_step else WARM_UP, 0)] * GROUP, None

        def _generate_single_turn(self, *args: Any) -> tuple:
            size = completion if self.state.global_step else WARM_UP
            for settings in (self.generation_kwargs, vars(self.generation_config)):
                settings.update(min_new_tokens=size, max_new_tokens=size)
            with clock.time("generation"):
                return super()._generate_single_turn(*args)

    def unequal(completion_ids: list[list[int]], **kwargs: Any) -> list[float]:
        lengths[:] = map(len, completion_ids)
        return [float(row) for row in range(GROUP)]

    size = GROUP if ours else options.peer_micro_batch
    settings = {"per_device_train_batch_size": size, "gradient_accumulation_steps": GROUP // size}
    settings |= {
        "num_generations": GROUP,
        "max_completion_length": completion,
        "beta": 0.0,
        "num_iterations": 1,
    }
    rows = [{"prompt": "warm-up"}, {"prompt": "timed"}]
    _train(Timed, config, settings, rows, clock, options, model=model, reward_funcs=unequal, **switch)
    return sum(lengths)


def dpo(ours: bool, load: Callable, prompt: int, completion: int, clock: Clock, options: Namespace) -> int:
    model, pairs = load(), 2

    class Tokenised(DPOTrainer if ours else trl.DPOTrainer):
        def _prepare_dataset(self, dataset: Any, *args: Any) -> Any:
            return dataset

    rows = [
        {
            "prompt_ids": _ids(model, p, n),
            "chosen_ids": _ids(model, c, n + 10),
            "rejected_ids": _ids(model, c, n + 20),
        }
        for n, (p, c) in enumerate([(WARM_UP, WARM_UP)] * pairs + [(prompt, completion)] * pairs)
    ]
    settings = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": pairs, "max_length": None}
    settings |= {"train_sampling_strategy": "sequential"}
    _train(Tokenised, trl.DPOConfig, settings, rows, clock, options, model=model, ref_model=load())
    return 2 * pairs * completion


def _train(
    trainer_class: Any,
    config: Any,
    settings: dict,
    rows: list[dict],
    clock: Clock,
    options: Namespace,
    **parts: Any,
) -> None:
    # Checkpointing and padding to a multiple, which TRL turns on by default, would only slow the peer down.
    settings |= {"gradient_checkpointing": False, "pad_to_multiple_of": None, "bf16": options.bf16}
    settings |= {"use_cpu": options.device == "cpu", "max_steps": 2, "save_strategy": "no", "report_to": []}
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_class(
            args=config(folder, disable_tqdm=True, **settings),
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=AutoTokenizer.from_pretrained(options.model),
            callbacks=[clock],
            **parts,
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()


def tatqa(
    ours: bool, load: Callable, questions: int, new_tokens: int, clock: Clock, options: Namespace
) -> int:
    """Greedy answers to the first questions of the dev set, each ending where the model ends it."""
    model = load().to(torch.bfloat16 if options.bf16 else torch.float32)
    encoder = Encoder(AutoTokenizer.from_pretrained(options.model), PromptConfig(), 8192)
    problems = finsweep.read_problems("tatqa", options.data / "tatqa" / "tatqa_dataset_dev.json")[:questions]
    prompts = [[token % model.config.vocab_size for token in encoder.prompt(p).ids] for p in problems]
    stop_ids = list(encoder.stop_ids)

    def answer(prompts: list[list[int]], new_tokens: int) -> list[list[int]]:
        if not ours:
            return list(_batched_generate(model, prompts, new_tokens, stop_ids, options.peer_eval_batch))
        done = generate(model, prompts, Sampling(max_new_tokens=new_tokens), stop_ids=stop_ids, seed=0)
        return [samples[0] for _, samples in done]

    answer([prompts[0][:WARM_UP]], WARM_UP)
    with clock.time("all"), clock.time("generation"):
        return sum(map(len, answer(prompts, new_tokens)))


def _batched_generate(
    model: Any, prompts: list[list[int]], new_tokens: int, stop_ids: list[int], size: int
) -> Iterator[list[int]]:
    prompts = sorted(prompts, key=len)
    for start in range(0, len(prompts), size):
        rows = [torch.tensor(prompt, device=model.device) for prompt in prompts[start : start + size]]
        ids, mask = (
            torch.nn.utils.rnn.pad_sequence(x, batch_first=True, padding_side="left")
            for x in (rows, [torch.ones_like(row) for row in rows])
        )
        output = model.generate(
            ids, attention_mask=mask, do_sample=False, max_new_tokens=new_tokens, eos_token_id=stop_ids
        )
        for tokens in output[:, ids.size(1) :].tolist():
            yield tokens[: next((at + 1 for at, token in enumerate(tokens) if token in stop_ids), None)]


def _model(options: Namespace, layers: int | None) -> Any:
    """With fewer layers, the vocabulary shrinks too, so that the LM head keeps its share of the work."""
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype="auto")
    config = model.config
    if layers and layers < config.num_hidden_layers:
        model.resize_token_embeddings(config.vocab_size * layers // config.num_hidden_layers)
        model.model.layers, config.num_hidden_layers = model.model.layers[:layers], layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    return model.to(options.device, torch.float32)


def _ids(model: Any, count: int, seed: int) -> list[int]:
    return random.Random(seed).choices(range(20, model.config.vocab_size), k=count)
