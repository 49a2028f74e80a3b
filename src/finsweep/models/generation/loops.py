"""A greedy sequence that repeats itself mostly does so to the end, and one pass can check that guess."""

MOST_LIVE = 4
"""With more sequences in a batch, decoding one more costs too little to be worth a pass."""
CHECK_EVERY = 16
_LEAST_REPEATED, _LEAST_LEFT = 64, 128
_TOKENS_PER_STEP = 8
"""A pass reads at least this many tokens in the time that decoding takes for one."""


def guess(prompt_length: int, written: list[int], most: int) -> list[int]:
    """The rest of a sequence that has fallen into a loop; nothing if it has not, or a pass would not pay."""
    left = most - len(written)
    if left < _LEAST_LEFT or prompt_length + most > _TOKENS_PER_STEP * left:
        return []
    for period in range(1, len(written) // 2 + 1):
        span = max(period, _LEAST_REPEATED)
        if written[-span:] == written[-span - period : -period]:
            return (written[-period:] * (left // period + 1))[:left]
    return []
