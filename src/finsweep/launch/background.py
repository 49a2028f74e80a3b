"""`launch.detach`: hand work to a process that outlives the shell."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from finsweep.errors import exit_status


def detach(work: Callable[[], int], out: Path, import_path: Sequence[str]) -> None:
    """Run `work` with its output in `out/log.txt`, and its code taken from `import_path`."""
    path = os.pathsep.join(filter(None, [*import_path, os.environ.get("PYTHONPATH")]))
    with (out / "log.txt").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-uPm", __name__],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    assert process.stdin
    with process.stdin:
        pickle.dump(work, process.stdin)


if __name__ == "__main__":
    sys.exit(exit_status(pickle.load(sys.stdin.buffer)))
