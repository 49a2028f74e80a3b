"""Reads yes or no, a choice of options, and an ordering."""

import re
from itertools import takewhile

from finsweep.grading.layout import hedged
from finsweep.grading.reading import OR, Reader, Reading, is_alternative
from finsweep.grading.text import HAN, sentences

# Yes or no

_YES = (
    r"yes|yep|yeah|(?:holds )?true|correct|accurate|valid|right"
    r"|^(?:absolutely|certainly(?!$)|definitely|indeed)|affirmative|^y$"
    "|是的|是|肯定的|对的|对|正确的?|没错|^确实|成立|会|能|有|可以|符合|构成|属于|违规|存在|满足|超过|达到"
    "|需要|应该|应当"
)
_NO = (
    r"no|nope|false|untrue|incorrect|inaccurate|invalid"
    r"|not (?:true|correct|accurate|valid|right|at all|really|quite)"
    r"|(?:absolutely|certainly|definitely) not|^n$"
    rf"|否定的|否|错误|错的?|并?不(?:{_YES})?|(?:并?没有|并?未(?=\w))(?:{_YES})?|不(?:构成|存在|属于)违规"
    r"|并非如此"
)
_STANDALONE = r"(?=\s*(?:[^\w\s]|$|\n|(?:or|and|because|since|as|it|the|they)\b|或|还是))"
_POLAR = re.compile(
    rf"(?:(?P<no>{_NO})|{_YES}|(?P<digit>[01](?:\.0)?(?![.,]?\d)(?=[\s.。]*$))){_STANDALONE}", re.I
)
_CLAUSE_START = re.compile(
    r"(?:^|[,;:/(\"']|--|\b(?:(?<!opposite )is|so|thus|therefore|hence"
    r"|or|and|maybe|perhaps|be|says?|statement|claim|that's)\b|[为或]|是(?!否)|或者|因此|所以|说法|表述)"
    r"[\s\"']*",
    re.I,
)
_FINDING = re.compile(r"(?:存在|构成|发现|有)[^,;]{0,4}违规")
_OPEN = re.compile("是否|有无|可能|若|如果|无法|不能|难以")
_QUOTES = " \t\r\n:\"'([【「"


def polarity(text: str) -> bool | None:
    """What a text that is just a word like `Yes`, `false` or `否` says."""
    text = text.strip(_QUOTES + ".。!")
    return _says_yes(match) if (match := _POLAR.fullmatch(text)) else None


def _says_yes(match: re.Match[str]) -> bool:
    return not match["no"] and not (match["digit"] or "").startswith("0")


def _verdicts(sentence: str) -> set[bool]:
    starts = {0, *(clause.end() for clause in _CLAUSE_START.finditer(sentence))}
    found = sorted((m for start in starts if (m := _POLAR.match(sentence, start))), key=re.Match.start)
    return {_says_yes(match) for match in found if not match["digit"] or not match.start()}


def _verdict(verdicts: set[bool], certain: bool = True) -> Reading[bool] | None:
    if len(verdicts) > 1:
        raise hedged()
    return next((Reading(value, "yes" if value else "no", certain) for value in verdicts), None)


def _yes_no_opening(text: str, lead: str = "") -> Reading[bool] | None:
    parts = sentences(text.lstrip(_QUOTES))
    if not parts or not _POLAR.match(parts[0]):
        return None
    if re.match(rf"(?:{_YES}|{_NO})(?:或者?|还是)", parts[0]):
        raise hedged()
    others = [part for part in parts[1:3] if is_alternative(part) or polarity(part) is not None]
    return _verdict(set().union(*map(_verdicts, [parts[0], *others])))


def _yes_no_prose(text: str) -> Reading[bool] | None:
    """A verdict opens the text or closes it. Where both do and they differ, the response changed its mind."""
    first = _yes_no_opening(text)
    parts = sentences(text)
    for back, part in enumerate(reversed(parts[-3:])):
        if (not first or re.search(r"(?i)\b(?:yes|no)\b|[是否]", part)) and (
            last := _verdict(_verdicts(part))
        ):
            if is_alternative(part) and len(parts) > back + 1:
                _verdict(_verdicts(part) | _verdicts(parts[-back - 2]))
            return last._replace(certain=first.value == last.value if first else not back)
    return first or _finding(parts[-1] if parts else "")


