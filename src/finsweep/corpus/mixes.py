"""Where a corpus stands among the sources of a run."""

from collections.abc import Mapping
from pathlib import Path

from finsweep.config.data import DataConfig, OwnSource
from finsweep.config.root import Config
from finsweep.errors import UserError

PARTS = {"corpus": None, "corpus_hard": "hard", "corpus_pairs": "pairs", "corpus_original": "original"}
"""The names that mixes know a corpus by, and the split that each stands for."""


def sources(cfg: Config) -> list[str]:
    """What the corpus is made from."""
    names = list(dict.fromkeys(cfg.corpus.source)) or [n for n in cfg.data.sft_weights if n not in PARTS]
    if not names:
        raise UserError("Say what the corpus is made from, as in corpus.source=finqa.")
    return names


def as_sources(cfg: Config) -> DataConfig:
    """The data with the corpus's sources in its place, whose test sets are scored by default."""
    if cfg.corpus.recipe == "none":
        return cfg.data
    own = dict.fromkeys(sources(cfg), 1.0)
    mix, rl_mix = ({n: w for n, w in m.items() if n not in PARTS} for m in (cfg.data.mix, cfg.data.rl_mix))
    return cfg.data.model_copy(update={"mix": mix | own, "rl_mix": rl_mix})


def with_corpus(cfg: Config, folder: Path, splits: Mapping[str, int]) -> DataConfig:
    """The data to train on. Unless a mix names the corpus, it takes the place of its sources."""
    mix, rl_mix = cfg.data.mix, cfg.data.rl_mix
    if PARTS.keys().isdisjoint(mix | rl_mix):
        mix = {name: weight for name, weight in mix.items() if name not in sources(cfg)} | {"corpus": 1.0}
        # FinCoT's RL set serves every algorithm. Hard cases have no verified trace to prefer.
        if not rl_mix and cfg.algo.name == "dpo" and cfg.corpus.recipe != "fincot" and splits.get("pairs"):
            rl_mix = {name: weight for name, weight in mix.items() if name != "corpus"} | {
                "corpus_pairs": 1.0
            }
    mix = mix or {"corpus": 1.0}
    parts = {}
    for name in PARTS.keys() & (mix | rl_mix):
        split = PARTS[name]
        if not splits.get(split or "sft"):
            raise UserError(f"The corpus has no {split or 'SFT'} rows. {folder / 'README.md'} shows why.")
        parts[name] = OwnSource(train=folder / f"{split}.parquet" if split else folder)
    return cfg.data.model_copy(update={"mix": mix, "rl_mix": rl_mix, "sources": cfg.data.sources | parts})
