"""Small random models of each architecture, and ways to compare what they compute."""

import random

import pytest
import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

ARCHITECTURES = ["llama", "qwen2", "qwen3"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
VOCABULARY, PAD, STOP = 48, 0, 1


def decoder(architecture="llama", *, lora=False, device="cpu", **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": VOCABULARY}
    # Large weights make the output depend on every token of the prompt.
    sizes |= {"initializer_range": 0.2, "pad_token_id": PAD, "eos_token_id": STOP, "bos_token_id": None}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes | settings))
    if lora:
        adapter = LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
        model = get_peft_model(model, adapter)
    return model.to(device)


def tokenizer():
    """Each number is the token with that id."""
    words = Tokenizer(
        models.WordLevel({"<pad>": PAD, "<stop>": STOP} | {str(i): i for i in range(2, VOCABULARY)})
    )
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% for m in messages %}2 {{ m.content }} <stop> {% endfor %}"
    template += "{% if add_generation_prompt %}2 {% endif %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<stop>", chat_template=template
    )


def tokens(count, seed):
    return random.Random(seed).choices(range(2, VOCABULARY), k=count)


def text(count, seed):
    return " ".join(map(str, tokens(count, seed)))


def count_tokens(model):
    """A list that gains the number of tokens of each pass through `model`."""
    counts = []
    model.get_input_embeddings().register_forward_hook(lambda _, args, out: counts.append(args[0].numel()))
    return counts


def gradient(model):
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]).cpu()


def relative_error(ours, theirs):
    assert theirs.norm() > 0
    return ((ours - theirs).norm() / theirs.norm()).item()
