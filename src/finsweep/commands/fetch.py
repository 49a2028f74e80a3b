"""`finsweep fetch`: download all that a sweep reads, and run nothing."""

from finsweep.stages.model import fetch_weights
from finsweep.sweep.request import Request
from finsweep.sweep.run import make_plan


def run(request: Request) -> None:
    planned = make_plan(request, build_corpora=False)
    for each in planned.runs:
        fetch_weights(each.base)
    names = [*(r.arm.config.model.name for r in planned.runs), *(p.stage.label for p in planned.prepared())]
    print(f"Ready for offline use: {', '.join(dict.fromkeys(names))}.")
