import pytest
from support.training import PROMPT, TINY, problems

from finsweep.config.training import TinyConfig
from finsweep.models import tiny
from finsweep.models.loading import load_encoder, load_model


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_reads_any_text_and_is_compact_on_ledger(architecture, tmp_path):
    cfg = TINY.model_copy(update={"tiny": TinyConfig(architecture=architecture)})
    tiny.build(tmp_path, cfg)
    encoder = load_encoder(tmp_path, cfg, PROMPT)
    text = "Ünïcödé 🙂 未见过的字\t$1,234.56 . 问题：<think>\n"
    assert encoder.decode(encoder.response(text)) == text
    for problem in problems(3) + problems(3, language="zh"):
        # transformers gives every Qwen2 model Qwen's way of splitting words.
        assert len(encoder.prompt(problem).ids) < (120 if architecture == "qwen2" else 45)
    assert load_model(tmp_path, cfg).config.vocab_size == len(encoder.tokenizer)
