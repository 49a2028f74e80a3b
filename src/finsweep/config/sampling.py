"""How responses are drawn from a model."""

from pydantic import Field

from finsweep.config.base import Section


class Sampling(Section):
    """The model's own generation config never overrides these."""

    max_new_tokens: int = Field(1024, gt=0)
    """A response that reaches this length is cut off, and wrong."""
    temperature: float = Field(0.0, ge=0)
    """0 is greedy."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample from the likeliest tokens that hold this much probability."""
    samples: int = Field(1, gt=0)
    """Responses per problem."""
