"""Which stages a run has.

    model -> (sft) -> (pairs) -> rl -> answers -> verdicts

Problems are prepared beforehand and enter keys by their content, so a setting that leaves a stage's rows as
they were does not run it again.
"""

from finsweep.algorithms import Algorithm
from finsweep.config.root import Config
from finsweep.stages.answers import Answers
from finsweep.stages.base import Checkpoint, Rows, RunStage
from finsweep.stages.pairs import Pairs
from finsweep.stages.rl import RL
from finsweep.stages.sft import SFT
from finsweep.stages.verdicts import Verdicts
from finsweep.store import Store


def training(cfg: Config, name: str, base: Checkpoint, rows: dict[str, Rows]) -> dict[str, Checkpoint]:
    """The models that are trained from `base`, in order: `sft`, then the algorithm's under `name`."""
    store, start, models = Store(cfg.store), base, {}
    if not cfg.sft.skip:
        start = models["sft"] = base.then(store, SFT.plan(cfg, base, rows["sft"]))
    if isinstance(cfg.algo, Algorithm):
        settings = cfg.algo.pair_settings
        pairs = Pairs.plan(cfg, start, rows["rl"], settings) if settings else None
        rl = RL.plan(cfg, name, start, rows["rl"], rows["dev"], pairs)
        models[name] = start.then(store, *filter(None, [pairs, rl]))
    return models


def scoring(cfg: Config, model: Checkpoint, benchmark: str, rows: Rows) -> list[RunStage]:
    answers = Answers.plan(cfg, model, benchmark, rows)
    return [answers, Verdicts.plan(cfg, model, benchmark, rows, answers)]
