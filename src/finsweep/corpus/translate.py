"""The same problems in the other language, with their numbers and golds unchanged."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from finsweep.corpus import teacher_prompts
from finsweep.corpus.recipe import Calls, Recipe
from finsweep.corpus.rows import Dropped, Row
from finsweep.corpus.steps import Steps
from finsweep.grading import language_of
from finsweep.grading.quantity import NUMBER, Quantity, scan
from finsweep.grading.text import narrow
from finsweep.records import Language, Problem

PIECE = 2000
"""Characters translated in one call. A document's pieces are paid for once, however many questions it has."""

# FinQA prints some punctuation as its code point, which looks like a number.
_DEBRIS = {r"(?<=[a-z]) 2019(?=s\b)": "'", r"\b201[cd]": '"', r"(?<= )a0": "", "mil- lion": "million"}
_BREAK = re.compile(r"(?<=\n)|(?<=[.?!] )|(?<=[。？！])")
_MONTH = re.compile(r"(?<![\d.])(?:1[0-2]|0?[1-9]) ?月")
_MINUS = re.compile(r"(?:(?<![A-Za-z\d%)年])-|负|negative |minus )[$¥€£]?$")


class Translate(Recipe):
    def usable(self, problems: list[Problem]) -> tuple[list[Problem], str]:
        kept = [
            p for p in problems if p.language != self.cfg.to and not (p.kind == "span" and _has_words(p.gold))
        ]
        return kept, "already in that language, or its gold is words"

    def teach(self, row: Row, steps: Steps) -> None:
        source = row.original
        language: Language = "zh" if source.language == "en" else "en"
        instruction = teacher_prompts.TRANSLATE.format(language=teacher_prompts.LANGUAGES[language])
        # A gold may be bare, in its document's scale, so only choices allow 500万 to become 5 million.
        rescale = source.kind in ("choice", "order", "yes_no")

        def translated(text: str, *, prose: bool = True) -> str:
            done = ""
            for piece in pieces(text):
                if _has_words(piece):
                    fault = partial(_fault, piece, language if prose else None, rescale)
                    ending = piece[len(piece.rstrip()) :] or " " * (language == "en")
                    piece = steps.rewrite(row, "translate", instruction, piece.strip(), fault) + ending
                done += piece
            return done.strip()

        options = tuple(translated(option, prose=False) for option in source.options)
        if len(set(options)) < len(set(source.options)):
            raise Dropped("translate: two options became the same")
        row.problem = replace(
            row.problem,
            question=translated(source.question),
            context=translated(source.context),
            options=options,
            trace=translated(source.trace or "") or None,
            guidance=None,
            language=language,
        )
        row.verified = True

    def calls(self, row: Row) -> Iterator[Calls]:
        source = row.original
        for text in (source.question, source.context, *source.options, source.trace or ""):
            yield from (Calls("teacher", 1, self.cfg.tries, p) for p in pieces(text) if _has_words(p))


def pieces(text: str) -> list[str]:
    """`text` cut between lines or sentences, with FinQA's debris mended."""
    for debris, character in _DEBRIS.items():
        text = re.sub(debris, character, text)
    found = [""]
    for part in _BREAK.split(text):
        if found[-1] and part.strip() and len(found[-1]) + len(part) > PIECE:
            found.append("")
        found[-1] += part
    return found


def _has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _fault(source: str, language: Language | None, rescale: bool, text: str) -> str:
    """An option may be a name or an abbreviation that stays as it is, so it has no language to check."""
    (old, old_names), (new, new_names) = _numbers(source, rescale), _numbers(text, rescale)
    if old - new - new_names or new - old - old_names:
        return "the numbers changed"
    return "not translated" if language and language_of(text) not in (language, None) else ""


def _numbers(text: str, rescale: bool) -> tuple[Counter[tuple[bool, str]], Counter[tuple[bool, str]]]:
    """The amounts with their signs and scales, and the digits in names such as G7 or 40th.

    Months are left out, since Chinese writes them as numbers and English does not.
    """
    text = _MONTH.sub(" ", narrow(text))

    def key(quantity: Quantity, minus: bool = False) -> tuple[bool, str]:
        size = abs(quantity.number)
        return minus, f"{size * quantity.factor:.12g}" if rescale else f"{size:.12g} {quantity.factor}"

    amounts, rest, end = Counter[tuple[bool, str]](), "", 0
    for quantity in scan(text, fractions=False):
        digits = NUMBER.search(text, quantity.start)
        assert digits
        amounts[key(quantity, bool(_MINUS.search(text, max(0, digits.start() - 12), digits.start())))] += 1
        rest, end = f"{rest}{text[end : quantity.start]} ", quantity.end
    return amounts, Counter(key(Quantity(float(n), 0)) for n in re.findall(r"\d+", rest + text[end:]))
