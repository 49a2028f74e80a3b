"""Corpora in a sweep: `finsweep build`, and the corpus that `finsweep train` builds while planning."""

import shutil
from functools import partial
from pathlib import Path

from finsweep import pipeline
from finsweep.config.root import Config
from finsweep.config.training import ModelConfig
from finsweep.corpus import card, mixes
from finsweep.corpus.build import Build, Local
from finsweep.corpus.estimate import estimate
from finsweep.data.sources.built import MANIFEST
from finsweep.errors import Unavailable, UserError
from finsweep.pipeline import Checkpoint
from finsweep.store import Record, Store
from finsweep.sweep import hub, snapshot
from finsweep.sweep.request import Request


class Corpora:
    """Builds each corpus once. Without `may_call` it builds none, and only estimates."""

    def __init__(self, store: Store, provenance: Record, *, may_call: bool) -> None:
        self._store, self._provenance, self.may_call = store, provenance, may_call
        self.told: dict[str, str] = {}
        """By key, what there is to say about each corpus."""

    def training(self, cfg: Config) -> Config:
        """`cfg` with its corpus among the sources."""
        folder, result = self.get(cfg)
        if result is None:
            raise Unavailable("The corpus is not built yet. `finsweep build` or `finsweep train` builds it.")
        return cfg.model_copy(update={"data": mixes.with_corpus(cfg, folder, result["summary"]["splits"])})

    def get(self, cfg: Config) -> tuple[Path, Record | None]:
        """The corpus's folder, and its result if it is built."""
        bases = {model.local: _base(cfg, model.local) for model in cfg.corpus.models.values() if model.local}
        build = Build(
            cfg, {name: Local(base.identity, base.folder or Path()) for name, base in bases.items()}
        )
        store, stage = self._store, build.stage
        if stage.key not in self.told:
            fate = "reused" if store.done(stage) else store.why_new(stage) or "new"
            if self.may_call and not store.done(stage):
                self._build(build, list(bases.values()))
                fate = "built"
            lines = _outcome(store.record(stage)["result"]) if store.has(stage) else list(estimate(build))
            title = (
                f"Corpus: {cfg.corpus.recipe} from {', '.join(mixes.sources(cfg))}, keep={cfg.corpus.keep}"
            )
            place = f" in {store.path(stage)}" * store.has(stage)
            self.told[stage.key] = "\n  ".join([f"{title} ({fate}){place}", *lines])
            if self.may_call:
                print(self.told[stage.key], flush=True)
        return store.path(stage), store.record(stage)["result"] if store.has(stage) else None

    def _build(self, build: Build, bases: list[Checkpoint]) -> None:
        cfg = build.cfg
        if not (cfg.corpus.teacher.name or cfg.corpus.keep == "answers"):
            raise UserError(
                "Choose a teacher: corpus.teacher.base_url=URL corpus.teacher.model=NAME for an endpoint, "
                "which is sent the rows' text, or corpus.teacher.local=NAME for a hub model or a folder."
            )
        for base in bases:
            hub.fetch_weights(base)
            for stage in base.stages:
                make = partial(pipeline.Runner(_with_model(cfg, "tiny"), bool).make, stage)
                self._store.build(stage, make, self._provenance)
        self._store.build(build.stage, build.make, self._provenance | {"config": cfg.resolved()})


def _with_model(cfg: Config, name: str) -> Config:
    return Config(model=ModelConfig(name=name), store=cfg.store)


def _base(cfg: Config, name: str) -> Checkpoint:
    return hub.base_model(_with_model(cfg, name))


def _outcome(result: Record) -> list[str]:
    lines = card.describe(result["summary"]).splitlines()
    if result["gaps"]:
        example = f" The first: {result['error']}" if result["error"] else ""
        lines.append(
            f"A call failed for {result['gaps']:,} rows; the same command retries only those.{example}"
        )
    return lines


def build(request: Request) -> int:
    """`finsweep build`. Returns the exit status: 1 if calls failed."""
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
