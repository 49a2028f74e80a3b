"""The choice of trials and the findings, on objectives that are known in closed form."""

from statistics import fmean

from optuna.trial import TrialState
from optuna_dashboard import wsgi
from support.searches import WEIGHTS, study_in, trials_of

from finsweep.sweep.tuning import findings
from finsweep.sweep.tuning.journal import Journal


def fill(trials, scores, count=None):
    journal = Journal(trials)
    while len(journal.all()) < (count or trials.count):
        trial = journal.begin()
        journal.end(trial.number, TrialState.COMPLETE, {8: scores(*trial.user_attrs["point"].values())})
    return journal


def points(journal):
    return [trial.user_attrs["point"] for trial in journal.all()]


def test_draws_close_in_on_the_best_and_importance_names_the_weight(tmp_path):
    journal = fill(trials_of(tmp_path, WEIGHTS), lambda _, alpha3: (1 - abs(alpha3 - 0.7),))
    assert points(journal)[0] == {"reward.alpha2": 1.0, "reward.alpha3": 0.1}
    values = [trial.value for trial in journal.all()]
    assert fmean(values[-8:]) > fmean(values[:8]) + 0.1
    shares = journal.importance(0)
    assert shares["reward.alpha3"] > 2 * shares["reward.alpha2"]


def test_a_journal_left_by_a_kill_goes_on_with_the_same_draws(tmp_path):
    folders = [tmp_path / name for name in ("whole", "killed")]
    whole, killed = (trials_of(f.mkdir() or f, WEIGHTS, "search.trials=7") for f in folders)
    fill(killed, lambda a, b: (a * b,), count=5)
    log = killed.request.out / "optuna.log"
    log.write_bytes(log.read_bytes() + b'{"op_code":4,"wor')
    log.with_name("optuna.log.lock").symlink_to(log)
    assert points(fill(killed, lambda a, b: (a * b,))) == points(fill(whole, lambda a, b: (a * b,)))


def test_a_small_space_is_tried_once_over(tmp_path):
    trials = trials_of(tmp_path, "search.space.algo.samples=2,4,6", "search.space.algo.beta=0,0.04")
    tried = points(fill(trials, lambda samples, beta: (samples / 10,)))
    assert len(tried) == len({tuple(point.values()) for point in tried}) == 7  # The start is out of range.


def test_several_objectives_give_a_pareto_front(tmp_path):
    both = "search.objectives=[dev/accuracy_en,dev/accuracy_zh]"
    trials = trials_of(tmp_path, WEIGHTS, "data=ledger_bilingual", both, "search.trials=12")
    journal = fill(trials, lambda alpha2, alpha3: (alpha3 * alpha2 / 2, (1 - alpha3) * alpha2 / 2))
    history, front, importance = findings.sections(trials, journal)
    scores = {t.number: t.values for t in journal.all()}
    unbeaten = [n for n, (a, b) in scores.items() if not any(x > a and y > b for x, y in scores.values())]
    assert [row["Trial"] for row in front["table"]] == unbeaten and 1 < len(unbeaten) < 12
    assert findings.winner(journal).params["reward.alpha2"] == max(
        p["reward.alpha2"] for p in points(journal)
    )
    assert set(importance["table"][0]) == {"Setting", "dev/accuracy_en", "dev/accuracy_zh"}
    assert (trials.request.out / history["figure"]).read_text().startswith("<?xml")


def test_optuna_dashboard_opens_the_journal(tmp_path):
    trials = trials_of(tmp_path, WEIGHTS, "search.trials=3")
    fill(trials, lambda a, b: (a * b,))
    from optuna_dashboard._storage_url import get_storage

    app = wsgi(get_storage(str(trials.request.out / "optuna.log")))
    asked = {"REQUEST_METHOD": "GET", "PATH_INFO": "/api/studies/0", "wsgi.errors": None}
    page = b"".join(app(asked, lambda *_: None)).decode()
    assert page.count('"state": "Complete"') >= 3 and "reward.alpha3" in page
    assert len(study_in(trials.request.out).trials) == 3
