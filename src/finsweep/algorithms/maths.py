"""Statistics over the last dimension that leave out NaN, which marks an ungraded rollout."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def count(x: "Tensor") -> "Tensor":
    return (~x.isnan()).sum(-1, keepdim=True)


def centred(x: "Tensor") -> "Tensor":
    """`x` less its mean. Taking off the median first makes equal values exactly 0."""
    x = x - x.nanmedian(-1, keepdim=True).values
    return x - x.nanmean(-1, keepdim=True)


def spread(x: "Tensor") -> "Tensor":
    """The sample standard deviation, plus TRL's 1e-4, so that it can be divided by."""
    return (centred(x).square().nansum(-1, keepdim=True) / (count(x) - 1).clamp(min=1)).sqrt() + 1e-4
