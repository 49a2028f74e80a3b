"""`finsweep build`: make a corpus of verified reasoning."""

import shutil
from pathlib import Path

from finsweep.corpus import card
from finsweep.data.sources.built import MANIFEST
from finsweep.errors import UserError
from finsweep.launch import snapshot
from finsweep.store import Store
from finsweep.sweep.corpora import Corpora
from finsweep.sweep.request import Request


def run(request: Request) -> int:
    """Returns the exit status: 1 if calls failed."""
    shared = request.config
    if any(arm.config.corpus.recipe == "none" for arm in request.arms):
        raise UserError("Choose a recipe: corpus=fincot, dianjin, translate or compliance.")
    if shared.out and len(request.arms) == 1:
        _check_free(shared.out)
    corpora = Corpora(Store(shared.store), snapshot.provenance(), may_call=not shared.dry_run)
    built = dict(corpora.get(arm.config) for arm in request.arms)
    if shared.dry_run:
        print("\n\n".join(corpora.told.values()))
        return 0
    if shared.out:
        for folder in built:
            _export(folder, shared.out if len(request.arms) == 1 else shared.out / folder.name)
    return int(any(result and result["gaps"] for result in built.values()))


def _check_free(out: Path) -> None:
    if out.exists() and not (out / MANIFEST).is_file() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"out={out} holds something that is not a corpus. Choose a new or an empty folder.")


def _export(folder: Path, out: Path) -> None:
    """An earlier corpus there is replaced. Nothing else is touched."""
    _check_free(out)
    out.mkdir(parents=True, exist_ok=True)
    for split in card.SPLITS:
        (out / f"{split}.parquet").unlink(missing_ok=True)
    for path in (folder / MANIFEST, folder / "README.md", *folder.glob("*.parquet")):
        shutil.copyfile(path, out / path.name)
    print(f"Copied to {out}")
