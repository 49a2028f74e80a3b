"""A spending cap, and a request to stop, for all the calls that share it."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from finsweep.disk import append_lines, read_lines
from finsweep.errors import Stopped


class Budget:
    """`setting` names the cap in messages. With a `journal`, what earlier runs spent counts too."""

    def __init__(
        self, cap: float | None = None, setting: str = "max_usd", journal: Path | None = None
    ) -> None:
        self.cap, self._setting, self._journal = cap, setting, journal
        self.usd: float = sum(read_lines(journal)) if journal else 0.0
        self._held: list[float] = []
        self._stopped = ""
        self._lock = threading.Lock()

    @asynccontextmanager
    async def holding(self, most: float) -> AsyncIterator[None]:
        """Set aside the most that a call can cost, so that those in flight cannot pass the cap together."""
        while not self._hold(most):
            await asyncio.sleep(0.01)
        try:
            yield
        finally:
            with self._lock:
                self._held.remove(most)

    def _hold(self, most: float) -> bool:
        with self._lock:
            self.check()
            if self.cap is None or not most or self.usd + sum(self._held) + most <= self.cap:
                self._held.append(most)
                return True
            if self._held:
                return False
            why = f"The next call could pass {self._setting}={self.cap:g} (${self.usd:.4f} spent)."
            raise self.stop(why + " Raise it to go on." * bool(self._journal))

    def pay(self, usd: float) -> None:
        with self._lock:
            self.usd += usd
            if self._journal and usd:
                append_lines(self._journal, [usd])

    def stop(self, why: str) -> Stopped:
        """Let no further call start. Returns the error to raise."""
        self._stopped = self._stopped or f"{why} Replies so far are saved; the same command continues."
        return Stopped(self._stopped)

    def check(self) -> None:
        if self._stopped:
            raise Stopped(self._stopped)