def _finding(sentence: str) -> Reading[bool] | None:
    """A compliance verdict in Chinese is often a statement, with no yes or no: 客服不存在违规行为."""
    clauses = [clause for clause in re.split("[,;]", sentence) if not _OPEN.search(clause)]
    leads = [clause[: found.end()] for clause in clauses if (found := _FINDING.search(clause))]
    return _verdict({not re.search("[未没]|不(?!当|文明)", lead) for lead in leads}, certain=False)


YES_NO = Reader(_yes_no_opening, _yes_no_prose)

# Options

# "A" and "I" before an ordinary word are English, not options.
_ENGLISH = (
    r"(?![AI] (?!(?:is|are|and|or|then|because|since|as|was|only|first|comes|followed|before"
    r"|given that|which|due to|here|for|with)\b)[a-z]|I')"
)
_LABEL = (
    rf"(?<![A-Za-z\d&/-](?=[A-J][A-Za-z]))(?<![A-Za-z\d]){_ENGLISH}[A-J]{{1,10}}(?![A-Za-z\d&]"
    r"|股|公司|企业|银行)"
)
_NOUN = r"(?:(?i:options?|choices?|events?|steps?|both|either) ?|选项)?"
_ITEM = rf"{_NOUN}[(\[【\"']?{_LABEL}[)\]】\"']?(?:选?项)?"
_LINK = (
    r"(?:[ ,;、/&+>→⇒-]|\b(?:and|then|finally|lastly|(?:comes |is )?(?:first|second|third|next)|followed by"
    rf"|before|maybe|possibly)\b|[和与及]|以及|然后|最后|再|{OR}){{0,10}}"
)
_RUN = re.compile(rf"{_ITEM}(?:{_LINK}{_ITEM}){{0,40}}")
_LETTERS = re.compile(_LABEL)
_EITHER = re.compile(rf"{OR}|maybe|possibly")
_ALSO = re.compile(
    r"\b([A-J])\)? ?(?:is also (?:possible|plausible)|(?:could|might|may) also|也有?可能)", re.A
)
_PREDICATE = re.compile(f"(?![均都两三四])[{HAN}]")
_WORDED = re.compile(r"\(?([A-J])\) [Bb]oth [A-J] and [A-J]\b")
_REASON = re.compile(r"\b(?:because|since|while|whereas|as)\b|因为|解析")
_LOWER_CASE = re.compile(
    r"(?:option )?\(?[a-j]\)?(?:(?:[ ,、>→-]|and|or){1,6}\(?[a-j]\)?){0,9}(?=[.。]|\s*$)|\(?[a-j]\)"
)
_BRACKETED = re.compile(r"(?<!\w)\([a-j]\)|(?<=[Oo]ption )[a-j](?=[.,]| is\b|$)")
_ENUMERATED = re.compile(r"(?:^|[\s;,、])\(?([A-J])[.):、]", re.M)
_LINE_LABEL = re.compile(rf"\W*(?:(?:Step )?\d{{1,2}}[.):、]\W*)?{_NOUN}\(?([A-J])(?:[.):、]| -|\s*$)")
_REJECTION = re.compile(
    r"(?i:\b(?:not|incorrect|wrong|false|neither|nor|rul(?:ed?|ing) out"
    r"|eliminat\w+|rather than|instead of|except)\b)|n't"
    "|错|不|有误|排除|而非|并非"
)
_AFFIRMED_AFTER = re.compile(
    r" ?(?:\([^()]{0,60}\) )?(?:(?:is|are) (?:both |all |the )?(?:correct|right|true|best|answer)"
    "|:? ?的?(?:说法|表述)?[均都是]{0,2}(?:正确|对|符合题意|当选))"
)
_REJECTED_AFTER = re.compile(
    r" ?(?:(?:is|are) (?:all |both |\w+ but )?(?:not|incorrect|wrong|false)"
    r"|:?的?(?:说法)?[均都]?(?:错误|有误|不))"
)
_AFFIRMED_BEFORE = re.compile(
    r"(?:(?i:choose|select|pick|go with|(?:false|true|correct|incorrect|wrong) (?:statement |one )?is)"
    r"|(?<![不能])(?<!不应)选择?|的是|的有|答案)[ :]*$"
)
_CONCESSION = re.compile(
    r"^(?:While|Although|Though|虽然|尽管)[^,]*,|[^,]{0,60} but (?:wrong|incorrect|false)\b"
)
_CLAUSE = re.compile(
    r"[;]|,(?! ?(?:and |or )?\(?[A-J]\)?(?:[, ]*$|,| and"
    r"| or))"
    r"|\b(?:but|only|so|while|because)\b|但|故|(?=而非|rather)"
)


