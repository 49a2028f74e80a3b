"""Answering through vLLM, on all of a job's GPUs."""

import math
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from finsweep.config.launch import VLLMConfig
from finsweep.config.training import ModelConfig
from finsweep.errors import UserError
from finsweep.models.generation import Sampler
from finsweep.models.loading import load_model, outline, uses_bf16


def uses_vllm(cfg: VLLMConfig, model: ModelConfig) -> bool:
    """`auto` leaves out the tiny model, which takes less time to run than vLLM does to start."""
    if cfg.mode == "auto":
        return model.name != "tiny" and torch.cuda.is_available() and find_spec("vllm") is not None
    if cfg.mode != "off" and not torch.cuda.is_available():
        raise UserError(f"launch.vllm.mode={cfg.mode} needs a GPU, and this job has none.")
    return cfg.mode != "off"


def keep_private(cfg: VLLMConfig) -> None:
    """vLLM would otherwise report its use to its makers, and listen on the machine's outward address."""
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    if cfg.mode != "server" or cfg.host in ("127.0.0.1", "localhost", "::1"):
        os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")


def most_shards(config: Any, gpus: int) -> int:
    """The most of `gpus` that the model's heads, and a vocabulary padded to 64, can be split over."""
    text = config.get_text_config()
    heads = text.num_attention_heads
    return math.gcd(gpus, heads, getattr(text, "num_key_value_heads", None) or heads, 64)


def load_generator(folder: Path, model: ModelConfig, cfg: VLLMConfig, window: int) -> Any:
    """What `generate` takes: a vLLM engine where one is used, else the model itself."""
    return VLLMEngine(folder, model, cfg, window) if uses_vllm(cfg, model) else load_model(folder, model)


class VLLMEngine:
    def __init__(self, folder: Path, model: ModelConfig, cfg: VLLMConfig, window: int) -> None:
        keep_private(cfg)
        # Scheduling in this process is repeatable. vLLM's workers must not look for torchrun's store.
        os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", VLLM_WORKER_MULTIPROC_METHOD="spawn")
        os.environ.pop("TORCHELASTIC_USE_AGENT_STORE", None)
        from vllm import LLM

        self._llm = LLM(
            str(folder),
            dtype="bfloat16" if uses_bf16(model) else "float32",
            tensor_parallel_size=most_shards(outline(folder).config, torch.cuda.device_count()),
            max_model_len=window,
            enable_prefix_caching=True,
            generation_config="vllm",
        )

    def __call__(
        self, prompts: Sequence[Sequence[int]], seeds: Sequence[int], sampler: Sampler
    ) -> list[list[int]]:
        from vllm import SamplingParams

        settings = {
            "max_tokens": sampler.max_new_tokens,
            "temperature": sampler.temperature,
            "top_p": sampler.top_p,
            "stop_token_ids": list(sampler.stop_ids),
            "ignore_eos": True,  # or the model's generation config would add stop ids of its own
            "detokenize": False,
        }
        outputs = self._llm.generate(
            [{"prompt_token_ids": list(prompt)} for prompt in prompts],
            [SamplingParams(seed=seed % 2**63, **settings) for seed in seeds],
            use_tqdm=False,
        )
        return [list(output.outputs[0].token_ids) for output in outputs]
