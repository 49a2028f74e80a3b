"""`model=tiny`: random weights and a small tokenizer, built on the spot and always the same."""

from pathlib import Path
from typing import Any, get_args

from finsweep import prompts
from finsweep.config.data import LedgerConfig, QuestionType
from finsweep.config.training import ModelConfig
from finsweep.data.sources import ledger

VERSION = 1
WINDOW = 16384

_START, _END, _PAD = "<|im_start|>", "<|im_end|>", "<|pad|>"
_CHAT_TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def build(folder: Path, cfg: ModelConfig) -> None:
    """Write the model and its tokenizer as a Hugging Face folder."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM
    from transformers.utils import logging

    tokenizer, width = build_tokenizer(), cfg.tiny.width
    config = AutoConfig.for_model(
        cfg.tiny.architecture,
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=cfg.tiny.layers,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=width // 4,
        max_position_embeddings=WINDOW,
        initializer_range=width**-0.5,  # the usual 0.02 suits wide models, and slows a narrow one
        tie_word_embeddings=False,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def build_tokenizer() -> Any:
    """Byte-level BPE, so it reads any text. The words of `ledger` and our instructions are single tokens."""
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    bpe = Tokenizer(models.BPE())
    pieces = pre_tokenizers.Split(Regex(r"20\d\d|\d{1,2}|\p{L}+ ?|[^\d\p{L}]+"), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.Sequence([pieces, to_bytes]), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=[_PAD, _START, _END], initial_alphabet=alphabet, show_progress=False
    )
    bpe.train_from_iterator(_corpus(), trainer)
    bpe.add_tokens([text for text in prompts.templates() if text.strip() and "{%" not in text])
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        eos_token=_END,
        pad_token=_PAD,
        unk_token=_PAD,  # never produced, but Qwen2's tokenizer class would add one
        chat_template=_CHAT_TEMPLATE,
        model_max_length=WINDOW,
    )


def _corpus() -> list[str]:
    texts = ["system\nuser\nassistant\n", " ".join(map(str, [*range(100), *range(2010, 2030)]))]
    for language in ("en", "zh"):
        cfg = LedgerConfig(language=language, questions=get_args(QuestionType), train=300)
        texts += [f"{p.context}\n{p.question}\n{p.trace}" for p in ledger.generate(cfg, "train")]
    return texts
