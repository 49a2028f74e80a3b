"""From a point of the space to a job. Only training data is prepared here, so no trial can see a test set."""

import math
from dataclasses import replace

from finsweep import data, pipeline
from finsweep.config.search import SearchConfig
from finsweep.config.training import RL
from finsweep.errors import UserError
from finsweep.store import digest, flatten
from finsweep.sweep import hub
from finsweep.sweep.compose import Arm
from finsweep.sweep.job import Job, Trial
from finsweep.sweep.plan import Plan, Run
from finsweep.sweep.prepare import Preparer
from finsweep.sweep.request import Request
from finsweep.sweep.tuning import inert, pruning
from finsweep.sweep.tuning.space import Point, Range, overrides, read_space

SFT_JOB = "search-sft"
_DECIDE_LENGTHS = ("data", "model", "language", "reward.long_context")


class Trials:
    """A search as it will run: its space less what cannot matter, its starting point, and its jobs."""

    def __init__(self, request: Request, preparer: Preparer) -> None:
        assert request.study.search
        self.request, self._preparer = request, preparer
        self.search: SearchConfig = request.study.search
        self.space: dict[str, Range] = read_space(self.search, request.composer)
        self.shared = [*request.study.arms[0], *request.overrides]
        """The overrides of every trial."""
        self.notices: list[str] = []
        self._check_settings()
        self._first = self._run(self.arm({}))
        self._check_objectives()
        self._drop_inert()
        known = flatten(self._first.arm.config.resolved()) | self._first.arm.choices
        self.start: Point = {key: known.get(key, 0 if "mix." in key else None) for key in self.space}
        self.count = self._count()
        spaces = {key: str(values) for key, values in self.space.items()}
        self.name = digest([self.search.identity(), spaces, self._first.stages[-1].key])[:8]
        """Searches of one name are the same search."""
        self.pattern = f"trial-*-{self.name}"
        """Matches the names of its trials' jobs."""

    def arm(self, point: Point) -> Arm:
        """Dev is scored often enough to prune, unless the user said how often."""
        words = [*self.shared, *overrides(point)]
        arm = self.request.composer.arms(words)[0]
        algo = arm.config.algo.for_model(arm.config.model)
        if not isinstance(algo, RL) or not algo.dev_every:
            raise UserError(
                "A search compares dev curves, so it needs an RL `algo` and algo.dev_every above 0."
            )
        stride = getattr(algo, "epochs", 1)
        every = stride * math.ceil(max(1, round(self.search.warmup * (algo.steps or 0))) / stride)
        if getattr(arm.config.algo, "dev_every", None) is None and every < algo.dev_every:
            return self.request.composer.arms([*words, f"algo.dev_every={every}"])[0]
        return arm

    def sft(self) -> Plan:
        """The job that trains the SFT model, which all trials share unless a searched setting changes it."""
        run = replace(self._first, stages=[s for s in self._first.stages if s.kind in ("model", "sft")])
        return Plan([run], [self._job(run, "sft", SFT_JOB)])

    def trial(self, number: int, point: Point) -> Plan:
        """The first trial is the yardstick, so it is never pruned."""
        run = self._run(self.arm(point if number else {}))
        if run.data[0].rows["dev"].content != self._first.data[0].rows["dev"].content:
            raise UserError("These settings change the dev problems, so the score would not compare.")
        job = self._job(run, f"{run.name} trial {number}", f"trial-{number}-{self.name}")
        job.varied, job.parent = point, "sft"
        job.borrowed = {
            stage.key: SFT_JOB for stage in self.sft().jobs[0].of_kind("sft") if stage in run.stages
        }
        job.trial = Trial(
            objectives=self.search.objectives,
            checks=self.checks(run.arm) if number else [],
            reduction=self.search.reduction,
            rivals=self.pattern,
        )
        return Plan([run], [job])

    def checks(self, arm: Arm) -> list[int]:
        algo, search = arm.config.algo.for_model(arm.config.model), self.search
        assert isinstance(algo, RL) and algo.steps and algo.dev_every
        return pruning.checks(algo.steps, algo.dev_every, search.warmup, search.reduction) * search.prune

    @property
    def final_seeds(self) -> tuple[int, ...]:
        return self.search.final_seeds or tuple(self.request.config.seed + n for n in (1, 2, 3))

    def _job(self, run: Run, method: str, name: str) -> Job:
        cfg, folder = run.arm.config, self.request.out / "jobs" / name
        used = [part.stage for part in run.data]
        return Job(method=method, seed=cfg.seed, folder=folder, config=cfg, data=used, stages=run.stages)

    def _run(self, arm: Arm) -> Run:
        cfg = arm.config
        base = hub.base_model(cfg)
        part = self._preparer.training(cfg, base)
        trained = pipeline.rl(
            cfg, pipeline.sft(cfg, base, part.rows["sft"]), part.rows["rl"], part.rows["dev"]
        )
        return Run(arm.choices["algo"], arm, base, [part], list(trained.stages), None)

    def _check_settings(self) -> None:
        if len(self.request.arms) > 1:
            raise UserError(
                "A search starts from one arm and one seed. Search several values with "
                "search.space.KEY=A,B, and give the last comparison's seeds as search.final_seeds=[1,2,3]."
            )
        if (seed := self.request.config.seed) in self.final_seeds:
            raise UserError(f"search.final_seeds has {seed}, the seed of the trials. They must all be fresh.")
        for key, values in self.space.items():
            for value in values.extremes:
                try:
                    self.arm({key: value})
                except UserError as error:
                    if "every reward weight is 0" not in str(error):
                        raise UserError(f"search.space.{key} reaches {value}. {error}") from None

    def _check_objectives(self) -> None:
        languages = {problem.language for problem in data.load_problems(self._first.data[0].rows["dev"].path)}
        if not languages:
            raise UserError("There are no dev problems to search on. Raise data.dev_share.")
        for name in self.search.objectives:
            if (language := name.partition("_")[2]) and language not in languages:
                raise UserError(
                    f"The objective {name} needs dev problems in {language}: add a source to data.mix."
                )

    def _drop_inert(self) -> None:
        """What is known of the start holds for the whole space only if its causes are not searched too."""
        run, space = self._first, self.space
        if space.keys() & {"algo", "algo.name", "algo.scale_rewards"}:
            return
        settled = not any(key.startswith(_DECIDE_LENGTHS) for key in space)
        dropped = inert.inert(run, [key for key in space if settled or key != inert.ALPHA4], self._preparer)
        acting = space.keys() - dropped.keys()
        normalised = (settled or inert.ALPHA4 in acting) and inert.only_scale(run, acting, self._preparer)
        if inert.ALPHA1 in acting and normalised and run.arm.config.reward.alpha1 > 0:
            dropped[inert.ALPHA1] = f"{run.name} normalises rewards, so only the weights' ratios matter"
        self.notices += [f"{key} is held fixed: {why}." for key, why in sorted(dropped.items())]
        self.space = {key: values for key, values in space.items() if key not in dropped}
        if not self.space:
            raise UserError(" ".join(["Nothing is left to search.", *self.notices]))

    def _count(self) -> int:
        outside = [key for key, value in self.start.items() if value not in self.space[key]]
        self.notices += [
            f"Only the first trial has {key}={self.start[key]}: it is out of range." for key in outside
        ]
        size = math.prod(values.size for values in self.space.values()) + bool(outside)
        if size < self.search.trials:
            self.notices.append(f"There are only {size:.0f} settings to try, so only as many trials.")
        return int(min(size, self.search.trials))
