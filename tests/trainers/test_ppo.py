import pytest
import torch
import trl
from datasets import Dataset
from safetensors.torch import load_file
from support.training import tuned
from torch.nn.parallel import DistributedDataParallel

from finsweep.trainers import PPOTrainer, credit, critic
from finsweep.trainers.ppo import PPOConfig

MASK = torch.tensor([[1, 1, 1], [1, 1, 0]])


def close(actual, expected):
    torch.testing.assert_close(actual, torch.as_tensor(expected), atol=1e-5, rtol=1e-4)


def test_worked_example_of_rewards_and_advantages():
    log_ratio = torch.tensor([[0.5, -1.0, 0.0], [1.0, 2.0, 9.0]])
    rewards = credit.token_rewards(torch.tensor([1.0, 0.0]), log_ratio, MASK, beta=0.1)
    close(rewards, [[-0.05, 0.1, 1.0], [-0.1, -0.2, 0.0]])

    values = torch.tensor([[0.5, 0.4, 0.8], [0.3, 0.2, 9.0]])
    # Errors r + 0.9 v' - v: (-0.19, 0.42, 0.2) and (-0.22, -0.4). Each advantage adds 0.45 of the next.
    close(credit.gae(rewards, values, MASK, gamma=0.9, lam=0.5), [[0.0395, 0.51, 0.2], [-0.4, -0.4, 0.0]])


def test_worked_example_of_the_value_loss():
    values = torch.tensor([0.6, 0.9, 0.0], requires_grad=True)
    losses = credit.value_losses(values, torch.full((3,), 0.5), torch.ones(3), clip=0.2)
    close(losses, [0.5 * 0.4**2, 0.5 * 0.3**2, 0.5])
    losses.sum().backward()
    close(values.grad, [-0.4, 0.0, -1.0])  # no pull once a value has moved far enough the right way


def ppo(tmp_path, reward, share_prompts=True, **settings):
    defaults = {
        "num_generations": 4,
        "per_device_train_batch_size": 8,
        "max_completion_length": 6,
        "max_steps": 2,
    }
    plain = {"use_cpu": True, "bf16": False, "report_to": "none", "disable_tqdm": True}
    prompts = [[{"role": "user", "content": text}] for text in ("What is cash in 2020?", "What is debt?")]
    return PPOTrainer(
        str(tuned()),
        reward_funcs=reward,
        args=PPOConfig(str(tmp_path), **defaults | plain | settings),
        train_dataset=Dataset.from_dict({"prompt": prompts}),
        share_prompts=share_prompts,
    )


SCORES = [1.0, 0.0, None, 0.5, 0.0, 2.0, 1.0, 0.0]


def scripted(completions, **_):
    return SCORES


def by_hand(model, head, prompt, completion):
    """One row's log-probabilities and values, from a plain pass."""
    output = model(torch.cat([prompt, completion])[None], output_hidden_states=True)
    span = slice(len(prompt) - 1, -1)
    log_probs = output.logits[0, span].log_softmax(-1).gather(1, completion[:, None])[:, 0]
    return log_probs, head(output.hidden_states[-1][0, span])


def disturb(module, size):
    for weight in module.parameters():
        weight.data += size * torch.randn_like(weight)


@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize("share_prompts", [True, False])
def test_the_trainers_loss_and_gradient_match_the_textbook(share_prompts, epochs, tmp_path):
    trainer = ppo(tmp_path, scripted, share_prompts, num_iterations=epochs, beta=0.2, gamma=0.9, lam=0.8)
    model, head = trainer.model.train(), trainer.critic
    trainer.current_gradient_accumulation_steps = 1
    disturb(model, 0.02)
    disturb(head, 1.0)
    batch = trainer._generate_and_score_completions([row for row in trainer.train_dataset for _ in range(4)])
    graded = [row for row, score in enumerate(SCORES) if score is not None]
    rows = [
        [batch[f"{part}_ids"][row][batch[f"{part}_mask"][row].bool()] for part in ("prompt", "completion")]
        for row in graded
    ]

    old, advantages = [], []
    with torch.no_grad():
        for number, row in zip(graded, rows, strict=True):
            log_probs, values = by_hand(model, head, *row)
            rewards = -0.2 * (log_probs - by_hand(trainer.ref_model, head, *row)[0])
            rewards[-1] += SCORES[number]
            estimates, estimate, next_value = [], 0, 0
            for reward, value in zip(rewards.flip(0), values.flip(0), strict=True):
                estimate = reward + 0.9 * next_value - value + 0.9 * 0.8 * estimate
                estimates, next_value = [estimate, *estimates], value
            advantages += estimates
            old.append((log_probs, values))
    old_log_probs, old_values = map(torch.cat, zip(*old, strict=True))
    advantages = torch.stack(advantages)
    returns, white = advantages + old_values, (advantages - advantages.mean()) / advantages.std(correction=0)
    close(batch["advantages"][graded][batch["completion_mask"][graded].bool()], white)

    disturb(model, 0.02)  # as an earlier epoch would, so that both clips act
    disturb(head, 0.3)
    log_probs, values = map(torch.cat, zip(*(by_hand(model, head, *row) for row in rows), strict=True))
    ratio, held = (log_probs - old_log_probs).exp(), values.clamp(old_values - 0.2, old_values + 0.2)
    assert (ratio != ratio.clamp(0.8, 1.2)).any() and (held != values).any()
    policy_loss = -torch.minimum(ratio * white, ratio.clamp(0.8, 1.2) * white).mean()
    value_loss = 0.5 * torch.maximum((values - returns) ** 2, (held - returns) ** 2).mean()
    expected, actual = (
        policy_loss + trainer.args.value_weight * value_loss,
        trainer.compute_loss(model, batch),
    )
    close(actual, expected)
    for ours, theirs in zip(
        *(torch.autograd.grad(x, list(model.parameters())) for x in (actual, expected)), strict=True
    ):
        close(ours, theirs)


