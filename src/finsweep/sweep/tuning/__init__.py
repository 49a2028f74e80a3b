"""Search for settings on dev accuracy, then test the winner against the start on fresh seeds.

space.py     what is searched           journal.py   the Optuna study, and the next point
trials.py    a point as a job           findings.py  the winner, and the report's sections
search.py    the whole, top to bottom
"""
