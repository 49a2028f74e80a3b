"""Corpora of verified reasoning, made by a teacher model from any source.

    problems -> filters -> recipe (fincot | dianjin | translate | compliance) -> splits and a card

A recipe is plain code for one row. Rows run side by side in threads, and every reply is cached, so a build
resumes by running again.
"""

VERSION = 2
"""Raised whenever the same replies would give another corpus."""
