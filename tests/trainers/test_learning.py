"""Each algorithm improves a model on problems that it has never seen, and only when the signal is real."""

import random
from dataclasses import replace
from itertools import permutations
from statistics import fmean

import pytest
from support.training import DPO, GRPO, PPO, PROMPT, TINY, Run, problems, rules

from finsweep.config.sampling import Sampling
from finsweep.data.sources.ledger_phrases import PHRASES
from finsweep.models.answering import answer
from finsweep.models.loading import load_encoder, load_model
from finsweep.prompts import well_formed
from finsweep.records import Problem

pytestmark = pytest.mark.slow

SEEDS = (0, 1, 2)
SHORT = {"max_new_tokens": 20, "dev_every": 0, "lr": 3e-4}
ALGOS = {
    "grpo": GRPO(steps=30, batch=8, **SHORT),
    "ppo": PPO(steps=40, batch=16, samples=4, **SHORT),
    "dpo": DPO(steps=30, batch=16, **SHORT),
}
ACCURACY = {"alpha2": 0, "alpha3": 0, "alpha4": 0}


def lookups():
    """One look-up in each of 1,560 distinct statements. The failed trace reads the other year's column."""
    words, rng, item = PHRASES["en"], random.Random(0), 0
    statements = list(permutations(range(10, 50), 2))
    for number, values in enumerate(rng.sample(statements, len(statements))):
        figures, year = {(item, 2020): values[0], (item, 2021): values[1]}, rng.choice([2020, 2021])
        right, wrong = values if year == 2020 else values[::-1]
        yield Problem(
            id=str(number),
            question=words.question("lookup", [(item, year)]),
            context=words.table(figures),
            gold=str(right),
            kind="numeric",
            trace=words.trace([((item, year), right)], []),
            failed_trace=words.trace([((item, year), wrong)], []),
            failed_response=str(wrong),
        )


PROBLEMS = list(lookups())
HELD_OUT, FOR_RL, FOR_SFT = PROBLEMS[:200], PROBLEMS[200:700], PROBLEMS[700:]


def measure(folder):
    """Held-out shares: right when greedy, right when sampled, and well formed when sampled."""
    model, encoder = load_model(folder, TINY), load_encoder(folder, TINY, PROMPT)
    shares = {}
    for name, temperature in {"greedy": 0, "sampled": 1}.items():
        answers = list(
            answer(model, encoder, HELD_OUT, Sampling(max_new_tokens=20, temperature=temperature), 0)
        )
        verdicts = rules().accuracy([PROBLEMS[int(a.item)] for a in answers], [a.response for a in answers])
        shares[name] = fmean(v.correct and not a.cut_off for v, a in zip(verdicts, answers, strict=True))
    return shares | {"format": fmean(well_formed(a.response, PROMPT.format) for a in answers)}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """A model that can read tables, after SFT on a teacher who misreads the later year 7 times in 10."""
    taught = [
        replace(p, trace=p.failed_trace, response=p.failed_response)
        if "2021" in p.question and number % 10 < 7
        else p
        for number, p in enumerate(FOR_SFT)
    ]
    pretrained = Run(tmp_path_factory.mktemp("pretraining")).sft(FOR_SFT, steps=300, batch=16, lr=3e-3).model
    folder = Run(tmp_path_factory.mktemp("sft")).sft(taught, pretrained, steps=50, batch=32, lr=1e-3).model
    return folder, measure(folder)


class Shuffling:
    """Grades truly, then deals the batch's verdicts out at random."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def accuracy(self, problems, responses):
        return self.rng.sample(rules().accuracy(problems, responses), len(responses))


def train(work, parent, algo, seed, shuffle):
    rows = FOR_RL
    if algo.pair_settings:
        rows, _ = Run(work / str(seed), seed=seed).pairs(algo, rows, parent)
        for pair in random.Random(seed).sample(rows, len(rows) // 2 * shuffle):
            pair["chosen_ids"], pair["rejected_ids"] = pair["rejected_ids"], pair["chosen_ids"]
    run = Run(work / str(seed), seed=seed, grader=Shuffling(seed) if shuffle else None)
    return run.rl(algo, rows, parent, **ACCURACY)


def gains(runs, before):
    after = [measure(run.model) for run in runs]
    print(f"before {before}, after {after}")
    return [fmean(shares[name] for shares in after) - before[name] for name in ("greedy", "sampled")]


def test_the_start_has_the_format_right_and_many_answers_wrong(start):
    assert start[1]["format"] > 0.95
    assert max(start[1]["greedy"], start[1]["sampled"]) < 0.7


@pytest.mark.parametrize("name", ALGOS)
def test_gains_ten_points_on_held_out_problems(name, start, tmp_path):
    runs = [train(tmp_path, start[0], ALGOS[name], seed, shuffle=False) for seed in SEEDS]
    greedy, sampled = gains(runs, start[1])
    assert greedy >= 0.10
    assert sampled >= 0.05


@pytest.mark.parametrize("name", ALGOS)
def test_does_not_when_the_signal_is_shuffled(name, start, tmp_path):
    runs = [train(tmp_path, start[0], ALGOS[name], seed, shuffle=True) for seed in SEEDS]
    assert max(gains(runs, start[1])) < 0.10


def test_the_critics_explained_variance_rises(start, tmp_path):
    """Half the problems are sums, which the model never learned, so a state says much about the reward."""
    algo = PPO(steps=60, batch=32, samples=2, critic_lr=3e-2, value_weight=1, **SHORT)
    rows = FOR_RL[:300] + problems(300, questions=("sum",))
    runs = [Run(tmp_path / str(seed), seed=seed).rl(algo, rows, start[0], **ACCURACY) for seed in SEEDS]
    curves = [run.curve("critic/explained_variance") for run in runs]
    early, late = (fmean(x for curve in curves for x in curve[part]) for part in (slice(3), slice(-5, None)))
    print(f"explained variance {early:.2f} to {late:.2f}")
    assert late > early + 0.1
