"""`finsweep grade`: add verdicts to a file of responses."""

from pathlib import Path

from finsweep.grading import grade_file


def run(file: Path, out: Path, protocol: str) -> None:
    print(grade_file(file, out, protocol=protocol))
