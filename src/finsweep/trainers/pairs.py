"""DPO's pairs: a right response and a wrong one to the same problem."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypedDict

from finsweep import prompts
from finsweep.config.sampling import Sampling
from finsweep.disk import append_lines, read_lines
from finsweep.errors import Stopped, UserError
from finsweep.models.generation import generate
from finsweep.models.vllm_engine import load_generator
from finsweep.records import Answer, Problem
from finsweep.rewards import judged
from finsweep.trainers.rows import shuffled
from finsweep.trainers.training import Training

_KINDS = {
    "data": "the verified trace against the last failed one",
    "sampled": "the verified trace against a wrong answer of the SFT model",
    "self": "a right answer of the SFT model against a wrong one",
}
_LEAST_PER_ROUND, _MOST_PER_ROUND = 4, 256
_ROUNDS = "rounds.jsonl"


class Pair(TypedDict):
    item: str
    kind: str
    prompt_ids: list[int]
    chosen_ids: list[int]
    rejected_ids: list[int]


def make_pairs(training: Training, source: str) -> list[Pair]:
    """As many pairs as will be trained on, or as the problems yield. `source` is as in `algo.pairs`.

    Each round of problems is saved, and a later call continues from the last.
    """
    algo, session, maker = training.algo, training.session, _Maker(training, source)
    saved = iter(read_lines(session.work / _ROUNDS))
    waiting, wanted, tried = shuffled(training.problems, session.seed), algo.steps * algo.batch, 0
    pairs: list[Pair] = []
    while len(pairs) < wanted and tried < len(waiting):
        some = waiting[tried : tried + min(max(wanted - len(pairs), _LEAST_PER_ROUND), _MOST_PER_ROUND)]
        if session.should_stop():
            raise Stopped(f"Stopped after {len(pairs)} of {wanted} pairs. The same command continues it.")
        drafts = list(maker.drafts(some))
        if (found := next(saved, None)) is None:
            found = maker.completed(drafts, session.seed + (tried << 32))
            append_lines(session.work / _ROUNDS, [found])
        pairs += found
        tried += len(some)
    del pairs[wanted:]
    if not pairs:
        raise UserError(f"DPO has no pairs: {training.tally.last_drop or _why_none(source, tried)}")
    kinds = Counter(pair["kind"] for pair in pairs)
    training.notes.append("DPO's pairs: " + "; ".join(f"{n} of {_KINDS[k]}" for k, n in kinds.items()) + ".")
    training.result |= {"pairs": dict(kinds), "problems_tried": tried}
    return pairs


def _why_none(source: str, tried: int) -> str:
    if source == "data":
        return f"none of {tried} problems has both a verified and a failed trace. Try algo.pairs=auto."
    return f"none of {tried} problems gave both a right and a wrong response. Try more algo.samples."


class _Maker:
    def __init__(self, training: Training, source: str) -> None:
        self.training, self.source = training, source
        self.algo, self.encoder, self.tally = training.algo, training.encoder, training.tally

    @cached_property
    def policy(self) -> Any:
        training = self.training
        return load_generator(training.start, training.cfg.model, training.session.vllm, self.encoder.window)

    def completed(self, drafts: list[tuple[Problem, Pair]], seed: int) -> list[Pair]:
        """The pairs of those drafts that yield one, in the same order."""
        self._sample([(problem, pair) for problem, pair in drafts if not pair["rejected_ids"]], seed)
        return [pair for _, pair in drafts if pair["chosen_ids"] and pair["rejected_ids"]]

    def drafts(self, problems: list[Problem]) -> Iterator[tuple[Problem, Pair]]:
        """Pairs holding what the data supplies, with an empty list for each response that it does not."""
        encoder, cfg = self.encoder, self.encoder.cfg
        for problem in problems:
            chosen = encoder.response(prompts.target(problem, cfg)) if problem.trace else []
            failed = prompts.failed_target(problem, cfg) if chosen and self.source != "sampled" else None
            rejected = encoder.response(failed) if failed else []
            if self.source == "data" and not rejected:
                continue
            try:
                prompt = encoder.prompt(problem, max(len(chosen), len(rejected) or self.algo.max_new_tokens))
            except prompts.TooLong as why:
                self.tally.drop(problem, why)
                continue
            self.tally.keep(problem, prompt)
            kind = "data" if rejected else "sampled" if chosen else "self"
            yield (
                problem,
                Pair(
                    item=problem.id,
                    kind=kind,
                    prompt_ids=prompt.ids,
                    chosen_ids=chosen,
                    rejected_ids=rejected,
                ),
            )

    def _sample(self, drafts: list[tuple[Problem, Pair]], seed: int) -> None:
        """Fill the drafts' gaps from the model's own responses. An ungraded one fills none."""
        if not drafts:
            return
        sampling = Sampling(**self.algo.model_dump(include=set(Sampling.model_fields)))
        asked = [pair["prompt_ids"] for _, pair in drafts]
        drawn = generate(self.policy, asked, sampling, stop_ids=self.encoder.stop_ids, seed=seed)
        # A finished wrong answer teaches more than a cut-off one, so those come first.
        rows = [(*drafts[i], ids) for i, group in drawn for ids in sorted(group, key=self.encoder.cut_off)]
        answers = [Answer(p.id, 0, self.encoder.decode(ids), self.encoder.cut_off(ids)) for p, _, ids in rows]
        verdicts = judged(self.training.grader.accuracy, [problem for problem, _, _ in rows], answers)
        for (_, pair, ids), right in zip(rows, verdicts, strict=True):
            if right:
                pair["chosen_ids"] = pair["chosen_ids"] or ids
            elif right is not None:
                pair["rejected_ids"] = pair["rejected_ids"] or ids
