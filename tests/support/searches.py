"""Setting up searches, and reading them back as optuna-dashboard does."""

import contextlib
import sys

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from finsweep.store import Store
from finsweep.sweep.prepare import Preparer
from finsweep.sweep.request import read_request
from finsweep.sweep.tuning.trials import Trials

WEIGHTS = "+sweep=reward_weights"


def request_of(folder, *words):
    path = list(sys.path)
    with contextlib.chdir(folder):
        request = read_request("train", ["model=tiny", "out=out", *words], multirun=True)
    sys.path[:] = path
    request.out.mkdir(exist_ok=True)
    return request, Preparer(Store(request.config.store), {})


def trials_of(folder, *words):
    """A search, planned and not run."""
    return Trials(*request_of(folder, *words))


def study_in(out):
    storage = JournalStorage(JournalFileBackend(str(out / "optuna.log")))
    return optuna.load_study(study_name=None, storage=storage)
