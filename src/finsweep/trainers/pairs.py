"""DPO's pairs: a right response and a wrong one to the same problem."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from finsweep import prompts
from finsweep.config.launch import NO_VLLM, VLLMConfig
from finsweep.config.sampling import Sampling
from finsweep.config.training import DPO, ModelConfig, PromptConfig
from finsweep.disk import append_lines, read_lines
from finsweep.errors import Stopped, UserError
from finsweep.grading import Grader
from finsweep.models.generation import generate
from finsweep.models.loading import load_encoder
from finsweep.models.vllm_engine import load_generator
from finsweep.records import Answer, Problem
from finsweep.rewards import judged
from finsweep.trainers.rows import Tally, shuffled
from finsweep.trainers.session import Session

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


def make_pairs(
    parent: Path,
    problems: Sequence[Problem],
    *,
    model: ModelConfig,
    prompt: PromptConfig,
    algo: DPO,
    grader: Grader,
    seed: int,
    session: Session | None = None,
) -> tuple[list[Pair], dict[str, Any]]:
    """As many pairs as `algo` will train on, or as the problems yield, and a report of their kinds.

    With a `session`, each round of problems is saved, and a later call continues from the last.
    """
    algo = algo.for_model(model)
    assert algo.steps and algo.batch
    maker = _Maker(parent, model, prompt, algo, grader, session.vllm if session else NO_VLLM)
    saved = iter(read_lines(session.work / _ROUNDS) if session else ())
    waiting, wanted, tried = shuffled(problems, seed), algo.steps * algo.batch, 0
    pairs: list[Pair] = []
    while len(pairs) < wanted and tried < len(waiting):
        some = waiting[tried : tried + min(max(wanted - len(pairs), _LEAST_PER_ROUND), _MOST_PER_ROUND)]
        if session and session.should_stop():
            raise Stopped(f"Stopped after {len(pairs)} of {wanted} pairs. The same command continues it.")
        drafts = list(maker.drafts(some))
        if (found := next(saved, None)) is None:
            found = maker.completed(drafts, seed + (tried << 32))
            if session:
                append_lines(session.work / _ROUNDS, [found])
        pairs += found
        tried += len(some)
    del pairs[wanted:]
    kinds = Counter(pair["kind"] for pair in pairs)
    if not pairs:
        raise UserError(f"DPO has no pairs: {maker.tally.last_drop or _why_none(algo, tried)}")
    report = maker.tally.report()
    report["notes"].append("DPO's pairs: " + "; ".join(f"{n} of {_KINDS[k]}" for k, n in kinds.items()) + ".")
    return pairs, report | {"pairs": dict(kinds), "problems_tried": tried}


def _why_none(algo: DPO, tried: int) -> str:
    if algo.pairs == "data":
        return f"none of {tried} problems has both a verified and a failed trace. Try algo.pairs=auto."
    return f"none of {tried} problems gave both a right and a wrong response. Try more algo.samples."


class _Maker:
    def __init__(
        self,
        parent: Path,
        model: ModelConfig,
        prompt: PromptConfig,
        algo: DPO,
        grader: Grader,
        vllm: VLLMConfig,
    ) -> None:
        self.parent, self.model, self.algo, self.grader = parent, model, algo, grader
        self.encoder = load_encoder(parent, model, prompt)
        self.tally, self.vllm = Tally(), vllm

    @cached_property
    def policy(self) -> Any:
        return load_generator(self.parent, self.model, self.vllm, self.encoder.window)

    def completed(self, drafts: list[tuple[Problem, Pair]], seed: int) -> list[Pair]:
        """The pairs of those drafts that yield one, in the same order."""
        self._sample([(problem, pair) for problem, pair in drafts if not pair["rejected_ids"]], seed)
        return [pair for _, pair in drafts if pair["chosen_ids"] and pair["rejected_ids"]]

    def drafts(self, problems: list[Problem]) -> Iterator[tuple[Problem, Pair]]:
        """Pairs holding what the data supplies, with an empty list for each response that it does not."""
        encoder, cfg = self.encoder, self.encoder.cfg
        for problem in problems:
            chosen = encoder.response(prompts.target(problem, cfg)) if problem.trace else []
            failed = prompts.failed_target(problem, cfg) if chosen and self.algo.pairs != "sampled" else None
            rejected = encoder.response(failed) if failed else []
            if self.algo.pairs == "data" and not rejected:
                continue
            try:
                prompt = encoder.prompt(
                    problem, max(len(chosen), len(rejected) or self.algo.max_new_tokens or 0)
                )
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
        verdicts = judged(self.grader.accuracy, [problem for problem, _, _ in rows], answers)
        for (_, pair, ids), right in zip(rows, verdicts, strict=True):
            if right:
                pair["chosen_ids"] = pair["chosen_ids"] or ids
            elif right is not None:
                pair["rejected_ids"] = pair["rejected_ids"] or ids
