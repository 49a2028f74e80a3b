"""Each algorithm improves a model on problems that it has never seen, and only when the signal is real."""

import random
from dataclasses import replace
from itertools import permutations
from statistics import fmean

import pytest
from support.early_decision import chance_after, chance_at_start
from support.training import DPO, KTO, PPO, PROMPT, TINY, Run, algo, problems, rules

from finsweep.algorithms.dpo import Loss
from finsweep.config.sampling import Sampling
from finsweep.data.sources.ledger_phrases import PHRASES
from finsweep.models.answering import answer
from finsweep.models.loading import load_encoder, load_model
from finsweep.prompts import well_formed
from finsweep.records import Problem

pytestmark = pytest.mark.slow

SEEDS = (0, 1, 2)
SHORT = {"max_new_tokens": 20, "dev_every": 0, "lr": 3e-4}
SAMPLING = "grpo dr_grpo gspo dapo cispo sapo gdpo rloo reinforce_pp rft ppo ppo_huatuo iterative_dpo"
SAME_WORK = SHORT | {"steps": 30, "batch": 8}
ALGOS = {name: algo(name, **SAME_WORK) for name in SAMPLING.split()}
ALGOS["kto"] = KTO(rounds=10, **SAME_WORK)
ALGOS |= {
    f"dpo {loss}": DPO(loss=loss, label_smoothing=0.1, steps=30, batch=16, **SHORT) for loss in Loss.__args__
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
    rows = [
        replace(problem, trace=None) for problem in FOR_RL
    ]  # A trace would be a signal that is not shuffled.
    if algo.pair_settings:
        rows, _ = Run(work / str(seed), seed=seed).pairs(algo, FOR_RL, parent)
        for pair in random.Random(seed).sample(rows, len(rows) // 2 * shuffle):
            pair["chosen_ids"], pair["rejected_ids"] = pair["rejected_ids"], pair["chosen_ids"]
    run = Run(work / str(seed), seed=seed, grader=Shuffling(seed) if shuffle else None)
    return run.rl(algo, rows, parent, **ACCURACY)


def gains(name, start, work, shuffle):
    after = [measure(train(work, start[0], ALGOS[name], seed, shuffle).model) for seed in SEEDS]
    found = [fmean(shares[how] for shares in after) - start[1][how] for how in ("greedy", "sampled")]
    print(f"\n{name}{', shuffled' * shuffle}: greedy {100 * found[0]:+.1f}, sampled {100 * found[1]:+.1f}")
    return found


def test_the_start_has_the_format_right_and_many_answers_wrong(start):
    print(start[1])
    assert start[1]["format"] > 0.95
    assert max(start[1]["greedy"], start[1]["sampled"]) < 0.7


@pytest.mark.parametrize("name", ALGOS)
def test_gains_on_held_out_problems_and_not_when_the_signal_is_shuffled(name, start, tmp_path):
    real, shuffled = (gains(name, start, tmp_path / str(shuffle), shuffle) for shuffle in (False, True))
    assert real[0] >= 0.10 and real[1] >= 0.03 and max(shuffled) < 0.03


def test_the_default_critic_tells_easy_prompts_from_hard(start, tmp_path):
    """Half the problems are sums, which the model never learned."""
    rows = FOR_RL[:300] + problems(300, questions=("sum",))
    runs = [
        Run(tmp_path / str(seed), seed=seed).rl(PPO(steps=60, **SHORT), rows, start[0], **ACCURACY)
        for seed in SEEDS
    ]
    late = [fmean(run.curve("critic/explained_variance")[-20:]) for run in runs]
    print(f"\nexplained variance over the last 20 steps: {late}")
    assert fmean(late) > 0.3


def test_ppo_learns_an_early_decision_as_well_as_grpo_at_any_level_of_reward(tmp_path):
    def chance(name, constant):
        found = [chance_after(name, tmp_path, constant=constant, seed=seed) for seed in SEEDS]
        print(f"\n{name}, rewards {constant} and {constant + 1}: from {chance_at_start():.2f} to {found}")
        return fmean(found)

    grpo = chance("grpo", 2)
    assert grpo > chance_at_start() + 0.05
    assert min(chance("ppo", constant) for constant in (2, -100)) > max(grpo - 0.1, chance_at_start() + 0.15)