def test_a_trl_script_trains_the_critic_and_saves_a_plain_model(tmp_path):
    def length(completions, **_):
        return [len(completion[0]["content"]) for completion in completions]

    trainer = ppo(tmp_path, [length, scripted], reward_weights=[0.1, 1.0])
    trainer.train()
    trainer.save_model(str(tmp_path / "saved"))
    assert trainer.critic.weight.abs().max() > 1e-3
    saved, parent = (load_file(folder / "model.safetensors") for folder in (tmp_path / "saved", tuned()))
    assert saved.keys() == parent.keys()


def test_grpo_settings_are_refused(tmp_path):
    with pytest.raises(TypeError, match="PPOConfig"):
        PPOTrainer(str(tuned()), scripted, trl.GRPOConfig(str(tmp_path), use_cpu=True))


def test_a_scheduler_that_cannot_know_the_critic_is_refused_before_training(tmp_path):
    optimizer = torch.optim.SGD([torch.zeros(1)])
    both = optimizer, torch.optim.lr_scheduler.ConstantLR(optimizer)
    args = PPOConfig(str(tmp_path), use_cpu=True, bf16=False)
    rows = Dataset.from_dict({"prompt": ["What is debt?"]})
    with pytest.raises(ValueError, match="lr_scheduler_type"):
        PPOTrainer(str(tuned()), scripted, args, rows, optimizers=both)


def test_the_trained_model_is_left_without_the_critic_and_can_train_on(tmp_path):
    trainer = ppo(tmp_path, scripted, save_strategy="no")
    before = trainer.critic.weight.clone()
    for _ in range(2):
        trainer.train()
        assert not any(critic.HEAD in name for name in trainer.model.state_dict())
        assert not torch.equal(trainer.critic.weight, before)
        before = trainer.critic.weight.clone()


def test_no_kl_is_logged_without_a_reference(tmp_path):
    trainer = ppo(tmp_path, scripted, beta=0.0, logging_steps=1, save_strategy="no")
    trainer.train()
    first = trainer.state.log_history[0]
    assert "critic/loss" in first and "kl" not in first


def test_empty_passes_do_not_change_the_curves(tmp_path):
    """Among several ranks, a micro-batch with no rows is run and not skipped."""
    logs = []
    for may_skip in (True, False):
        split = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 4}
        trainer = ppo(tmp_path, scripted, logging_steps=2, learning_rate=0.01, save_strategy="no", **split)
        disturb(trainer.model, 0.02)
        if not may_skip:
            trainer._may_skip_pass = lambda: False
        trainer.train()
        names = ("kl", "critic/loss", "entropy", "clip_ratio/region_mean")
        logs.append({name: trainer.state.log_history[0][name] for name in names})
    assert all(logs[0].values()) and logs[1] == pytest.approx(logs[0], rel=1e-4)


def test_data_parallelism_does_not_take_the_critic_for_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    trainer = ppo(tmp_path, scripted, gradient_checkpointing=False)
    trainer.current_gradient_accumulation_steps = 1
    trainer.model.train()
    batch = trainer._generate_and_score_completions([row for row in trainer.train_dataset for _ in range(4)])
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        wrapped = DistributedDataParallel(trainer.model, **trainer.accelerator.ddp_handler.to_kwargs())
        trainer.compute_loss(wrapped, batch).backward()
    finally:
        torch.distributed.destroy_process_group()
    assert trainer.critic.weight.grad.any()
