"""Each W&B run is logged by a process of its own, forked from the one that does the work.

The work does not wait for W&B to start, a hung call can be abandoned, and a job that is killed outright is
still marked as failed.
"""

import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from mmap import mmap
from multiprocessing.connection import Pipe, wait
from pathlib import Path

from finsweep.config.root import WandbConfig
from finsweep.tracking.run import Identity, WandbRun, set_up

OUTAGE_SECONDS = 300
"""For this long after W&B failed to answer, the sweep's other runs go offline without asking it."""
_LOCAL_SECONDS = 120
"""What logging may take once the work has ended, beyond its waits for the service."""


class Ending:
    """How the work ended. Its end closes a pipe, which the kernel does too when a process is killed."""

    def __init__(self) -> None:
        self.heard, self.told = Pipe(duplex=False)
        self._words = mmap(-1, 64)
        self._write("failed", 0)

    def tell(self, state: str, upload_seconds: float) -> None:
        self._write(state, upload_seconds)
        self.told.close()

    def wait(self, seconds: float | None = None) -> bool:
        return self.heard.poll(seconds)

    @property
    def state(self) -> str:
        return self._words[:].decode().split()[0]

    @property
    def upload_seconds(self) -> float:
        return float(self._words[:].split()[1])

    def _write(self, state: str, upload_seconds: float) -> None:
        self._words[:] = f"{state} {upload_seconds:.0f}".ljust(64).encode()


Script = Callable[[WandbRun, Ending], None]
"""Logs all of a run from local records. If W&B fails, it is called again with an offline run."""


class Tracker:
    """Keeps the run's files in `folder`. The runs of a sweep share `outage`, a file's path."""

    def __init__(
        self, cfg: WandbConfig, folder: Path, identity: Identity, script: Script, outage: Path
    ) -> None:
        self._cfg, self._folder, self._identity, self._script = cfg, folder, identity, script
        self._outage, self._ending, self._pid = outage, Ending(), os.getpid()
        self._child: _Child | None = None
        if cfg.mode != "disabled" and (cfg.mode, os.environ.get("WANDB_MODE")) != ("auto", "disabled"):
            with suppress(OSError):
                self._child = _Child(self._supervise)

    def finish(self, state: str, upload_seconds: float = 0) -> str:
        """End the run. Returns its address or offline folder; nothing if it was not logged."""
        self._ending.tell(state, upload_seconds)
        return (self._child and self._child.result()) or ""

    def _supervise(self) -> str | None:
        """A client that has failed cannot start the same run again, so each try gets a fresh process."""
        self._ending.told.close()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)  # These are for the work, whose end we hear of.
        # An offline run cannot be continued, so everything is logged again.
        shutil.rmtree(self._folder / "wandb", ignore_errors=True)
        outage = self._outage
        if not (outage.exists() and time.time() - outage.stat().st_mtime < OUTAGE_SECONDS):
            if (location := self._try(may_connect=True)) is not None:
                return location
            print("W&B did not take this run, so it is logged offline.", file=sys.stderr, flush=True)
            outage.touch()
        return self._try(may_connect=False)

    def _try(self, *, may_connect: bool) -> str | None:
        child = _Child(lambda: self._log(may_connect))
        wait([child.pipe, self._ending.heard])
        return child.result(2 * self._cfg.timeout + _LOCAL_SECONDS + self._ending.upload_seconds)

    def _log(self, may_connect: bool) -> str:
        mode = set_up(self._cfg, self._folder, self._identity)
        if mode == "disabled":
            return ""
        run = WandbRun(
            self._cfg, self._folder, self._identity, self._pid, online=may_connect and mode == "online"
        )
        self._script(run, self._ending)
        self._ending.wait()
        run.finish(self._ending.state)
        return run.location


class _Child:
    """A forked process. Unlike multiprocessing's, it never keeps its parent from exiting."""

    def __init__(self, work: Callable[[], str | None]) -> None:
        self.pipe, theirs = Pipe(duplex=False)
        sys.stdout.flush()
        self._pid = os.fork()
        if not self._pid:
            try:
                theirs.send(work())
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        theirs.close()

    def result(self, seconds: float | None = None) -> str | None:
        """What the work returned. None if it failed, or if it took longer and was killed."""
        result = None
        with self.pipe, suppress(EOFError):
            result = self.pipe.recv() if self.pipe.poll(seconds) else None
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        return result
