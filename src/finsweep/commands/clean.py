"""`finsweep clean`: remove from a store what no sweep needs. A sweep is kept for as long as its folder is."""

from pathlib import Path

from filelock import Timeout

from finsweep.disk import read_json
from finsweep.errors import UserError
from finsweep.launch.job import Job
from finsweep.launch.liveness import held
from finsweep.stages import kinds
from finsweep.store import Store, discard

KINDS = ("data", *kinds(), "code")
"""What can be made again from a config. Corpora and cached replies cost money, so they always stay."""


def run(root: Path, delete: bool) -> None:
    store = Store(root)
    if not (store.root / "sweeps").is_dir():
        raise UserError(f"{store.root} is not a store that a sweep has used.")
    sweeps = [Path(read_json(path)) for path in sorted(store.root.glob("sweeps/*.json"))]
    if delete and (busy := [out for out in sweeps if out.is_dir() and held(out / ".lock")]):
        raise UserError(f"The sweep in {busy[0]} is running and may add stages. Clean up when it has ended.")
    needed = {
        key for out in sweeps for path in out.glob("jobs/*/job.json") for key in _needs(path.parent, store)
    }
    folders = [path for kind in KINDS for path in sorted(store.root.glob(f"{kind}/*")) if path.is_dir()]
    unused = {path: _size(path) for path in folders if _key(path) not in needed}
    for out in sweeps:
        print(f"{'Keeping the stages of' if out.is_dir() else 'Deleted or moved, so not kept:'} {out}")
    for path, size in unused.items():
        print(f"{size / 1e6:10,.1f} MB  {path}")
    total = f"{len(unused)} folders, {sum(unused.values()) / 1e6:,.1f} MB"
    if not delete:
        print(
            f"No sweep needs these {total}. Add --delete to remove them." if unused else "Nothing to remove."
        )
        return
    for path in unused:
        try:
            with store.lock(_key(path)).acquire(timeout=0):
                discard(path)
        except Timeout:
            print(f"Kept {path}: a job is working on it.")
    print(f"Removed {total}.")


def _key(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name.partition('.')[0]}"


def _needs(folder: Path, store: Store) -> set[str]:
    """A job's stages, and any stage whose model it was pointed at by path."""
    job = Job.load(folder)
    paths = [Path(path) for stage in job.stages for path in stage.reads.values()] + [job.code] * bool(
        job.code
    )
    root = store.root.resolve()
    inside = [
        path.resolve().relative_to(root) for path in paths if path and path.resolve().is_relative_to(root)
    ]
    return {stage.key for stage in (*job.data, *job.stages)} | {"/".join(path.parts[:2]) for path in inside}


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
