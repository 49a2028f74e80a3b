"""Weights & Biases. It only mirrors local records, so no failure here may fail a run."""

import netrc
import os
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from finsweep.config.root import WandbConfig

STEP = "step"


def mode(cfg: WandbConfig) -> str:
    """`online`, `offline` or `disabled`."""
    chosen = os.environ.get("WANDB_MODE", "auto") if cfg.mode == "auto" else cfg.mode
    if chosen != "auto":
        return chosen if chosen in ("online", "disabled") else "offline"
    return "online" if _logged_in() else "offline"


def _logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlsplit(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False


class Run:
    """One W&B run, with its files in `folder`. Started again with the same id, it is still one run."""

    def __init__(self, cfg: WandbConfig, folder: Path, **identity: Any) -> None:
        self._run: Any = None
        self.location = ""
        """The run's address, or the folder to sync."""
        for attempt in {"online": ("online", "offline"), "offline": ("offline",)}.get(mode(cfg), ()):
            with _harmless():
                self._start(cfg, folder, attempt, identity)
                break

    def _start(self, cfg: WandbConfig, folder: Path, how: Any, identity: dict[str, Any]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # An offline run cannot be continued. The caller logs everything again from local records.
        shutil.rmtree(folder / "wandb", ignore_errors=True)
        settings = wandb.Settings(
            console="off",  # A library may print a prompt.
            silent=True,
            disable_git=True,
            save_code=False,
            init_timeout=cfg.timeout,
            finish_timeout=cfg.timeout,
        )
        self._run = wandb.init(
            project=cfg.project or os.environ.get("WANDB_PROJECT", "finsweep"),
            entity=cfg.entity,
            tags=cfg.tags,
            dir=folder,
            mode=how,
            resume="allow" if how == "online" else None,
            reinit="create_new",
            settings=settings,
            **identity,
        )
        self._run.define_metric("*", step_metric=STEP)
        self.location = self._run.url if how == "online" else str(Path(self._run.dir).parent)

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if self._run:
            with _harmless():
                self._run.log({STEP: step} | metrics)

    def summarise(self, values: dict[str, Any]) -> None:
        if self._run:
            with _harmless():
                self._run.summary.update(values)

    def finish(self, *, ok: bool) -> None:
        if self._run:
            with _harmless():
                self._run.finish(exit_code=0 if ok else 1)


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
