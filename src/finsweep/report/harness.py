"""Sample logs of lm-evaluation-harness (`--log_samples`), as long-form results."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from finsweep.errors import UserError, unknown
from finsweep.report.formatting import encodable

PATTERN = "samples_*.jsonl"
METRICS = ("exact_match", "acc", "acc_norm", "math_verify", "em")


def latest_logs(folder: Path) -> list[Path]:
    """The harness adds a dated file each time that it runs a task. The last of them counts."""
    return list({(log.parent, _task(log)): log for log in sorted(folder.rglob(PATTERN))}.values())


def is_log(table: pd.DataFrame) -> bool:
    return {"doc_id", "filtered_resps"} <= set(table.columns)


def read_log(log: pd.DataFrame, path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    """The folder names the model, and the file the task. Each filter is a grader; one is used."""
    log = log.reindex(columns=[*dict.fromkeys([*log.columns, "filter", "target", "arguments", "resps"])])
    filters = log["filter"].fillna("none")
    metric, _, chosen = columns.get("correct", "").partition(",")
    metric, chosen = metric or _metric(log, path), chosen or min(filters)
    if metric not in log:
        raise unknown(f"metric of {path.name}", metric, log.select_dtypes(["number", "bool"]).columns)
    if chosen not in set(filters):
        raise unknown(f"filter of {path.name}", chosen, set(filters))
    log = log[filters == chosen]
    requests = [_request(arguments) for arguments in log["arguments"]]
    return pd.DataFrame(
        {
            "method": path.resolve().parent.name.replace("__", "/"),
            "benchmark": _task(path),
            "item": log["doc_id"],
            "correct": log[metric],
            "grader": f"{metric},{chosen}",
            "question": [prompt for prompt, _ in requests],
            "max_new_tokens": [budget for _, budget in requests],
            "gold": log["target"].map(str, na_action="ignore"),
            "response": log["resps"].map(_text),
            "extracted": log["filtered_resps"].map(_text),
        }
    )


def _task(path: Path) -> str:
    return re.sub(r"^samples_|_\d{4}-\d\d-\d\dT[\d.-]+$", "", path.stem)


def _metric(log: pd.DataFrame, path: Path) -> str:
    listed = log["metrics"].iloc[0] if "metrics" in log else []
    for name in (*METRICS, *(listed if len(listed) == 1 else ())):
        if name in log:
            return name
    raise UserError(
        f"{path} has none of the metrics {', '.join(METRICS)}. Name one with --map correct=METRIC."
    )


def _request(arguments: Any) -> tuple[str, Any]:
    """The prompt and the token budget, from the first request for a document."""
    first: Any = next(iter(arguments.values()), {}) if isinstance(arguments, dict) else arguments
    if isinstance(first, list) and first:
        first = first[0]
    parts = list(first.values()) if isinstance(first, dict) else first if isinstance(first, list) else []
    settings = parts[1] if len(parts) > 1 and isinstance(parts[1], dict) else {}
    return _text(parts), settings.get("max_gen_toks", settings.get("max_new_tokens"))


def _text(nested: Any) -> str:
    """The generated text; or, where options were ranked by likelihood, the number of the likeliest."""
    if not isinstance(nested, list):
        return encodable(nested) if isinstance(nested, str) else ""
    options = [option[0] if isinstance(option[0], list) else option for option in nested if _filled(option)]
    if len(options) > 1 and all(str(option[-1]) in ("True", "False") for option in options):
        return f"option {max(range(len(options)), key=lambda i: float(options[i][0]))}"
    return _text(nested[0]) if nested else ""


def _filled(value: Any) -> bool:
    return isinstance(value, list) and bool(value)
