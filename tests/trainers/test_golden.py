"""A stored stage is reused for as long as its version stands, so a change in behaviour must raise it."""

import hashlib

import pytest
from support.training import DPO, GRPO, LORA, PPO, Run, base, weights

from finsweep.models import tiny
from finsweep.records import Problem
from finsweep.stages.pairs import Pairs
from finsweep.stages.sft import SFT

SHORT = {"steps": 3, "batch": 2, "samples": 4, "max_new_tokens": 8}
ROWS = [
    Problem(
        str(n), "What is cash?", f"Cash | {n}", str(n), "numeric", trace=f"Cash is {n}.", failed_response="7"
    )
    for n in range(10, 30)
]
# By stage: its version, and the gradient norm of each step. When one changes, change both.
GOLDEN = {
    "sft": (1, [2.2333, 2.2581, 2.3136]),
    "grpo": (1, [0.88523, 0.88385, 0.92299]),
    "ppo": (2, [1.0206, 1.058, 1.9502]),
    "dpo": (1, [1.4429, 1.5505, 1.4077]),
}


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def size(problem, response):
    return len(response)


@pytest.mark.parametrize("name", GOLDEN)
def test_training(name, tmp_path):
    """Starts from untrained weights, so that little rounding builds up on any processor."""
    run, algo = Run(tmp_path, LORA), {"grpo": GRPO, "ppo": PPO, "dpo": DPO}.get(name)
    if algo:
        run.rl(algo(**SHORT), ROWS, base(), extra={"size": {"_target_": f"{__name__}:size"}})
    else:
        run.sft(ROWS, steps=3)
    assert ((algo() if algo else SFT).version, run.curve("train/grad_norm")) == (
        GOLDEN[name][0],
        pytest.approx(GOLDEN[name][1], rel=1e-3),
    )


def test_pairs(tmp_path):
    pairs = [
        Run(tmp_path / kind, LORA).pairs(DPO(pairs=kind, **SHORT), ROWS, base())[0]
        for kind in ("data", "sampled")
    ]
    assert (Pairs.version, digest(pairs)) == (1, "d372cefeb33e")


def test_tiny_model():
    vocabulary = digest(sorted(tiny.build_tokenizer().get_vocab().items()))
    assert (tiny.VERSION, vocabulary, weights(base()).sum().item()) == (
        1,
        "ced8daf2fbe7",
        pytest.approx(304.207, abs=0.01),
    )
