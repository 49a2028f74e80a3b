"""DPO's pairs: a right response and a wrong one to the same problem."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypedDict

from finsweep import prompts
from finsweep.errors import UserError
from finsweep.records import Problem
from finsweep.trainers.records import Response
from finsweep.trainers.rows import Tally, shuffled
from finsweep.trainers.scoring import Asked
from finsweep.trainers.training import Training

_KINDS = {
    "data": "the verified trace against the last failed one",
    "sampled": "the verified trace against a wrong answer of the starting model",
    "self": "a right answer of the starting model against a wrong one",
}
_WHY_NO_PAIR = {
    "no failed trace": "lack a verified or a failed trace. Try algo.pairs=auto",
    "all right": "were answered rightly every time, which leaves nothing to reject. The model has "
    "mastered or memorised them: use more or harder problems, or less SFT",
    "all cut off": "have no verified trace, and every response was cut off. Raise algo.max_new_tokens",
    "all wrong": "have no verified trace, and were never answered rightly. Try more algo.samples, easier "
    "problems, or data with traces",
    "ungraded": "had responses that the judge could not grade",
}
_LEAST_AT_ONCE, _MOST_AT_ONCE = 4, 256


class Pair(TypedDict):
    item: str
    kind: str
    prompt_ids: list[int]
    chosen_ids: list[int]
    rejected_ids: list[int]


def make_pairs(training: Training, source: str) -> list[Pair]:
    """As many pairs as will be trained on, or as the problems yield. `source` is as in `algo.pairs`."""
    algo, seed, maker = training.algo, training.session.seed, _Maker(training, source, training.tally)
    waiting, wanted, tried = shuffled(training.problems, seed), algo.steps * algo.batch, 0
    pairs: list[Pair] = []
    while len(pairs) < wanted and tried < len(waiting):
        some = waiting[tried : tried + min(max(wanted - len(pairs), _LEAST_AT_ONCE), _MOST_AT_ONCE)]
        pairs += maker.pairs(some, seed + (tried << 32))
        tried += len(some)
    del pairs[wanted:]
    if not pairs:
        causes = [f"{n} of {tried} problems {_WHY_NO_PAIR[why]}." for why, n in maker.failures.most_common()]
        raise UserError(" ".join(["DPO has no pairs.", *causes, str(training.tally.last_drop or "")]).strip())
    kinds = Counter(pair["kind"] for pair in pairs)
    training.notes.append("DPO's pairs: " + "; ".join(f"{n} of {_KINDS[k]}" for k, n in kinds.items()) + ".")
    training.result |= {"pairs": dict(kinds), "problems_tried": tried}
    return pairs


def fresh_pairs(training: Training, problems: list[Problem]) -> list[Pair]:
    """At most one for each problem, with a wrong answer that the policy gives now."""
    maker = _Maker(training, "sampled", Tally())
    drafts = [
        (maker.draft(problem), group)
        for problem, group in zip(problems, training.sample(problems), strict=True)
    ]
    return [draft[1] for draft, group in drafts if draft and maker.fill(draft[1], group)]


@dataclass
class _Maker:
    training: Training
    source: str
    tally: Tally
    failures: Counter[str] = field(default_factory=Counter)
    """The problems that gave no pair, by cause."""

    def pairs(self, problems: list[Problem], seed: int) -> list[Pair]:
        drafts = list(filter(None, map(self.draft, problems)))
        if gaps := [(asked, pair) for asked, pair in drafts if not pair["rejected_ids"]]:
            groups = self.training.draw([asked for asked, _ in gaps], seed)
            for (_, pair), group in zip(gaps, groups, strict=True):
                self.fill(pair, group)
        return [pair for _, pair in drafts if pair["chosen_ids"] and pair["rejected_ids"]]

    def draft(self, problem: Problem) -> tuple[Asked, Pair] | None:
        """A pair holding what the data supplies, with an empty list for each response that it does not."""
        encoder = self.training.encoder
        chosen = encoder.response(prompts.target(problem, encoder.cfg)) if problem.trace else []
        failed = prompts.failed_target(problem, encoder.cfg) if chosen and self.source != "sampled" else None
        rejected = encoder.response(failed) if failed else []
        if self.source == "data" and not rejected:
            self.failures["no failed trace"] += 1
            return None
        try:
            prompt = encoder.prompt(
                problem, max(len(chosen), len(rejected) or self.training.algo.max_new_tokens)
            )
        except prompts.TooLong as why:
            self.tally.drop(problem, why)
            return None
        self.tally.keep(problem, prompt)
        kind = "data" if rejected else "sampled" if chosen else "self"
        pair = Pair(
            item=problem.id, kind=kind, prompt_ids=prompt.ids, chosen_ids=chosen, rejected_ids=rejected
        )
        return (problem, prompt), pair

    def fill(self, pair: Pair, group: list[Response]) -> bool:
        """Fill a draft's gaps from the model's own responses. Returns whether that made it whole."""
        # A finished wrong answer teaches more than a cut-off one, so those come first.
        for response in sorted(group, key=lambda response: response.cut_off):
            if response.right:
                pair["chosen_ids"] = pair["chosen_ids"] or response.ids
            elif response.right is not None:
                pair["rejected_ids"] = pair["rejected_ids"] or response.ids
        if pair["chosen_ids"] and pair["rejected_ids"]:
            return True
        if any(response.right is None for response in group):
            self.failures["ungraded"] += 1
        elif not pair["rejected_ids"]:
            self.failures["all right"] += 1
        else:
            self.failures["all cut off" if all(response.cut_off for response in group) else "all wrong"] += 1
        return False
