"""Symbolic maths, decided by math-verify in a process of its own.

An expression such as 9^{9^{9^9}} never finishes, and only a process can be stopped from any thread.
"""

import atexit
import json
import os
import re
import select
import subprocess
import sys
import threading
from functools import lru_cache

from finsweep.grading.agreement import Finding
from finsweep.grading.layout import WINDOW, NoAnswer, hedged, statements
from finsweep.grading.numeric import NUMERIC
from finsweep.grading.text import narrow

TIME_LIMIT = 5.0
"""Seconds for one comparison."""

_FORMULA = re.compile(r"\$\$?((?:\\.|[^$\\]){1,500})\$|\\[(\[](.{1,500}?)\\[)\]]", re.S)
_COSMETIC = re.compile(r"\\(?:left|right|displaystyle)\b|\\[,;! ]|\\?\$|\s|(?<=\\)[dt](?=frac)")
_TEXT = re.compile(r"\\(?:text|mathrm|textbf|mbox)\{([^{}]*)\}")
_END = re.compile(r"\.(?:\s|$)|[。\n]")
_GLOSS = re.compile(r"(?<=\S),? (?:where|since|because)\b|,其中")
_ROOT = re.compile(r"√(?:\(([^()]*)\)|([\d.]+|[a-z]))")
_OR = re.compile(r"\bor\b|或")
_WORDS = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{2,} [A-Za-z]{2,}|[\u4e00-\u9fff]")
_INTEGER = re.compile(r"-?[1-9]\d*|0")


def expression(final: str) -> str:
    """The last box; else the announced formula; else the last formula or number."""
    found = list(statements(final))
    if boxes := [statement.box for statement in found if statement.box is not None]:
        return narrow(boxes[0])
    text = narrow(found[0].text if found else final[-WINDOW:]).strip(" \n*:")
    line = _END.split(text)[0].strip("* ") if found and not _FORMULA.match(text) else text
    line = _GLOSS.split(line)[0] if len(_END.findall(line)) < 2 else line
    if formulas := list(_FORMULA.finditer(line)):
        if len(formulas) > 1 and _OR.search(line, formulas[-2].end(), formulas[-1].start()):
            raise hedged()
        chosen = formulas[0 if found else -1]
        return (chosen[1] or chosen[2]).strip()
    tail = re.split(r"\b(?:is|are|equals|get)\b:?|[为是]|等于", line)[-1].strip(" *.。")
    if tail and (not _WORDS.search(tail) or "\\" in tail):
        return tail
    return NUMERIC.read(final).text


def check(answer: str, gold: str) -> Finding:
    answer = _ROOT.sub(lambda root: f"\\sqrt{{{root[1] or root[2]}}}", answer)
    one, other = (_TEXT.sub(r"\1", _COSMETIC.sub("", text)) for text in (answer, gold))
    if not one:
        raise NoAnswer("the box is empty")
    if one == other:
        return Finding(True, "the same expression")
    if _OR.search(answer) and not _OR.search(gold) and "," not in gold and "\\pm" not in gold:
        raise hedged()
    if _INTEGER.fullmatch(one) and _INTEGER.fullmatch(other):
        return Finding(False, "a different value")
    equal = _equivalent(answer, gold.strip("$ "))
    if equal is None:
        return Finding(False, f"could not be simplified in {TIME_LIMIT:g} s", certain=False)
    return Finding(equal, "an equivalent expression" if equal else "a different expression", certain=equal)


class _Worker:
    """Started on first use, and again after it had to be stopped."""

    def __init__(self) -> None:
        self.forget()
        atexit.register(self.stop)
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
        self._process = None

    def ask(self, answer: str, gold: str) -> bool | None:
        with self._lock:
            reply = b""
            try:
                process = self._process or self._start()
                assert process.stdin and process.stdout
                process.stdin.write(json.dumps([answer, gold]).encode() + b"\n")
                if select.select([process.stdout], [], [], TIME_LIMIT)[0]:
                    reply = process.stdout.readline()
            finally:
                if not reply:
                    self.stop()
            return json.loads(reply) if reply else None

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        if not (self._process.stdout and self._process.stdout.readline()):
            raise RuntimeError("math-verify did not start; its error is shown above.")
        return self._process


_equivalent = lru_cache(maxsize=4096)(_Worker().ask)


def serve() -> None:
    """The worker: one JSON line in, one out, until its parent closes the pipe."""
    import logging
    import signal

    from math_verify import LatexExtractionConfig, parse, verify

    def equivalent(answer: str, gold: str) -> bool:
        latex = [LatexExtractionConfig(boxed_match_priority=0)]
        parsed = [parse(f"$\\boxed{{{text}}}$", latex, parsing_timeout=None) for text in (gold, answer)]
        return bool(verify(*parsed, timeout_seconds=None))

    logging.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print(json.dumps(equivalent("\\frac{x}{2}", "0.5x")), flush=True)  # loads the parser, off the clock
    for line in sys.stdin:
        signal.alarm(int(2 * TIME_LIMIT))  # ends this process even if its parent was killed
        print(json.dumps(equivalent(*json.loads(line))), flush=True)
        signal.alarm(0)
