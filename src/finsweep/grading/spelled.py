"""Numbers in words, in English and Chinese, rewritten as digits."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_DIGITS = {
    char: n for chars in ("零一二三四五六七八九", "〇壹贰叁肆伍陆柒捌玖") for n, char in enumerate(chars)
} | {"两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000, "拾": 10, "佰": 100, "仟": 1000, "hundred": 100}
_GROUPS = {"万": 10**4, "亿": 10**8, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_WORD = f"(?:{'|'.join(_WORDS)})\\b"
_ENGLISH = re.compile(
    rf"\b(?<!the )(?<!no )(?<!out of )(?P<whole>{_WORD}(?:(?:[ -](?:hundred|thousand|million"
    r"|billion)(?: and)?){0,2}"
    rf"[ -]{_WORD}){{0,12}}(?: hundred)?)(?: point(?P<decimals>(?: {_WORD}){{1,8}}))?"
    r"(?P<scale> thousand| million)?(?!(?<=one) of\b)",
    re.I,
)
_DIGIT = f"[{''.join(_DIGITS)}]"
# A numeral is told from a word like 一般 or 十分 by what stands on both sides of it.
_CHINESE = re.compile(
    rf"(?:^|(?<=[为是约有了占共达计之负长降少加币:\s]))(?P<whole>(?:{_DIGIT}"
    rf"|[十拾])(?:{_DIGIT}|[十百千拾佰仟万亿]){{0,24}}?)"
    rf"(?:点(?P<decimals>{_DIGIT}{{1,8}}))?(?P<tenths>成)?(?P<scale>[万亿]{{0,2}})"
    r"(?=[元美个倍年天家股次人项,.。\s]|$)"
)
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_FRACTION = re.compile(
    rf"\b(?:(?P<whole>{_WORD}) and )?(?:(?P<count>{_WORD}|an?)[ -](?P<part>{'|'.join(_PARTS)})s?"
    r"|(?<!first )(?<!second )half)(?:(?: of)? an?(?= [mb]illion| percent))?"
    r"(?= of\b| [mb]illion| percent| years| times|[.,]|$)",
    re.I,
)
_CHINESE_FRACTION = re.compile(rf"({_DIGIT})分之({_DIGIT})(?![十百])")
_IDIOMS = {"nil": "0", "一半": "1/2", "true": "1", "false": "0"}
_IDIOM = re.compile(r"\bnil\b|一半|^(?:true|false)$", re.I)


def with_digits(text: str) -> str:
    """`twenty-five million` becomes `25 million`, and `百分之十五` becomes `百分之15`."""
    text = _IDIOM.sub(lambda match: _IDIOMS.get(match[0].lower(), match[0]), text)
    text = _CHINESE_FRACTION.sub(lambda match: f"{_DIGITS[match[2]]}/{_DIGITS[match[1]]}", text)
    return _CHINESE.sub(_chinese, _ENGLISH.sub(_english, _FRACTION.sub(_fraction, text)))


def _fraction(match: re.Match[str]) -> str:
    whole, count, part = ((match[name] or "").lower() for name in ("whole", "count", "part"))
    below = _PARTS.get(part, 2)
    return f"{_WORDS.get(whole, 0) * below + _WORDS.get(count, 1)}/{below}"


def _english(match: re.Match[str]) -> str:
    whole, decimals = (re.findall("[a-z]+", (match[name] or "").lower()) for name in ("whole", "decimals"))
    scale = match["scale"] or ""
    if {"thousand", "million", "billion"} & set(whole) and match["scale"]:
        whole, scale = [*whole, match["scale"].strip().lower()], ""
    return _written([word for word in whole if word != "and"], decimals, _WORDS) + scale


def _chinese(match: re.Match[str]) -> str:
    whole, scale = list(match["whole"]), match["scale"]
    if "亿" in whole:  # the 万 of 三亿二千万 scales only the 二千
        whole, scale = [*whole, *scale], ""
    if len(whole) > 1 and all(char in _DIGITS for char in whole):  # a year is read digit by digit
        return "".join(str(_DIGITS[char]) for char in whole) + scale
    return _written(whole, list(match["decimals"] or ""), _DIGITS) + ("0%" if match["tenths"] else scale)


def _written(whole: list[str], decimals: list[str], digits: dict[str, int]) -> str:
    total = group = pending = 0
    for word in whole:
        if word in _GROUPS:
            total, group, pending = total + (group + pending) * _GROUPS[word], 0, 0
        elif word in _PLACES:
            group, pending = group + (pending or 1) * _PLACES[word], 0
        else:
            pending += digits[word]
    fraction = "".join(str(digits[word]) for word in decimals)
    return f"{total + group + pending}{'.' if fraction else ''}{fraction}"