def letters(text: str) -> str | None:
    """The option letters of a text that holds nothing else."""
    run = _RUN.fullmatch(text.strip(" .。[]").upper().replace(" AND ", ", "))
    return "".join(_LETTERS.findall(run[0])) if run else None


def _letters(run: str) -> str:
    found = "".join(_LETTERS.findall(run))
    if len(set(found)) > 1 and _EITHER.search(run):
        raise hedged()
    return found


def _leading_run(text: str) -> tuple[str, str]:
    """The letters that a text opens with, and the rest of it."""
    text = text.lstrip(" \t\r\n:*-")
    if lower := _LOWER_CASE.match(text):
        text = re.sub(r"\b[a-j]\b", lambda letter: letter[0].upper(), lower[0]) + text[lower.end() :]
    run = _RUN.match(text)
    return (_letters(run[0]), text[run.end() :]) if run else ("", text)


def _listed_lines(lines: list[str]) -> str:
    """The labels of consecutive lines that each state an option."""
    found = ""
    for line in filter(str.strip, lines):
        if not (label := _LINE_LABEL.match(line)):
            break
        found += label[1]
    return found


def _chosen(found: str, certain: bool = True) -> Reading[str] | None:
    chosen = "".join(sorted(set(found)))
    return Reading(chosen, chosen, certain) if chosen else None


def _choice_opening(text: str, lead: str = "") -> Reading[str] | None:
    found, rest = _leading_run(text)
    if not found:
        return None
    line, *lines = rest.split("\n")
    head, *others = text[: len(text) - len(rest)].split(",")
    remark = len(others) == 1 and _PREDICATE.match(line) and not _AFFIRMED_AFTER.match(line)
    if remark or _REJECTED_AFTER.match(line):  # "the answer is B, A is wrong" chooses B
        return _chosen(_leading_run(head)[0], certain=False) if lead and (len(found) == 1 or others) else None
    if worded := _WORDED.match(text):
        return _chosen(worded[1])
    if (either := _EITHER.search(line)) and set(
        _leading_run(line[either.end() :].removeprefix(" be").lstrip("是"))[0]
    ) - set(found):
        raise hedged()
    if set(_ALSO.findall(line)) - set(found):
        raise hedged()
    labelled = text.lstrip(" \n:(")[1:2] in (".", ")", ":", "、")
    beside = "".join(_ENUMERATED.findall(_REASON.split(line)[0])) if labelled else ""
    return _chosen(found + beside + _further_options(lines, labelled and len(line) > 1))


def _further_options(lines: list[str], worded: bool) -> str:
    """Lines that carry on the list of chosen options, as against sentences about the other options."""
    lines = [line for line in lines if not _REJECTION.search(line)]
    if not worded:
        lines = list(takewhile(lambda line: len(line.strip()) < 4, lines))
    elif lines and not lines[0].strip():
        lines = list(takewhile(lambda line: not re.search("[.。:]", line.strip()[3:]), lines))
    return _listed_lines(lines)


