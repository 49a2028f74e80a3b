"""Search for settings on dev accuracy, then test the winner against the start on fresh seeds.

space.py     what is searched           journal.py   the Optuna study, and the next point
trials.py    a point as a job           pruning.py   when a trial stops itself
search.py    the whole, top to bottom   findings.py  the winner, and the report's sections
inert.py     weights that cannot matter
"""
