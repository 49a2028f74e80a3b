import re

import pytest
from support.openai_server import OpenAIServer
from support.teacher import BROKEN, at, build, problems, translator

from finsweep.corpus.translate import PIECE, _fault, pieces
from finsweep.data import fingerprints, load_problems


@pytest.mark.parametrize(
    ("source", "text", "rescale", "fine"),
    [
        ("Sales were $1,250.5 million in 2019.", "2019年销售额为1,250.5百万美元。", False, True),
        ("As of December 31, 2018 it fell 4%.", "截至2018年12月31日，它下降了4％。", False, True),
        ("The loss was -32 ( 32 ).", "亏损额为-32（32）。", False, True),
        ("The 40th year of the G7", "七国集团的第40年", False, True),
        ("Growth over 2018-2019", "2018至2019年间的增长", False, True),
        ("贷款金额为500万元", "The loan is 5 million yuan", True, True),
        ("贷款金额为500万元", "The loan is 5 million yuan", False, False),
        ("贷款金额为500万元", "The loan is 500 million yuan", True, False),
        ("Sales were 5 million.", "销售额为5亿。", False, False),
        ("The change was -32.", "变动额为32。", False, False),
        ("It rose 4%.", "它上升了4。", False, False),
        ("Sales were 15 and 15.", "销售额为15。", False, False),
        ("期限为3个月", "The term is some months", True, False),
        ("What were sales in 2019?", "2019年的销售额是多少？答案是42。", False, False),
        ("What were sales in 2019?", "What were sales in 2019?", False, False),
    ],
)
def test_numbers_must_survive(source, text, rescale, fine):
    assert (not _fault(source, "zh" if source.isascii() else "en", rescale, text)) == fine


def test_pieces_lose_nothing_but_broken_quotes():
    text = "Sales were 1.5 in 2019. Costs rose.\na | 2\n" * 200
    assert "".join(pieces(text)) == text and max(map(len, pieces(text))) <= PIECE
    assert pieces("the company 2019s 201c plan 201d in 2019") == ['the company\'s " plan " in 2019']


@pytest.mark.parametrize("name", ["ledger", "finqa", "convfinqa_final", "cflue_split"])
def test_translation_funnel(tmp_path, request, name):
    folder = tmp_path if name == "ledger" else request.getfixturevalue("real_data")
    known = {problem.id: problem for problem in problems(name, folder)}
    words = [f"corpus.source={name}", f"data_dir={folder}", "limit=12"]
    ids = [row["id"] for row in build(tmp_path, "corpus=dianjin", "corpus.keep=answers", *words).rows("sft")]
    questions = [pieces(known[name].question)[0].strip() for name in ids]
    garbled, broken = [question for question in questions if questions.count(question) == 1][:2]

    def script(body):
        text = body["messages"][1]["content"]
        return BROKEN if text == broken else translator(body) + " 77" * (text == garbled)

    with OpenAIServer(script) as server:
        built = build(tmp_path, "corpus=translate", *words, *at(server), expect=1)
    assert built.summary["dropped"] == {"translate: the numbers changed": 1, "a call failed": 1}
    assert built.summary["splits"] == {"sft": 10, "original": 10, "dropped": 2}
    pairs = zip(
        *(load_problems(built.folder / f"{split}.parquet") for split in ("sft", "original")), strict=True
    )
    for translated, original in pairs:
        assert original == known[translated.id]
        assert translated.language != original.language and translated.question != original.question
        assert (translated.gold, translated.cluster) == (original.gold, original.cluster)
        assert len(translated.options) == len(original.options)
        assert re.findall(r"\d+\.\d+", translated.context) == re.findall(r"\d+\.\d+", original.context)
        assert fingerprints(translated) & fingerprints(original)
    sent = [body["messages"][1]["content"] for body in server.requests]
    assert {text for text in sent if sent.count(text) > 1} == {garbled, broken}
