"""How names and numbers are written, the same in every output."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

METHODS = {
    name: name.upper()
    for name in ("sft", "grpo", "ppo", "dpo", "dapo", "gspo", "rloo", "cispo", "sapo", "gdpo", "rft", "ipo")
} | {
    "base": "Base",
    "dr_grpo": "Dr. GRPO",
    "reinforce_pp": "REINFORCE++",
    "ppo_huatuo": "HuatuoGPT-o1's PPO",
    "iterative_dpo": "Iterative DPO",
}
BENCHMARKS = {
    "accuracy": "Accuracy",
    "average": "Average",
    "ccc": "CCC",
    "bizbench": "BizBench",
    "cflue": "CFLUE",
    "compliance": "Compliance",
    "convfinqa": "ConvFinQA",
    "docfinqa": "DocFinQA",
    "docmath_complong": "DM-Complong",
    "docmath_compshort": "DM-Compshort",
    "docmath_simplong": "DM-Simplong",
    "docmath_simpshort": "DM-Simpshort",
    "econ_logic_qa": "EconLogicQA",
    "finqa": "FinQA",
    "gpqa_diamond": "GPQA-Diamond",
    "ledger": "Ledger",
    "math500": "MATH-500",
    "tatqa": "TAT-QA",
    "xbrl_math": "XBRL-Math",
}
NOTHING = "–"


def method_labels(methods: Iterable[str], starts: Mapping[str, str] | None = None) -> dict[str, str]:
    """`grpo reward.alpha2=0.5` reads `GRPO, α2 = 0.5`. An untrained model goes by its own name.

    `starts` names the model that a method is, or is trained from, where there is no SFT. Names that would
    then collide stay as they are.
    """
    labels = {method: _label(method, (starts or {}).get(method)) for method in methods}
    taken = list(labels.values())
    return {method: label if taken.count(label) == 1 else method for method, label in labels.items()}


def _label(method: str, start: str | None) -> str:
    head, *settings = re.split(r" (?=[\w.+/]+=)", method)
    if head == "base" and settings and (model := re.fullmatch(r"model\.name=(?:.*/)?(.+)", settings[0])):
        head, settings = model[1], settings[1:]
        start = None
    words = [METHODS.get(head, head)]
    if start:
        words = [start if head == "base" else f"{start} + {words[0]}"]
    elif "sft=default" in settings and head != "sft":
        words = [f"SFT + {words[0]}"]
    for setting in (setting for setting in settings if setting not in ("sft=default", "sft=none")):
        key, _, value = setting.partition("=")
        key = re.sub(r"^(algo|reward)\.(?!name$|_target_$)|\.(name|_target_)$", "", key)
        words.append(f"{re.sub(r'^alpha(?=[0-9])', 'α', key).replace('_', ' ').replace('.', ' ')} = {value}")
    return ", ".join(words)


def in_sentence(label: str) -> str:
    """A method's label without the comma that would split a list of them."""
    head, _, settings = label.partition(", ")
    return f"{head} ({settings})" if "=" in settings else label


def benchmark_label(name: str) -> str:
    return BENCHMARKS.get(name, name)


def points(fraction: float, *, signed: bool = False) -> str:
    """A fraction in percentage points."""
    if pd.isna(fraction):
        return NOTHING
    value = round(100 * fraction, 9)  # Or noise in the last bit would decide how a half is rounded.
    return f"{value:{'+' if signed and abs(fraction) > 1e-12 else 'z'}.1f}".replace("-", "−")


def span(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"[{points(low)}, {points(high)}]"


def percent(fraction: float) -> str:
    if pd.isna(fraction):
        return NOTHING
    return f"{fraction:.0%}" if fraction in (0, 1) else "<0.1%" if fraction < 0.001 else f"{fraction:.1%}"


def p_value(p: float) -> str:
    return NOTHING if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def listing(words: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, without repeats."""
    names = list(dict.fromkeys(words))
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def encodable(value: object) -> str:
    """As text. JSON can hold half of a surrogate pair, where a response was cut; UTF-8 cannot."""
    return str(value).encode(errors="replace").decode()


def printable(text: str) -> str:
    """Without the control characters that would drive a terminal or break XML."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
