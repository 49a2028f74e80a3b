"""What detached and Slurm processes run: `python -m finsweep.sweep job|report|sweep FOLDER`."""

import sys
from pathlib import Path

from finsweep.sweep import collect, run, slurm

if __name__ == "__main__":
    what, folder = sys.argv[1], Path(sys.argv[2])
    if what == "report":
        slurm.mark_dead(folder)
        print(collect.finish(folder))
    else:
        sys.exit({"job": slurm.run_job, "sweep": run.resume}[what](folder))
