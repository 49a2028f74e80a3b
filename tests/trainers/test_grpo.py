import pytest
import torch
import trl
from support.decoders import ARCHITECTURES, DEVICES, relative_error
from support.stock import PROMPTS, assert_same_training, scripted, token_sum, train_grpo

from finsweep.trainers import GRPOTrainer, microbatches


def both(folder, **settings):
    return [train_grpo(scripted(trainer), folder, **settings) for trainer in (GRPOTrainer, trl.GRPOTrainer)]


def split(size, accumulation, **settings):
    return {"per_device_train_batch_size": size, "gradient_accumulation_steps": accumulation, **settings}


def flat_on_odd_prompts(prompts, completion_ids, **kwargs):
    return [
        0.3 if PROMPTS.index(p) % 2 else r for p, r in zip(prompts, token_sum(completion_ids), strict=True)
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("lora", [False, True])
def test_loss_and_gradients_equal_trls(tmp_path, architecture, lora, device):
    model = {"architecture": architecture, "lora": lora}
    ours, stock = both(tmp_path, model=model, device=device, beta=0.1, gradient_checkpointing=lora)
    assert_same_training(ours, stock, ("loss", "kl", "entropy", "reward"))
    assert sum(ours.counts) < 0.35 * sum(stock.counts)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "settings",
    [
        split(1, 8, loss_type="grpo"),
        split(2, 4, loss_type="dr_grpo"),
        split(3, 4, loss_type="grpo", beta=0.1),
        split(4, 3, loss_type="dapo", mask_truncated_completions=True, temperature=0.7),
        split(4, 2, loss_type="bnpo"),
        split(2, 4, loss_type="sapo", scale_rewards="batch"),
        split(2, 4, loss_type="luspo", importance_sampling_level="sequence"),
        split(2, 4, loss_type="cispo", num_iterations=2),
        split(2, 2, loss_type="vespo", steps_per_generation=4),
        split(2, 3, steps_per_generation=4, num_iterations=2, max_steps=4),
        split(4, 2, entropy_coef=0.05),
        split(4, 2, top_entropy_quantile=0.5),
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_any_split_and_loss_equals_trl_with_groups_skipped(tmp_path, settings, device):
    assert_same_training(*both(tmp_path, reward=flat_on_odd_prompts, device=device, **settings))


@pytest.mark.parametrize("size", [2, 4, 8])
def test_accumulation_does_not_read_a_prompt_again(tmp_path, size):
    run = train_grpo(
        scripted(GRPOTrainer), tmp_path, prompts=PROMPTS[2::5], max_steps=1, **split(size, 8 // size)
    )
    assert sum(run.counts) <= (74 + 80) + 8 * 11


def test_a_micro_batch_never_outgrows_the_tokens_of_trls():
    dealt = microbatches.deal(range(8), 4, "aaaabbbb", [10] * 4 + [100] * 4, [50] * 8)
    assert dealt == [[], [], [0, 1, 2, 3], [4, 5, 6, 7]]
    assert microbatches.deal(range(4), 2, "aaaa", [10] * 4, [50] * 4) == [[0, 1], [2, 3]]


def test_a_step_without_signal_costs_one_token_and_moves_adam_as_trl_does(tmp_path):
    def first_step_only(completion_ids, trainer_state, **kwargs):
        return [r * (trainer_state.global_step == 0) for r in token_sum(completion_ids)]

    adam = {"optim": "adamw_torch", "adam_epsilon": 1e-3, "weight_decay": 0.1}
    ours, stock = both(tmp_path, reward=first_step_only, **split(4, 2, **adam))
    assert ours.counts[2:] == [1]
    assert [log["frac_groups_skipped"] for log in ours.logs] == [0, 1]
    assert ours.logs[1]["entropy"] is None
    assert relative_error(weights(ours), weights(stock)) < 1e-5


@pytest.mark.parametrize("share", [True, False])
def test_an_ungraded_rollout_has_no_gradient_and_is_not_in_the_baseline(tmp_path, share):
    def run(token):
        class Trainer(GRPOTrainer):
            def _generate_single_turn(self, *args):
                return [[3, 1], [4, 1], [5, 1], [token, token, 1]], None, None

        settings = {"beta": 0.5, "scale_rewards": "none", "extra": {"share_prompts": share}}
        return train_grpo(
            Trainer, tmp_path, reward=lambda **_: [1.0, 1.0, 4.0, None], **split(4, 1), **settings
        )

    first, second = run(8), run(9)
    assert list(first.trainer._logs["advantages"]) == [-1, -1, 2, 0]
    assert first.logs[1]["kl"] > 0
    assert first.logs[1]["frac_ungraded"] == 0.25
    assert_same_training(first, second)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("chat", [False, True])
def test_greedy_rollouts_equal_trls(tmp_path, chat, device):
    prompts = [[{"role": "user", "content": prompt}] for prompt in PROMPTS] if chat else PROMPTS
    settings = {"prompts": prompts, "top_k": 1, "generation_kwargs": {"min_new_tokens": 3}, "device": device}
    ours, stock = (train_grpo(t, tmp_path, max_steps=1, **settings) for t in (GRPOTrainer, trl.GRPOTrainer))
    assert ours.trainer._logs["completion"] == stock.trainer._logs["completion"]
    assert ours.counts[0] < stock.counts[0] / 4


@pytest.mark.parametrize(
    ("settings", "extra"),
    [
        ({"repetition_penalty": 1.3}, {}),
        ({"generation_kwargs": {"suppress_tokens": [3]}}, {}),
        ({}, {"share_prompts": False}),
    ],
)
def test_trl_generates_where_we_cannot_or_sharing_is_off(tmp_path, settings, extra):
    ours = train_grpo(GRPOTrainer, tmp_path, extra=extra, **settings)
    stock = train_grpo(trl.GRPOTrainer, tmp_path, **settings)
    assert_same_training(ours, stock)
    assert (ours.counts == stock.counts) == bool(extra)


def test_another_architecture_takes_the_plain_path_and_says_so(tmp_path):
    with pytest.warns(UserWarning, match="not shared.*mistral"):
        ours, stock = both(tmp_path, model={"architecture": "mistral", "sliding_window": 16})
    assert_same_training(ours, stock)


def test_three_steps_and_three_more_equal_six(tmp_path):
    settings = split(2, 4, max_steps=6, save_strategy="steps", save_steps=3, optim="adamw_torch", top_p=0.9)
    whole = train_grpo(GRPOTrainer, tmp_path, **settings)
    resumed = train_grpo(GRPOTrainer, tmp_path, resume=str(tmp_path / "out/checkpoint-3"), **settings)
    assert len(resumed.gradients) == 3
    assert all(g.any() for g in resumed.gradients)
    assert torch.equal(weights(resumed), weights(whole))


@pytest.mark.parametrize("device", DEVICES)
def test_mixed_precision_trains_and_evaluates(tmp_path, device):
    run = train_grpo(GRPOTrainer, tmp_path, bf16=True, beta=0.1, gradient_checkpointing=True, device=device)
    assert run.logs[0]["kl"] == pytest.approx(0, abs=1e-6)
    assert all(g.isfinite().all() and g.any() for g in run.gradients)
    assert run.trainer.evaluate(run.trainer.train_dataset)["eval_kl"] > 0


def weights(run):
    return torch.cat([p.detach().flatten() for p in run.trainer.model.parameters()])


def test_training_leaves_torchs_kernels_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("finsweep.models.matmul._helps", lambda: True)
    before, during = torch._C._dispatch_dump("aten::mm"), []

    def reward(completion_ids, **_):
        during.append(torch._C._dispatch_dump("aten::mm"))
        return token_sum(completion_ids)

    train_grpo(scripted(GRPOTrainer), tmp_path, reward=reward)
    assert set(during) == {before}
