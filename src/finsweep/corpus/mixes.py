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
    mix, rl_mix = ({n: w for n, w in m.items() if n not in PARTS} for m in (_mix(cfg), cfg.data.rl_mix))
    return cfg.data.model_copy(update={"mix": mix | dict.fromkeys(sources(cfg), 1.0), "rl_mix": rl_mix})


def _is_placed(cfg: Config) -> bool:
    """Whether the user's own mixes say where the corpus goes."""
    return not PARTS.keys().isdisjoint(cfg.data.mix | cfg.data.rl_mix)


def _mix(cfg: Config) -> dict[str, float]:
    """Unless a mix names it, the corpus takes the place of its sources and of the default data."""
    if _is_placed(cfg):
        return cfg.data.sft_weights
    replaced = DataConfig().sft_weights if cfg.data.sft_weights == DataConfig().sft_weights else sources(cfg)
    return {name: weight for name, weight in cfg.data.sft_weights.items() if name not in replaced} | {
        "corpus": 1.0
    }


def with_corpus(cfg: Config, folder: Path, splits: Mapping[str, int]) -> DataConfig:
    """The data to train on."""
    mix, rl_mix = _mix(cfg), cfg.data.rl_mix
    # FinCoT's RL set serves every algorithm. Hard cases have no verified trace for DPO to prefer.
    wants_pairs = cfg.algo.name == "dpo" and cfg.corpus.recipe != "fincot" and splits.get("pairs")
    if wants_pairs and not rl_mix:
        rl_mix = {"corpus_pairs" if name == "corpus" else name: weight for name, weight in mix.items()}
    parts = {}
    for name in PARTS.keys() & (mix | rl_mix):
        split = PARTS[name]
        if not splits.get(split or "sft"):
            raise UserError(f"The corpus has no {split or 'SFT'} rows. {folder / 'README.md'} shows why.")
        parts[name] = OwnSource(train=folder / f"{split}.parquet" if split else folder)
    return cfg.data.model_copy(update={"mix": mix, "rl_mix": rl_mix, "sources": cfg.data.sources | parts})
