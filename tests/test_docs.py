"""The manual's commands and links."""

import re
import shlex
from pathlib import Path
from string import Template

import pytest
from support.examples import write_examples
from support.sweeps import finsweep

from finsweep.cli import _parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands():
    for page in PAGES:
        code = "\n".join(re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S)).replace(
            "\\\n", " "
        )
        code = Template(code).safe_substitute(dict(re.findall(r'^([A-Z]+)="(.*)"$', code, re.M)))
        for program, rest in re.findall(r"^(finsweep|python train\.py) (.*)$", code, re.M):
            words = ["train"] * (program != "finsweep") + shlex.split(rest, comments=True)
            yield pytest.param(words, id=f"{page.stem}: {' '.join(words)[:60]}")


@pytest.mark.parametrize("words", list(commands()))
def test_a_command_passes_a_dry_run(tmp_path, offline, request, monkeypatch, words):
    monkeypatch.setenv("PATH", "")  # No real Slurm is asked anything.
    if words[0] not in ("train", "eval", "build") or "data.sources.own.train=my_corpus" in words:
        assert _parser().parse_args(words).command  # These read what an earlier command wrote.
        return
    if any(word.startswith("corpus.source") for word in words):
        words = [*words, f"data_dir={request.getfixturevalue('real_data')}"]
    for name, start in (("train.csv", 0), ("test.csv", 50)):
        rows = [f"What is {n} + 1?,{n + 1}" for n in range(start, start + 9)]
        (tmp_path / name).write_text("\n".join(["question,answer", *rows]))
    (tmp_path / "my_rewards.py").write_text("def brevity(problem, response):\n    return 1.0\n")
    write_examples(tmp_path)
    text = finsweep(tmp_path, *words, "dry_run=true").text
    assert re.search(r"Dry run: |Corpus: |dry_run: true", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
