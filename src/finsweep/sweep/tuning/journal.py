"""The Optuna study, in a journal file that is safe on a shared disk. Only the search's process writes it."""

import math
import warnings
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from finsweep.disk import append_lines
from finsweep.launch.pruning import Scores
from finsweep.store import digest
from finsweep.sweep.tuning.space import Point, Range
from finsweep.sweep.tuning.trials import Trials

FILE = "optuna.log"
_GUIDED_DRAWS = 10
"""After this many draws of points that were tried already, the next are made at random."""


class Journal:
    """The caller holds the lock on the sweep's folder."""

    def __init__(self, trials: Trials) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._trials, self._objectives = trials, trials.search.objectives
        self._distributions = {key: _distribution(values) for key, values in trials.space.items()}
        path = trials.request.out / FILE
        Path(f"{path}.lock").unlink(missing_ok=True)  # A killed search may have left it, and half a line.
        append_lines(path, [])
        self._storage = JournalStorage(JournalFileBackend(str(path)))
        self._study = self._create(storage=self._storage, study_name=trials.name, load_if_exists=True)
        if self._study.metric_names is None:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                self._study.set_metric_names(list(self._objectives))

    def all(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states or None)

    def front(self) -> list[FrozenTrial]:
        return self._study.best_trials if self.all(TrialState.COMPLETE) else []

    def begin(self) -> FrozenTrial:
        """Add the next trial. It is one record, so a kill cannot leave a trial without its settings."""
        point = self._draw() if self.all() else self._trials.start
        params = {key: value for key, value in point.items() if value in self._trials.space[key]}
        distributions = {key: self._distributions[key] for key in params}
        self._study.add_trial(
            optuna.create_trial(
                state=TrialState.RUNNING,
                params=params,
                distributions=distributions,
                user_attrs={"point": point},
            )
        )
        return self.all()[-1]

    def end(self, number: int, state: TrialState, curve: dict[int, Scores], cause: str = "") -> FrozenTrial:
        """Optuna keeps one curve a trial, so ours, with every objective, is kept beside it."""
        study = self._storage.get_study_id_from_name(self._trials.name)
        trial = self._storage.get_trial_id_from_study_id_trial_number(study, number)
        for step, scores in curve.items() if len(self._objectives) == 1 else ():
            self._storage.set_trial_intermediate_value(trial, step, scores[0])
        self._storage.set_trial_user_attr(trial, "curve", [[step, *scores] for step, scores in curve.items()])
        self._storage.set_trial_user_attr(trial, "cause", cause)
        values = curve[max(curve)] if state == TrialState.COMPLETE else None
        self._storage.set_trial_state_values(trial, state, values)
        return self.all()[number]

    def forget(self) -> None:
        optuna.delete_study(study_name=self._trials.name, storage=self._storage)

    def importance(self, objective: int) -> dict[str, float]:
        """Each setting's share, by PED-ANOVA; nothing if too few trials differ.

        Most trials end early, so they are ranked: first by how far they came, then by their last score.
        """
        ended = [t for t in self._in_range() if t.state in (TrialState.COMPLETE, TrialState.PRUNED)]
        lasts = [(t.state == TrialState.PRUNED, *t.user_attrs["curve"][-1]) for t in ended]
        merits = [(step if pruned else math.inf, scores[objective]) for pruned, step, *scores in lasts]
        ranks = sorted(set(merits))
        if len(ended) < 4 or len(ranks) < 2:
            return {}
        study = optuna.create_study(direction="maximize")
        study.add_trials(
            optuna.create_trial(params=t.params, distributions=t.distributions, value=ranks.index(merit))
            for t, merit in zip(ended, merits, strict=True)
        )
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
            return optuna.importance.get_param_importances(study, evaluator=evaluator)

    def _create(self, **options: object) -> optuna.Study:
        return optuna.create_study(directions=["maximize"] * len(self._objectives), **options)  # type: ignore[arg-type]

    def _in_range(self) -> Sequence[FrozenTrial]:
        return [trial for trial in self.all() if len(trial.params) == len(self._distributions)]

    def _draw(self) -> Point:
        """A point that no trial has had. Seeded by the trial's number, so a restart changes no draw."""
        search, tried = self._trials.search, [trial.user_attrs["point"] for trial in self.all()]
        scratch = self._create()
        scratch.add_trials(self._in_range())
        for attempt in count():
            seed = int(digest([search.seed, len(tried), attempt])[:8], 16)
            at_random = (
                min(10, max(4, self._trials.count // 3)) if attempt < _GUIDED_DRAWS else len(tried) + 1
            )
            scratch.sampler = optuna.samplers.TPESampler(n_startup_trials=at_random, seed=seed)
            trial = scratch.ask(self._distributions)
            point = {key: self._trials.space[key].tidy(value) for key, value in trial.params.items()}
            if point not in tried:
                break
            scratch.tell(trial, state=TrialState.FAIL)
        return point


def _distribution(values: Range) -> BaseDistribution:
    if values.choices:
        return CategoricalDistribution(values.choices)
    if values.whole:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)
