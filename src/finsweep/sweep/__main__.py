"""`python -m finsweep.sweep FOLDER` writes a sweep's report, once its jobs have left a cluster's queue."""

import sys
from pathlib import Path

from finsweep.launch.liveness import statuses
from finsweep.sweep.collect import finish
from finsweep.sweep.manifest import Manifest

if __name__ == "__main__":
    out = Path(sys.argv[1])
    jobs = Manifest.load(out).load_jobs(out)
    for job, (status, _) in zip(jobs, statuses(jobs), strict=True):
        if status.state in ("failed", "stopped"):
            job.died(status.cause)
    print(finish(out))
