"""Stages, stored once under a hash of their inputs.

<store>/<kind>/<key>/        a finished stage: its files and `stage.json`
<store>/<kind>/<key>.work/   a stage under way; it outlives a kill, so that a rerun continues it
<store>/<kind>/<key>.lock    held by the process that works on it; the kernel frees it when that dies
"""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from finsweep.disk import append_lines, flush_tree, read_json, read_lines, read_versioned, write_json

FORMAT = 1
Record = dict[str, Any]


def digest(value: Any) -> str:
    """A short hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def slug(text: str, length: int = 60) -> str:
    """A folder name for `text`. A hash keeps it unique where letters had to go."""
    plain = re.sub(r"[^a-z0-9_.=,]+", "-", text.lower()).strip("-.") or "x"
    return (
        plain
        if plain == text.replace(" ", "-") and len(plain) <= length
        else f"{plain[:length]}-{digest(text)[:6]}"
    )


@dataclass(frozen=True)
class Stage:
    """One step of a run."""

    kind: str
    label: str = field(compare=False)
    inputs: dict[str, Any]
    """All that can change the result, and nothing else."""
    reads: dict[str, str] = field(default_factory=dict, compare=False)
    """Where the inputs lie, by role. Paths never enter the key."""

    @cached_property
    def key(self) -> str:
        return f"{self.kind}/{digest(self.inputs)}"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self.llm_cache = self.root / "llm"
        self._stored: dict[str, list[Record]] = {}

    def path(self, stage: Stage) -> Path:
        return self.root / stage.key

    def work(self, stage: Stage) -> Path:
        return self.root / f"{stage.key}.work"

    def record(self, stage: Stage) -> Record:
        return read_versioned(self.path(stage) / "stage.json", FORMAT)

    def has(self, stage: Stage) -> bool:
        """Whether there is a result to read, even one with gaps."""
        return self.path(stage).is_dir()

    def done(self, stage: Stage) -> bool:
        """Whether nothing is left to do. A stage with `gaps` (failed calls to an endpoint) is tried again."""
        return self.has(stage) and not self.record(stage)["result"].get("gaps")

    def lock(self, key: str) -> FileLock:
        return FileLock(self.root / f"{key}.lock")

    def build(
        self,
        stage: Stage,
        make: Callable[[Path], Record],
        provenance: Record,
        *,
        devices: int = 1,
        waiting: Callable[[], None] = lambda: None,
    ) -> Record:
        """Fill a work folder with `make` and publish it, unless the stage is done. Returns its record.

        Its cost in dollars is the result's `usd`, plus any files `*.usd` that its attempts left.
        `waiting` is called while another process works on the stage, and may raise to give up.
        """
        if not self.done(stage):
            with self._locked(stage, waiting):
                if not self.done(stage):
                    self._make(stage, make, provenance, devices)
        return self.record(stage)

    @contextmanager
    def _locked(self, stage: Stage, waiting: Callable[[], None]) -> Iterator[None]:
        lock = self.lock(stage.key)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.5)
            except Timeout:
                waiting()
        try:
            yield
        finally:
            lock.release()

    def _make(self, stage: Stage, make: Callable[[Path], Record], provenance: Record, devices: int) -> None:
        work, path = self.work(stage), self.path(stage)
        work.mkdir(exist_ok=True)
        if not (work / "stage.json").exists():
            start = time.monotonic()
            try:
                result = make(work)
            finally:
                append_lines(work / "attempts.jsonl", [time.monotonic() - start])
            seconds = sum(read_lines(work / "attempts.jsonl"))
            for earlier in path.glob("*.usd"):
                shutil.copy(earlier, work)
            usd = result.pop("usd", 0.0) + sum(map(read_json, work.glob("*.usd")))
            cost = {"seconds": seconds, "device_seconds": seconds * devices, "usd": usd}
            about = {"version": FORMAT, "key": stage.key, "label": stage.label, "inputs": stage.inputs}
            flush_tree(work)
            write_json(work / "stage.json", about | {"result": result, "cost": cost} | provenance)
        shutil.rmtree(work / "checkpoints", ignore_errors=True)
        discard(path)
        work.rename(path)

    def why_new(self, stage: Stage) -> str:
        """Why a stage must run, said by its difference from the nearest stored one."""
        if self.has(stage):
            return "calls that failed are tried again"
        if self.work(stage).exists():
            return "continues where it stopped"
        if stage.kind not in self._stored:
            self._stored[stage.kind] = [read_json(p) for p in self.root.glob(f"{stage.kind}/*/stage.json")]
        new = flatten(stage.inputs)
        olds = [flatten(old["inputs"]) for old in self._stored[stage.kind] if old["label"] == stage.label]
        changes = [sorted(k for k in old | new if old.get(k) != new.get(k)) for old in olds]
        nearest = min(changes, key=len, default=None)
        return f"differs from a stored one in {', '.join(nearest)}" if nearest else ""

    def content(self, value: Any) -> Any:
        """`value` with each Path in it replaced by a digest of what the file or folder holds."""
        if isinstance(value, dict):
            return {key: self.content(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.content(item) for item in value]
        if not isinstance(value, Path):
            return value
        if value.is_dir():
            files = (p for p in value.iterdir() if p.is_file() and not p.name.startswith("."))
            return digest({p.name: self._file_digest(p) for p in files})
        return self._file_digest(value)

    def _file_digest(self, path: Path) -> str:
        """Large files are read once, then known by their size and change time."""
        stat = path.stat()
        memo = self.root / "digests" / digest([str(path.resolve()), stat.st_size, stat.st_ctime_ns])
        if memo.exists():
            return read_json(memo)
        with path.open("rb") as file:
            value = hashlib.file_digest(file, "sha256").hexdigest()[:20]
        if stat.st_size > 2**24:
            write_json(memo, value)
        return value


def discard(folder: Path) -> None:
    """Remove a folder by way of a rename, so that no half-deleted stage is ever taken for a whole one."""
    trash = folder.with_name(f"{folder.name}.trash")
    shutil.rmtree(trash, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(trash))


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dictionaries as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
