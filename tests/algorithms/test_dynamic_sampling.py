import pytest
import torch
from support.training import Run, algo, problems, tuned, weights

from finsweep.errors import Stopped
from finsweep.records import Verdict
from finsweep.trainers.dynamic_sampling import DynamicSamplingTrainer
from finsweep.trainers.rows import shuffled

ROWS = problems(12)
DRAWN = [problem.id for problem in shuffled(ROWS, 0)]
DAPO = algo("dapo", steps=6, batch=2, samples=4, max_new_tokens=300, lr=1e-3, weight_decay=0.1)


class MixedOn:
    """On the problems drawn at `places`, every other response is right. On the rest, all are or none is."""

    def __init__(self, *places):
        self.mixed = {DRAWN[place] for place in places}

    def accuracy(self, problems, responses):
        return [
            Verdict((row if p.id in self.mixed else DRAWN.index(p.id)) % 2 == 0, None, "")
            for row, p in enumerate(problems)
        ]


def train(work, *places, **session):
    return Run(work, grader=MixedOn(*places), **session).rl(DAPO, ROWS, alpha2=0)


def test_mixed_groups_wait_for_a_full_batch_and_the_last_step_takes_what_there_is(tmp_path, monkeypatch):
    batches, usual = {}, DynamicSamplingTrainer.rollout_batch

    def spy(trainer, inputs):
        batch = usual(trainer, inputs)
        trained = [
            r.problem for r, left_out in zip(trainer.scored, batch["ungraded"], strict=True) if not left_out
        ]
        batches[trainer.state.global_step // 2 + 1] = trained[::4]
        assert [r.length for r in trainer.scored] == batch["completion_mask"].sum(dim=1).tolist()
        return batch

    monkeypatch.setattr(DynamicSamplingTrainer, "rollout_batch", spy)
    run = train(tmp_path, 0, 4, 5, 9)
    assert batches == {3: [0, 4], 6: [9]}
    assert run.curve("train/groups_kept") == [0.5, 0, 1, 0, 0.5, 0]
    assert [step for step, metrics in run.logged.items() if "train/loss" in metrics] == [3, 6]
    assert run.stats["work"]["rollouts"] == 48
    assert any(note.startswith("4 of 6 steps made no update") for note in run.stats["notes"])


def test_with_no_mixed_group_nothing_moves(tmp_path):
    assert torch.equal(weights(train(tmp_path).model), weights(tuned()))


def test_waiting_groups_outlive_a_stop(tmp_path):
    whole = train(tmp_path / "whole", 0, 4, 5, 9)
    first = Run(tmp_path, grader=MixedOn(0, 4, 5, 9), should_stop=lambda: 2 in first.logged)
    with pytest.raises(Stopped):
        first.rl(DAPO, ROWS, alpha2=0)
    second = train(tmp_path, 0, 4, 5, 9)
    assert torch.equal(weights(second.model), weights(whole.model))
    assert first.logged | second.logged == whole.logged and second.stats == whole.stats
