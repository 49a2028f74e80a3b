"""Every source, by name."""

from pathlib import Path

from finsweep.config.data import DataConfig
from finsweep.data.source import Files, Source, collect
from finsweep.data.sources import ledger
from finsweep.errors import unknown
from finsweep.records import Problem

GENERATORS = dict.fromkeys(ledger.RENDERINGS, lambda name, cfg: ledger.source(name, cfg.ledger))
PUBLISHED: dict[str, Files] = {}


def get_source(name: str, cfg: DataConfig) -> Source:
    if name in GENERATORS:
        return GENERATORS[name](name, cfg)
    if name in PUBLISHED:
        return PUBLISHED[name]
    raise unknown("source", name, [*GENERATORS, *PUBLISHED, *cfg.sources])


def is_public(source: str) -> bool:
    """Whether a Problem's `source` is built in. If not, its text is the user's own."""
    return source in GENERATORS or source in PUBLISHED


def read_problems(name: str, path: str | Path) -> list[Problem]:
    """The problems in one file that has the layout of the source `name`."""
    if name not in PUBLISHED:
        raise unknown("format", name, PUBLISHED)
    return collect(name, PUBLISHED[name].read_file(Path(path)), str(path))[0]
