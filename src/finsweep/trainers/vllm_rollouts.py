"""Rollouts through TRL's vLLM integration: its arguments, its seeds, and a check of its weights."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import TrainerCallback

from finsweep.config.algorithm import RLConfig
from finsweep.config.launch import VLLMConfig
from finsweep.errors import UserError
from finsweep.models.loading import outline
from finsweep.models.vllm_engine import keep_private, most_shards
from finsweep.trainers.drop_in import VLLM_GAP

_GREEDY = {"top_k": 1, "top_p": 1.0, "seed": 0}  # An engine that reports its nucleus refuses temperature 0.


def arguments(cfg: VLLMConfig, algo: RLConfig, parent: Path, longest_prompt: int) -> dict[str, Any]:
    """The training arguments that make TRL generate with vLLM."""
    keep_private(cfg)
    shared = {
        "use_vllm": True,
        "generation_kwargs": {"ignore_eos": True},  # TRL passes our stop ids; the model's own must not count.
        # TRL's default weighs a response by its whole ratio, which rounding drives to 0 when it is long.
        "vllm_importance_sampling_mode": "token_truncate",
        "top_k": 512 if algo.top_p < 1 else 0,  # vLLM reports only a nucleus of bounded size.
    }
    if cfg.mode == "server":
        return shared | {"vllm_mode": "server", "vllm_server_host": cfg.host, "vllm_server_port": cfg.port}
    return shared | {
        "vllm_mode": "colocate",
        "vllm_gpu_memory_utilization": cfg.memory,
        "vllm_tensor_parallel_size": cfg.tensor_parallel or _shards(cfg, parent),
        "vllm_max_model_length": longest_prompt + algo.max_new_tokens,
    }


def _shards(cfg: VLLMConfig, parent: Path) -> int:
    model, gpus = outline(parent), min(PartialState().num_processes, torch.cuda.device_count())
    room = cfg.memory * torch.cuda.get_device_properties().total_memory
    return fewest_shards(2 * model.num_parameters(), room, most_shards(model.config, gpus))


def fewest_shards(size: float, room: float, most: int) -> int:
    """How many GPUs must share weights of `size` bytes to leave half of each one's `room` for the cache."""
    if size / most > room:
        raise UserError(
            f"vLLM needs {size / most / 1e9:.0f} GB of each GPU for the weights, and launch.vllm.memory "
            f"gives it {room / 1e9:.0f} GB. Raise that, use more GPUs, or set launch.vllm.mode=off."
        )
    return next((count for count in range(1, most) if most % count == 0 and size / count <= room / 2), most)


class VLLMRollouts(TrainerCallback):
    """Watches over the vLLM of one of TRL's trainers."""

    def __init__(self, trainer: Any, cfg: VLLMConfig) -> None:
        self._trainer, self._generation, self._max_gap = trainer, trainer.vllm_generation, cfg.max_gap
        if self._generation.mode == "colocate":
            engine = trainer.args.process_index // self._generation.tensor_parallel_size
            self._generation.llm.generate = partial(_seed_each, self._generation.llm.generate, engine)
        trainer.add_callback(self)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        seed = random.Random(f"{args.seed}/{state.global_step}/vllm").getrandbits(62)
        self._generation.generation_kwargs["seed"] = seed

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if (gap := logs.get(VLLM_GAP)) is not None and gap > self._max_gap:
            step = state.global_step // args.num_iterations
            raise UserError(
                f"At step {step}, vLLM's log-probabilities differ from the trainer's by "
                f"{gap:.3f} per token, over launch.vllm.max_gap={self._max_gap:g}: it is not sampling from "
                "the policy. If it is a server, check that no other job uses it. "
                "launch.vllm.mode=off trains without vLLM."
            )

    def greedy(self, prompts: Sequence[Sequence[int]], *_: Any) -> list[list[int]]:
        """The policy's likeliest completions, without gathering it on any GPU. Every rank must call this."""
        usual = self._generation.generation_kwargs
        self._generation.generation_kwargs = usual | _GREEDY
        try:
            completions = self._trainer.generate([list(prompt) for prompt in prompts], None, 1)[0]
        finally:
            self._generation.generation_kwargs = usual
        return [list(completion) for completion in completions]


def _seed_each(
    generate: Callable[..., Any], engine: int, prompts: list[Any], sampling_params: Any, **more: Any
) -> Any:
    """Give each rollout a seed of its own, by its place among those of all engines.

    TRL sends a group as separate requests with one setting, so one seed would make them all the same. With
    none, the ranks that share an engine would each draw from their own generator, and disagree.
    """
    each = [sampling_params.clone() for _ in prompts]
    for place, params in enumerate(each, start=engine * len(prompts)):
        params.seed += place
    return generate(prompts, sampling_params=each, **more)
