"""`finsweep report`: statistics, tables, figures and a page from results."""

from pathlib import Path

from finsweep.errors import UserError
from finsweep.report import report


def run(
    inputs: list[Path], out: Path | None, baseline: str | None, family: str | None, names: list[str]
) -> None:
    if odd := [pair for pair in names if "=" not in pair]:
        raise UserError(f"--map takes OURS=THEIRS, as in method=model, not '{odd[0]}'.")
    print(report(inputs, out, baseline=baseline, family=family, columns=dict(n.split("=", 1) for n in names)))
