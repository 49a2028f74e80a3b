"""A corpus that `finsweep build` made: its folder, or one split's file in it."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from finsweep.config.data import OwnSource
from finsweep.data.source import Files, Skip, Split
from finsweep.data.storage import load_problems
from finsweep.disk import read_versioned
from finsweep.errors import UserError
from finsweep.records import Problem

FORMAT = 1
MANIFEST = "corpus.json"


@dataclass(frozen=True, kw_only=True)
class Built(Files):
    private: bool = False

    def collect(self, rows: Iterable[Problem | Skip], what: str) -> tuple[list[Problem], Counter[str]]:
        """A row's source still starts with the one it came from, whose instruction its prompt keeps."""
        problems = [
            replace(row, source=f"{row.source}+{self.name}", private=row.private or self.private)
            for row in rows
            if isinstance(row, Problem)
        ]
        return problems, Counter()


def folder_of(spec: OwnSource) -> Path | None:
    """The corpus that a user's source points at, if it does."""
    given = spec.train or spec.rl
    if not isinstance(given, Path):
        return None
    path = given.expanduser()
    folder = path.parent if path.suffix == ".parquet" else path
    return folder if (folder / MANIFEST).is_file() else None


def source(name: str, spec: OwnSource, folder: Path, known: Collection[str]) -> Built:
    """A whole corpus gives RL its RL rows, else its hard cases. `known` names the run's sources."""
    if spec.test or spec.test_share or spec.format or spec.target:
        raise UserError(
            f"data.sources.{name} is a built corpus, so it takes only `train`, `rl` and `private`."
        )
    about = read_versioned(folder / MANIFEST, FORMAT)
    notes = list(about["notes"])
    given: dict[Split, object] = {"train": spec.train, "rl": spec.rl}
    files = {split: [path.expanduser()] for split, path in given.items() if isinstance(path, Path)}
    if files.get("train") == [folder]:
        if "sft" not in about["splits"]:
            raise UserError(f"The corpus has no SFT rows. {folder / 'README.md'} shows why.")
        files["train"] = [folder / "sft.parquet"]
        if rl := next((split for split in ("rl", "hard") if split in about["splits"]), None):
            files.setdefault("rl", [folder / f"{rl}.parquet"])
        if about["unverified"]:
            notes.append(f"{about['unverified']} traces are unverified: the teacher was shown the gold.")
        if about["failed"]:
            notes.append(f"{about['failed']} rows are missing because a call failed.")
    return Built(
        name=name,
        language=None,
        read=load_problems,
        files=files,
        settings={"private": spec.private},
        private=spec.private,
        related=tuple(test for test in about["related"] if test in known),
        benchmarks=tuple(test for test in about["benchmarks"] if test in known),
        public=False,
        note=" ".join(notes),
    )
