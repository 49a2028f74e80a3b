from itertools import count

import pytest
import torch
import transformers
from support.training import DPO, GRPO, LORA, PPO, TINY, Run, algo, problems, rules, tuned, weights

from finsweep.errors import Stopped

SHORT = {"steps": 6, "batch": 4, "samples": 4, "max_new_tokens": 32, "lr": 1e-3, "schedule": "linear"}
ALGOS = {
    "sft": None,
    "grpo": GRPO(**SHORT),
    "ppo": PPO(epochs=3, **SHORT),
    "dpo": DPO(**SHORT),
    "dpo in rounds": DPO(rounds=3, **SHORT),
    "rloo": algo("rloo", **SHORT),
}


def train(run, name):
    rows = problems(10)  # so that a pass over the data ends inside a batch
    return run.rl(ALGOS[name], rows) if ALGOS[name] else run.sft(rows, tuned(), steps=6, batch=4)


def checkpoints(work):
    return [path.name for path in (work / "checkpoints").glob("step-*")]


@pytest.mark.parametrize("model", [TINY, LORA], ids=["full", "lora"])
@pytest.mark.parametrize("name", ALGOS)
def test_three_steps_and_three_more_equal_six(name, model, tmp_path):
    whole = train(Run(tmp_path / "whole", model), name)
    first = Run(tmp_path, model, should_stop=lambda: 3 in first.logged)
    with pytest.raises(Stopped, match="after step 3 of 6"):
        train(first, name)
    assert checkpoints(tmp_path) == ["step-9" if name == "ppo" else "step-3"]
    second = train(Run(tmp_path, model), name)

    assert list(second.logged) == [4, 5, 6]
    assert first.logged | second.logged == whole.logged  # KL and DPO's loss too, so the reference is the same
    assert torch.equal(weights(second.model), weights(whole.model))
    assert second.stats == whole.stats


@pytest.mark.parametrize("name", ALGOS)
def test_killed_while_saving_it_resumes_from_the_last_whole_checkpoint(name, tmp_path, monkeypatch):
    monkeypatch.setitem(ALGOS, "ppo", PPO(epochs=1, **SHORT))
    whole = train(Run(tmp_path / "whole"), name)
    eager = TINY.model_copy(update={"checkpoint_seconds": 0})
    save = transformers.Trainer._save_rng_state

    def die_at_step_four(trainer, folder):
        if trainer.state.global_step == 4:
            raise KeyboardInterrupt
        save(trainer, folder)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(transformers.Trainer, "_save_rng_state", die_at_step_four)
        train(Run(tmp_path, eager), name)
    resumed = train(Run(tmp_path, eager), name)

    assert list(resumed.logged) == [4, 5, 6]
    assert torch.equal(weights(resumed.model), weights(whole.model))
    assert checkpoints(tmp_path) == ["step-5"]


class RunsOutOfCredit:
    def __init__(self, calls):
        self.left = count(calls, -1)
        self.logic = rules().logic

    def accuracy(self, problems, responses):
        if not next(self.left):
            raise Stopped("out of credit")
        return rules().accuracy(problems, responses)


@pytest.mark.parametrize("calls", [4, 5], ids=["while scoring dev", "while scoring rollouts"])
def test_a_judge_out_of_credit_loses_nothing(calls, tmp_path):
    settings = {"algo": GRPO(dev_every=3, **SHORT), "rows": problems(), "dev": problems(4, "test")}
    whole = Run(tmp_path / "whole").rl(**settings)
    first = Run(tmp_path, grader=RunsOutOfCredit(calls))
    with pytest.raises(Stopped, match="out of credit"):
        first.rl(**settings)
    assert checkpoints(tmp_path) == ["step-3"]
    second = Run(tmp_path).rl(**settings)
    assert first.logged | second.logged == whole.logged
    assert torch.equal(weights(second.model), weights(whole.model))


def test_resuming_with_a_smaller_micro_batch_keeps_the_data_order(tmp_path):
    whole = train(Run(tmp_path / "whole"), "sft")
    first = Run(tmp_path, should_stop=lambda: 3 in first.logged)
    with pytest.raises(Stopped):
        train(first, "sft")
    second = train(Run(tmp_path, TINY.model_copy(update={"micro_batch": 1})), "sft")
    assert second.curve("train/loss") == pytest.approx(whole.curve("train/loss")[3:], rel=1e-4)
