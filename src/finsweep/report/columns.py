"""Give anyone's long-form results our column names and types."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from finsweep.errors import UserError, unknown
from finsweep.report.formatting import encodable, printable

REQUIRED = ("method", "item", "correct")
NAMES = ("method", "seed", "benchmark", "item", "cluster", "sample", "grader", "max_new_tokens")
TEXTS = ("question", "response", "gold", "extracted", "reason")
FLAGS = ("correct", "cut_off", "well_formed", "shortened", "contaminated", "private")
COUNTS = ("context_tokens", "prompt_tokens", "response_tokens", "calls")
LANGUAGES = ("language", "answer_language")
NUMBERED = ("seed", "sample", "max_new_tokens")
COLUMNS = (*NAMES, *TEXTS, *FLAGS, *COUNTS, *LANGUAGES)

# `truncated` is not among these: as often as a cut-off answer, it means text trimmed for storage.
ALIASES = {
    "method": ("model", "model_name", "system", "algorithm", "algo"),
    "item": ("id", "item_id", "question_id", "problem_id", "example_id", "doc_id", "qid"),
    "correct": ("label", "is_correct", "score", "acc", "exact_match", "passed"),
    "benchmark": ("dataset", "task", "source"),
    "response": ("output", "completion", "generation"),
    "gold": ("target", "reference", "ground_truth"),
}
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct", "right", "pass"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong", "fail"), 0.0),
}
BLANKS = {"", "-", "null", "none", "nan", "na", "n/a", "#n/a", "ungraded"}


def match(found: Iterable[Any], given: Mapping[str, str], origin: str) -> dict[str, Any]:
    """Map our names to the columns `found`: as `given`, else by our own name, else by its only alias."""
    theirs = {plain(column): column for column in found}
    mapping = {}
    for ours, name in given.items():
        if ours not in COLUMNS:
            raise unknown("results column", ours, COLUMNS)
        if plain(name) not in theirs:
            raise unknown(f"column of {origin}", name, map(str, theirs.values()))
        mapping[ours] = theirs[plain(name)]
    free = {name: column for name, column in theirs.items() if column not in mapping.values()}
    for ours in (name for name in COLUMNS if name not in mapping):
        fits = [free[ours]] if ours in free else [free[a] for a in ALIASES.get(ours, ()) if a in free]
        if len(fits) == 1:
            mapping[ours] = fits[0]
        elif ours in REQUIRED or (fits and ours in NAMES):
            seen = f"It could be {' or '.join(map(str, fits))}" if fits else f"It has: {', '.join(theirs)}"
            raise UserError(f"{origin} has no column '{ours}'. {seen}. Choose with --map {ours}=COLUMN.")
    return mapping


def standardise(table: pd.DataFrame, mapping: Mapping[str, Any], origin: str) -> pd.DataFrame:
    """Every column of COLUMNS: flags and counts as floats (NaN if unknown), the rest as text ("")."""
    if table.empty:
        raise UserError(f"{origin} has no rows.")
    if twice := set(table.columns[table.columns.duplicated()]) & set(mapping.values()):
        raise UserError(f"{origin} has more than one column '{min(twice)}'.")
    table = table.reset_index(drop=True)
    out = pd.DataFrame(index=table.index)
    for name in COLUMNS:
        numeric = name in FLAGS or name in COUNTS
        if name not in mapping:
            out[name] = float("nan") if numeric else ""
        elif name in TEXTS:
            out[name] = _texts(table[mapping[name]])
        else:
            read = _flag if name in FLAGS else _count if numeric else _setting if name in NUMBERED else _name
            out[name] = _convert(table[mapping[name]], read, origin).astype(float if numeric else "str")
    for name in ("method", "item", "benchmark"):
        if name in mapping and (blank := out[name] == "").any():
            raise UserError(f"{origin}, data row {blank.idxmax() + 1}: '{mapping[name]}' is empty.")
    out["benchmark"] = out["benchmark"].replace("", "accuracy")
    out["cluster"] = out["cluster"].mask(out["cluster"].str.lower().isin(BLANKS), "")
    out["private"] = (out["private"] == 1) | out["benchmark"].str.contains("gpqa", case=False)
    return out


def _texts(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        column = column.map(encodable, na_action="ignore")
    return column.astype("str").fillna("")


def _convert(column: pd.Series, read: Callable[[Any], Any], origin: str) -> pd.Series:
    """Read each distinct value once."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise UserError(f"{origin}: '{column.name}' holds lists or objects. Give one answer a row.") from None
    converted = []
    for code, value in enumerate(values.tolist()):
        try:
            converted.append(read(value))
        except ValueError as problem:
            row = (codes == code).argmax() + 1
            raise UserError(
                f"{origin}, data row {row}: '{column.name}' is {str(value)[:40]!r}, {problem}."
            ) from None
    return pd.Series([*converted, read("")]).take(codes).reset_index(drop=True)


def plain(column: Any) -> str:
    return re.sub(r"[\s-]+", "_", str(column).strip().lower())


def _name(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return " ".join(printable(encodable(int(value) if whole else value)).split())


def _setting(value: Any) -> str:
    """A seed or the like, which pandas saves as `1.0` once its column has a blank."""
    text = _name(value)
    return "" if text.lower() in BLANKS else re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def _count(value: Any) -> float:
    try:
        return float(_setting(value) or "nan")
    except ValueError:
        raise ValueError("not a number") from None


def _flag(value: Any) -> float:
    text = _setting(value).lower()
    if text in ("", "0", "1"):
        return float(text or "nan")
    if text not in TRUTHS:
        raise ValueError("not true or false, 1 or 0, or empty")
    return TRUTHS[text]
