import pytest
import torch
import trl
from datasets import Dataset
from safetensors.torch import load_file
from support.decoders import count_tokens
from support.training import LORA, PPO, TINY, Run, problems, tuned, weights
from torch.nn.parallel import DistributedDataParallel

from finsweep.models.sharing import without_adapter_wrapper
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


def by_hand(model, valuer, prompt, completion):
    """One row's log-probabilities and values, from a plain pass."""
    ids, span = torch.cat([prompt, completion])[None], slice(len(prompt) - 1, -1)
    log_probs = model(ids).logits[0, span].log_softmax(-1).gather(1, completion[:, None])[:, 0]
    return log_probs, valuer(ids)[0, span]


def gae(rewards, values, lam):
    estimates, estimate, next_value = [], 0, 0
    for reward, value in zip(rewards.flip(0), values.flip(0), strict=True):
        estimate = reward + 0.9 * next_value - value + 0.9 * lam * estimate
        estimates, next_value = [estimate, *estimates], value
    return estimates


def disturb(module, size):
    for weight in module.parameters():
        weight.data += size * torch.randn_like(weight)


@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize("share_prompts", [True, False])
def test_the_trainers_loss_and_gradient_match_the_textbook(share_prompts, epochs, tmp_path):
    trainer = ppo(
        tmp_path, scripted, share_prompts, num_iterations=epochs, beta=0.2, gamma=0.9, lam=0.8, critic_lam=0.6
    )
    model, valuer = trainer.model.train(), trainer.critic
    trainer.current_gradient_accumulation_steps = 1
    disturb(model, 0.02)
    disturb(valuer.head, 1.0)
    batch = trainer._generate_and_score_completions([row for row in trainer.train_dataset for _ in range(4)])
    graded = [row for row, score in enumerate(SCORES) if score is not None]
    rows = [
        [batch[f"{part}_ids"][row][batch[f"{part}_mask"][row].bool()] for part in ("prompt", "completion")]
        for row in graded
    ]

    old, advantages, errors = [], [], []
    with torch.no_grad():
        for number, row in zip(graded, rows, strict=True):
            log_probs, values = by_hand(model, valuer, *row)
            rewards = -0.2 * (log_probs - by_hand(trainer.ref_model, valuer, *row)[0])
            rewards[-1] += SCORES[number] - 4.5 / 7  # the mean of the first rewards
            advantages += gae(rewards, values, lam=0.8)
            errors += gae(rewards, values, lam=0.6)
            old.append((log_probs, values))
    old_log_probs, old_values = map(torch.cat, zip(*old, strict=True))
    advantages = torch.stack(advantages)
    returns, white = (
        torch.stack(errors) + old_values,
        (advantages - advantages.mean()) / advantages.std(correction=0),
    )
    close(batch["advantages"][graded][batch["completion_mask"][graded].bool()], white)

    disturb(model, 0.02)  # as an earlier epoch would, so that both clips act
    disturb(valuer.head, 0.3)
    log_probs, values = map(torch.cat, zip(*(by_hand(model, valuer, *row) for row in rows), strict=True))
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
    assert trainer.critic.head.weight.abs().max() > 1e-3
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
    before = trainer.critic.head.weight.clone()
    for _ in range(2):
        trainer.train()
        assert not any(critic.owns(name) for name in trainer.model.state_dict())
        assert not torch.equal(trainer.critic.head.weight, before)
        before = trainer.critic.head.weight.clone()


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
    assert trainer.critic.head.weight.grad.any()


@pytest.mark.parametrize("model", [TINY, LORA], ids=["full", "lora"])
def test_the_critic_trains_weights_of_its_own_and_reads_each_prompt_once(model, tmp_path):
    run, rows = Run(tmp_path, model), problems(1)
    settings = PPO(steps=2, batch=1, critic_warmup=0, max_new_tokens=8)
    training = run.training(
        rows, tuned(), algo=settings, reward={"extra": {"n": {"_target_": f"{__name__}:size"}}}
    )
    settings.train(training)
    trainer = training._trainer
    own, policy = (
        dict(x.named_parameters())
        for x in (trainer.critic.backbone, without_adapter_wrapper(trainer.model).base_model)
    )
    assert own.keys() == policy.keys()
    for name, weight in own.items():
        assert (weight is policy[name]) == (model is LORA and "lora_" not in name)
        assert weight is policy[name] or not torch.equal(weight, policy[name])

    read, _ = count_tokens(trainer.critic.backbone), trainer.model.train()
    batch = trainer.rollout_batch([{"prompt": "0"}] * 8)
    assert len(read) == 1 and read[0] <= batch["prompt_ids"].size(1) + batch["completion_mask"].sum()


def size(problem, response):
    return len(response) / 10


def shifted(problem, response):
    return size(problem, response) + 100


def briefly(work, reward=size, **settings):
    extra = {"n": {"_target_": f"{__name__}:{reward.__name__}"}}
    return Run(work).rl(PPO(**{"batch": 2, "max_new_tokens": 16} | settings), problems(), extra=extra)


def test_during_the_warm_up_only_the_critic_moves(tmp_path):
    run = briefly(tmp_path, steps=5, critic_warmup=0.4, weight_decay=10)
    assert [kl > 0 for kl in run.curve("train/kl")] == [False, False, False, True, True]
    assert min(run.curve("train/grad_norm")) > 0
    assert not torch.equal(
        weights(briefly(tmp_path / "one", steps=1, critic_warmup=0.9).model), weights(tuned())
    )


def test_a_constant_in_the_reward_changes_nothing(tmp_path):
    plain, raised = (briefly(tmp_path / reward.__name__, reward, steps=3) for reward in (size, shifted))
    assert raised.curve("train/reward") == pytest.approx([x + 100 for x in plain.curve("train/reward")])
    for metric in ("train/grad_norm", "critic/loss"):
        assert raised.curve(metric) == pytest.approx(plain.curve(metric), rel=1e-2)


def test_vllm_is_sent_the_policy_without_the_critic(tmp_path, monkeypatch):
    trainer, sent = ppo(tmp_path, scripted), []
    trainer.use_vllm = True
    monkeypatch.setattr(
        trl.GRPOTrainer, "_generate_single_turn", lambda self, *_: sent.extend(self.model.state_dict())
    )
    trainer.generate([[1]], None, 1)
    assert set(sent) == load_file(tuned() / "model.safetensors").keys()
    assert any(map(critic.owns, trainer.model.state_dict()))
