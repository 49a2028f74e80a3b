import pytest
import trl
from support.decoders import ARCHITECTURES, DEVICES, text
from support.stock import PROMPTS, assert_same_training, train

from finsweep.trainers import DPOTrainer

PAIRS = [
    {"prompt": prompt, "chosen": f" {text(2 + n, n)} ", "rejected": f" {text(9 - n, n + n % 2)} "}
    for n, prompt in enumerate(PROMPTS)
]
METRICS = ("loss", "entropy", "logps/chosen", "logits/rejected", "mean_token_accuracy")


def both(folder, **settings):
    settings = {"per_device_train_batch_size": 4} | settings
    return [train(t, trl.DPOConfig, PAIRS, folder, **settings) for t in (DPOTrainer, trl.DPOTrainer)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("lora", [False, True])
def test_loss_and_gradients_equal_trls(tmp_path, architecture, lora, device):
    model = {"architecture": architecture, "lora": lora}
    ours, stock = both(tmp_path, model=model, device=device, gradient_checkpointing=not lora)
    assert_same_training(ours, stock, METRICS)
    assert sum(ours.counts) < 0.55 * sum(stock.counts)


@pytest.mark.parametrize(
    "settings",
    [
        {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 3},
        {"precompute_ref_log_probs": True, "model": {"lora": True}},
        {"loss_type": ["ipo", "sft"], "ld_alpha": 0.5, "use_weighting": True},
        {"max_length": 63},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_settings_equal_trl(tmp_path, settings):
    ours, stock = both(tmp_path, **settings)
    assert_same_training(ours, stock, METRICS)
    assert sum(ours.counts) < 0.65 * sum(stock.counts)


def test_the_switch_turns_sharing_off(tmp_path):
    off = train(DPOTrainer, trl.DPOConfig, PAIRS, tmp_path, extra={"share_prompts": False})
    assert off.counts == train(trl.DPOTrainer, trl.DPOConfig, PAIRS, tmp_path).counts
