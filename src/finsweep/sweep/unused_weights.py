"""Reward weights that cannot change training, found before it starts."""

from collections.abc import Collection, Sequence
from functools import cache

from finsweep.algorithms import Algorithm
from finsweep.data import load_problems
from finsweep.launch.job import Job
from finsweep.rewards import WEIGHTS
from finsweep.stages.rl import RL
from finsweep.sweep.prepare import Preparer
from finsweep.sweep.runs import Run

ALPHA1, ALPHA4 = "reward.alpha1", "reward.alpha4"


def weights(run: Run) -> dict[str, float]:
    reward = run.arm.config.reward
    own = {f"reward.extra.{name}.weight": part.weight for name, part in reward.extra.items()}
    return {f"reward.{name}": getattr(reward, name) for name in WEIGHTS.values()} | own


def unused(run: Run, keys: Collection[str], preparer: Preparer) -> dict[str, str]:
    """Those of `keys` that have no effect on an arm, whatever the other weights are, and why."""
    cfg = run.arm.config
    if not (isinstance(cfg.algo, Algorithm) and cfg.algo.uses_reward):
        return {key: f"{run.name} uses no reward" for key in keys if key.startswith("reward.")}
    if ALPHA4 in keys and not _has_long_context(run, preparer):
        return {
            ALPHA4: f"no RL problem has a context over reward.long_context={cfg.reward.long_context} tokens"
        }
    return {}


def only_scale(run: Run, keys: Collection[str], preparer: Preparer) -> bool:
    """Whether the algorithm divides the reward's scale away, and `keys` hold every weight that acts."""
    algo = run.arm.config.algo
    if not (isinstance(algo, Algorithm) and algo.ignores_reward_scale):
        return False
    others = {key for key, weight in weights(run).items() if weight and key not in keys}
    return not others or others == unused(run, others, preparer).keys()


def _has_long_context(run: Run, preparer: Preparer) -> bool:
    """True where it is not known. A token is at least a byte, which mostly spares loading the tokenizer."""
    cfg = run.arm.config
    rows = next((part.rows["rl"] for part in run.data if "rl" in part.rows), None)
    if rows is None or run.base.folder is None:
        return True
    limit, encoder = cfg.reward.long_context, cache(lambda: preparer.encoder(cfg, run.base))
    contexts = sorted({problem.context for problem in load_problems(rows.path)}, key=len, reverse=True)
    return any(len(text.encode()) >= limit and encoder().count(text) > limit for text in contexts)


def notices(runs_of_sweep: Sequence[Run], preparer: Preparer) -> list[str]:
    """Notices on the weights that a grid sweep varies to no effect."""
    families: dict[tuple[str, str], list[Run]] = {}
    for run in runs_of_sweep:
        for key in run.varied.keys() & weights(run).keys():
            rest = {other: value for other, value in run.varied.items() if other != key}
            families.setdefault((key, f"{run.name} {rest} {run.seed}"), []).append(run)
    verdicts: dict[tuple[str, str], set[str | None]] = {}
    for (key, _), runs in families.items():
        if len(runs) > 1:
            why = unused(runs[0], [key], preparer).get(key)
            if not why and only_scale(runs[0], [key], preparer) and all(weights(r)[key] > 0 for r in runs):
                why = "it is the only weight that acts, and normalising the rewards removes its scale"
            verdicts.setdefault((key, runs[0].name), set()).add(why)
    return [
        f"Sweeping {key} changes nothing in {'some arms of ' * (None in reasons)}{name}: {why}."
        for (key, name), reasons in sorted(verdicts.items())
        for why in sorted(filter(None, reasons))
    ]


def without_effect(job: Job) -> list[str]:
    """The weights that the job's sweep varies and that, as it turned out, changed no group's advantages."""
    results = [job.store.record(stage)["result"] for stage in job.of(RL) if job.store.has(stage)]
    return [
        key
        for result in results
        for name, share in result.get("affects", {}).items()
        for key in (f"reward.{name}", f"reward.extra.{name}.weight")
        if key in job.varied and not share
    ]
