"""Each W&B run is logged by a process of its own.

The work does not wait for W&B to start, a hung call can be abandoned, and a job that is killed outright is
still marked as failed.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from finsweep.config.root import WandbConfig
from finsweep.tracking.run import Identity, Run, set_up

OUTAGE_SECONDS = 300
"""For this long after W&B failed to answer, the sweep's other runs go offline without asking it."""
_LOCAL_SECONDS = 60
"""What a tracker may spend, beyond its waits for the service, once the work has ended."""


class Ending:
    """How the work ended, as the tracker's process learns of it."""

    def __init__(self, pipe: Connection) -> None:
        self.state = "failed"
        self._known = threading.Event()
        threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        return self._known.wait(seconds)

    def _listen(self, pipe: Connection) -> None:
        patience = 2.0 * _LOCAL_SECONDS
        with suppress(EOFError, OSError):
            self.state, patience = pipe.recv()
        self._known.set()
        time.sleep(patience)
        os._exit(1)


Script = Callable[[Run, Ending], None]
"""Logs all of a run from local records. If W&B fails, it is called again with an offline run."""


class Tracker:
    """Keeps the run's files in `folder`. The runs of a sweep share `outage`, a file's path."""

    def __init__(
        self, cfg: WandbConfig, folder: Path, identity: Identity, script: Script, outage: Path
    ) -> None:
        self._cfg = cfg
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._pipe, theirs = context.Pipe()
        arguments = (cfg, folder, identity, script, outage, theirs, self._pipe)
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        if cfg.mode != "disabled" and (cfg.mode, os.environ.get("WANDB_MODE")) != ("auto", "disabled"):
            with suppress(OSError):
                self._process.start()
        theirs.close()

    def finish(self, state: str, upload_seconds: float = 0) -> str:
        """End the run. Returns its address or offline folder; nothing if it was not logged."""
        with self._pipe, suppress(EOFError, OSError):
            self._pipe.send((state, 2 * self._cfg.timeout + _LOCAL_SECONDS + upload_seconds))
            return self._pipe.recv()
        return ""


def _serve(
    cfg: WandbConfig,
    folder: Path,
    identity: Identity,
    script: Script,
    outage: Path,
    pipe: Connection,
    other_end: Connection,
) -> None:
    other_end.close()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)  # These are for the work, whose end we hear of.
    ending = Ending(pipe)

    def log(online: bool) -> str:
        run = Run(cfg, folder, identity, online=online)
        _harmlessly(lambda: script(run, ending))
        ending.wait()
        run.finish(ending.state)
        return run.location

    mode, location = _harmlessly(lambda: set_up(cfg, folder, identity)), None
    if mode == "online" and not (outage.exists() and time.time() - outage.stat().st_mtime < OUTAGE_SECONDS):
        location = _harmlessly(lambda: log(online=True))
        if not location:
            print("W&B did not take this run, so it is logged offline.", file=sys.stderr, flush=True)
            outage.touch()
    if mode != "disabled" and not location:
        location = _harmlessly(lambda: log(online=False))
    with suppress(OSError):
        pipe.send(location or "")
    os._exit(0)


def _harmlessly(work: Callable[[], str | None]) -> str | None:
    try:
        return work()
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
        return None
