"""DeepSpeed and vLLM on real GPUs, with SmolLM2-135M: `make test-gpu`. Two GPUs run all of it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from support import rank_setups
from support.ranks import PROBE, Case, answers, launch_profile, launcher, succeeded
from support.training import GRPO, PPO, problems

from finsweep.config.sampling import Sampling
from finsweep.config.training import ModelConfig
from finsweep.errors import UserError
from finsweep.models.loading import load_weights

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]

SHORT = {"steps": 4, "batch": 4, "samples": 4, "max_new_tokens": 64, "dev_every": 2, "lr": 1e-4}


@pytest.fixture(scope="module")
def parent():
    return Path(snapshot_download(ModelConfig().name, allow_patterns=["*.json", "*.safetensors", "*.txt"]))


@pytest.fixture(scope="module")
def launch():
    with launcher(gpu=True) as run:
        yield run


def case(work, parent, algo, name="local", vllm="colocate", lora_rank=0):
    launch = launch_profile(name, min(torch.cuda.device_count(), 2), f"launch.vllm.mode={vllm}")
    model, dev = ModelConfig(lora_rank=lora_rank, micro_batch=4), problems(4, "test")
    return Case(work, parent, algo, problems(16), launch, model, dev, prepare=rank_setups.sharing)


@pytest.mark.parametrize(
    ("kind", "name", "vllm", "lora_rank"),
    [
        (GRPO, "local", "colocate", 8),
        (GRPO, "zero3", "colocate", 0),
        (GRPO, "zero3_offload", "off", 0),
        (PPO, "zero2", "colocate", 0),
        (PPO, "zero3", "colocate", 8),
    ],
)
def test_it_trains_and_exports_the_trained_policy(kind, name, vllm, lora_rank, parent, launch, tmp_path):
    outcome = succeeded(launch(case(tmp_path, parent, kind(**SHORT), name, vllm, lora_rank)))
    assert len(outcome.curve("dev/accuracy")) == 3
    assert max(outcome.curve("train/no_signal")) < 1  # a group's rollouts differ
    if vllm != "off":
        assert len(outcome.curve("train/vllm_gap")) == 4
        assert 0 < max(outcome.curve("train/vllm_gap")) < 0.1

    trained = torch.tensor(outcome.logits).log_softmax(-1)
    with torch.no_grad():
        models = (load_weights(folder, torch.float32) for folder in (tmp_path / "model", parent))
        error, moved = (model(PROBE).logits.log_softmax(-1) - trained for model in models)
    assert error.norm() < moved.norm()


def test_stale_weights_in_vllm_stop_the_run(parent, launch, tmp_path):
    made = case(tmp_path, parent, GRPO(**SHORT | {"lr": 1e-3}))
    for outcome in launch(replace(made, prepare=rank_setups.never_syncing_vllm)):
        assert isinstance(outcome.error, UserError)
        assert "launch.vllm.max_gap" in str(outcome.error)


def test_rollouts_follow_the_seed(parent, launch, tmp_path):
    """With one problem and untouched weights, only vLLM's seed can tell two runs apart."""

    def first_step(name, seed):
        made = case(tmp_path / name, parent, GRPO(**SHORT | {"steps": 1, "dev_every": 0}))
        metrics = succeeded(launch(replace(made, rows=problems(16)[:1], seed=seed))).logged[1]
        return [metrics[f"train/{name}"] for name in ("response_tokens", "reward", "entropy")]

    first = first_step("first", 0)
    assert first_step("again", 0) == pytest.approx(first, rel=1e-4)
    assert first_step("other", 1) != pytest.approx(first, rel=1e-4)


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(answers, *arguments).result()


def test_vllm_answers_as_the_model_does(parent):
    greedy, sampled = Sampling(max_new_tokens=8), Sampling(max_new_tokens=32, temperature=1, samples=4)
    (expected,) = in_new_process(parent, "off", [(greedy, 0)])
    found, *drawn = in_new_process(parent, "colocate", [(greedy, 0), (sampled, 0), (sampled, 1)])

    assert len(found & expected) >= 0.75 * len(expected)  # bf16 may settle a close call differently
    assert len({answer.response for answer in drawn[0]}) > 0.75 * len(drawn[0])
    assert len(drawn[0] & drawn[1]) < 0.25 * len(drawn[0])
