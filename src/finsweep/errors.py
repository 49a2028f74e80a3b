"""The failures that commands report in one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Bad input. The message names the cause and, where it can, the fix."""


class Unavailable(UserError):
    """A data set or model is gated or out of reach. The message says how to get it."""


class Stopped(RuntimeError):
    """Work ended early with nothing lost: the same command continues it."""


def unknown(what: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is not among `choices`."""
    names = sorted(choices)
    hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, names, n=1))
    return UserError(f"Unknown {what} '{name}'.{hint} Valid choices: {', '.join(names)}.")
