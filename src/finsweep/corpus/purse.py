"""One spending cap for all the models of a build, and for all its runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from finsweep.disk import append_lines, read_lines
from finsweep.errors import Stopped


class Purse:
    def __init__(self, cap: float | None = None, journal: Path | None = None) -> None:
        self.cap, self._journal = cap, journal
        self.usd: float = sum(read_lines(journal)) if journal else 0.0
        self._held: list[float] = []
        self._closed: str | None = None
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, most: float) -> Iterator[None]:
        """Set aside the most that a call can cost, so that those in flight cannot pass the cap together."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._held or self._allows(most))
            if not (self._closed or self._allows(most)):
                self.close(
                    f"The next call could pass corpus.max_usd={self.cap:g} (${self.usd:.4f} spent). "
                    "Replies so far are saved; with a higher cap the same command continues."
                )
            if self._closed:
                raise Stopped(self._closed)
            self._held.append(most)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(most)
                self._changed.notify_all()

    def pay(self, usd: float) -> None:
        with self._changed:
            self.usd += usd
            if self._journal and usd:
                append_lines(self._journal, [usd])

    def close(self, why: str) -> None:
        """Let no further call start."""
        with self._changed:
            self._closed = self._closed or why
            self._changed.notify_all()

    def _allows(self, most: float) -> bool:
        return self.cap is None or not most or self.usd + sum(self._held) + most <= self.cap