def _choice_prose(text: str) -> Reading[str] | None:
    """The options that the text picks or calls right; else those that it opens or closes with."""
    text = _BRACKETED.sub(lambda label: label[0].upper(), text).replace("nything but", "nything except")
    runs = list(_RUN.finditer(text))
    picked = [run for run in runs if _AFFIRMED_BEFORE.search(text[max(0, run.start() - 10) : run.start()])]
    affirmed = [run for run in runs if _AFFIRMED_AFTER.match(text, run.end())]
    if picked or affirmed:
        return _chosen("".join(_letters(run[0]) for run in picked[-1:] or affirmed), len(runs) == 1)
    parts = sentences(text)
    closing = ""
    for clause in _CLAUSE.split(_CONCESSION.sub("", parts[-1])) if parts else ():
        if not _REJECTION.search(clause):
            closing += "".join(_letters(run[0]) for run in _RUN.finditer(clause) if _is_option(run[0]))
    opening = _choice_opening(text)
    if opening and closing and (is_alternative(parts[-1]) or letters(parts[-1])):
        return _chosen(opening.value + closing)
    concluded = closing and re.search(r"(?i)\b(?:so|therefore|thus|hence)\b|因此|所以|综上|故", parts[-1])
    return opening if opening and not concluded else _chosen(closing, certain=False)


def _is_option(run: str) -> bool:
    """In running text, DCF and CFA are acronyms; a list of options is in alphabetical order."""
    return all(list(word) == sorted(set(word)) for word in _LETTERS.findall(run))


CHOICE = Reader(_choice_opening, _choice_prose)

# Orderings

_NUMBERED = re.compile(r"\d(?:[ ,、>→-]{1,4}\d){2,9}(?![\d.]\d)")


def _ordered(found: str, certain: bool = True) -> Reading[str] | None:
    return Reading(found, ", ".join(found), certain) if len(found) > 1 else None


def _order_opening(text: str, lead: str = "") -> Reading[str] | None:
    if numbered := _NUMBERED.match(text.lstrip(_QUOTES)):
        return _ordered(re.sub(r"\D", "", numbered[0]))
    found, rest = _leading_run(text)
    line = rest.partition("\n")[0]
    if len(found) > 1 and (either := _EITHER.search(line)):
        others = {_letters(run[0]) for run in _RUN.finditer(line, either.end())}
        if any(len(other) > 1 for other in others - {found}):
            raise hedged()
    return _ordered(found) or _ordered(_listed_lines(text.split("\n")))


def _order_prose(text: str) -> Reading[str] | None:
    """The last sequence that is not rejected; else the last list; else the options as they are named."""
    parts = sentences(text)
    for index in reversed(range(len(parts))):
        clauses = re.split(r"(?=\bnot\b|\brather than\b|\bbut\b|而不?[是非]|不是)", parts[index])
        kept = " ".join(clause for clause in clauses if not _REJECTION.match(clause.removeprefix("而")))
        runs = {found for run in _RUN.finditer(kept) if len(found := _letters(run[0])) > 2}
        if runs and index and (is_alternative(parts[index]) or letters(parts[index - 1])):
            runs |= {found for run in _RUN.finditer(parts[index - 1]) if len(found := _letters(run[0])) > 2}
        if len(runs) > 1:
            raise hedged()
        if runs:
            return _ordered(runs.pop(), certain=index == len(parts) - 1)
    digits = _NUMBERED.findall(parts[-1]) if parts and not _REJECTION.search(parts[-1]) else []
    numbered = re.sub(r"\D", "", digits[0]) if len(digits) == 1 else ""
    listed = "".join(label[1] for line in text.split("\n") if (label := _LINE_LABEL.match(line)))
    named = "" if _REJECTION.search(text) else "".join(x for x in _LETTERS.findall(text) if len(x) == 1)
    return _order_opening(text) or _ordered(listed or named or numbered, certain=False)


ORDER = Reader(_order_opening, _order_prose)
