"""What we add to TRL's vLLM integration. With vLLM itself, see test_gpu.py."""

import os
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
import torch
import trl
from pydantic import ValidationError
from support.training import GRPO, TINY, base
from transformers import AutoConfig

from finsweep.config.launch import LaunchConfig, VLLMConfig
from finsweep.config.training import ModelConfig
from finsweep.errors import UserError
from finsweep.models.loading import load_model, outline
from finsweep.models.vllm_engine import most_shards, uses_vllm
from finsweep.trainers.drop_in import VLLM_GAP
from finsweep.trainers.vllm_rollouts import VLLMRollouts, arguments, fewest_shards


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if not k.startswith("VLLM")})


@dataclass
class Settings:
    seed: int

    def clone(self):
        return replace(self)


def watched(seed=0, rank=0, shards=1):
    """The callback on a trainer whose engine answers with each request's seed."""
    llm = SimpleNamespace(generate=lambda prompts, sampling_params: [each.seed for each in sampling_params])
    generation = SimpleNamespace(mode="colocate", llm=llm, tensor_parallel_size=shards, generation_kwargs={})
    args = SimpleNamespace(seed=seed, process_index=rank, num_iterations=1)
    trainer = SimpleNamespace(vllm_generation=generation, args=args, add_callback=lambda callback: None)
    return VLLMRollouts(trainer, VLLMConfig(max_gap=0.1)), args, generation


def seeds(step=0, count=4, **trainer):
    callback, args, generation = watched(**trainer)
    callback.on_step_begin(args, SimpleNamespace(global_step=step), None)
    return generation.llm.generate([[1, 2]] * count, sampling_params=Settings(**generation.generation_kwargs))


def test_every_rollout_has_its_own_seed_which_follows_the_run():
    assert seeds() == seeds()
    assert len({*seeds(), *seeds(seed=1), *seeds(step=1), *seeds(rank=1)}) == 16


def test_seeds_do_not_depend_on_how_rollouts_are_shared_out():
    assert seeds(rank=0) + seeds(rank=1) == seeds(count=8)
    assert seeds(rank=0, shards=2, count=8) == seeds(rank=1, shards=2, count=8) == seeds(count=8)


def test_a_large_gap_stops_the_run():
    callback, args, _ = watched()
    for logs in ({VLLM_GAP: 0.09}, {VLLM_GAP: None}, {"train_runtime": 1.0}):
        callback.on_log(args, SimpleNamespace(global_step=7), None, logs)
    with pytest.raises(UserError, match=r"step 7.* 0\.110 per token, over launch\.vllm\.max_gap=0\.1"):
        callback.on_log(args, SimpleNamespace(global_step=7), None, {VLLM_GAP: 0.11})


@pytest.mark.parametrize("top_p", [1.0, 0.9])
@pytest.mark.parametrize("mode", ["colocate", "server"])
def test_trl_takes_our_arguments_and_vllm_stays_private(mode, top_p, tmp_path):
    algo = GRPO(top_p=top_p, max_new_tokens=30)
    ours = arguments(VLLMConfig(mode=mode, tensor_parallel=1), algo, tmp_path, 100)
    args = trl.GRPOConfig(tmp_path, use_cpu=True, bf16=False, **algo.trl_arguments() | ours)

    assert args.vllm_importance_sampling_correction  # TRL measures the gap only with this on
    assert args.vllm_server_host == "127.0.0.1" if mode == "server" else args.vllm_max_model_length == 130
    assert (os.environ["VLLM_HOST_IP"], os.environ["VLLM_NO_USAGE_STATS"]) == ("127.0.0.1", "1")


def test_a_server_elsewhere_can_reach_the_trainer(tmp_path):
    arguments(VLLMConfig(mode="server", host="other-node.invalid"), GRPO(), tmp_path, 100)
    assert "VLLM_HOST_IP" not in os.environ


def test_jobs_cannot_share_a_server():
    with pytest.raises(ValidationError, match=r"launch\.jobs=1"):
        LaunchConfig(vllm=VLLMConfig(mode="server"))


def test_without_a_gpu_vllm_is_left_out_or_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert not uses_vllm(VLLMConfig(), ModelConfig())
    with pytest.raises(UserError, match="needs a GPU"):
        uses_vllm(VLLMConfig(mode="colocate"), ModelConfig())


@pytest.mark.parametrize(
    ("heads", "key_heads", "gpus", "shards"), [(28, 4, 8, 4), (40, 8, 8, 8), (40, 8, 6, 2), (9, 3, 3, 1)]
)
def test_a_model_is_split_only_where_its_heads_allow(heads, key_heads, gpus, shards):
    sizes = {"num_attention_heads": heads, "num_key_value_heads": key_heads, "hidden_size": 64 * heads}
    assert most_shards(AutoConfig.for_model("qwen2", **sizes), gpus) == shards


def test_a_colocated_model_is_split_until_the_cache_has_room():
    assert [fewest_shards(2e9 * billions, 24e9, 8) for billions in (0.6, 7.6, 14.8, 32.8)] == [1, 2, 4, 8]
    with pytest.raises(UserError, match=r"66 GB .* 24 GB"):
        fewest_shards(65.6e9, 24e9, 1)


def test_an_outline_has_the_size_of_the_model():
    assert outline(base()).num_parameters() == load_model(base(), TINY).num_parameters()
