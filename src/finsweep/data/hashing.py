"""Names and shuffles that are the same in every process."""

import hashlib


def digest(*parts: object) -> str:
    """A short name for `parts`."""
    return hashlib.blake2b("\x1f".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def position(*parts: object) -> float:
    """Where `parts` fall in [0, 1): a shuffle that does not depend on what else is shuffled."""
    return int(digest(*parts), 16) / 16**16
