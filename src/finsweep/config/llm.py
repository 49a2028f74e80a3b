"""Where calls to a language model go, and who judges responses."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from finsweep.config.base import Section, Unkeyed


class Endpoint(Section):
    """A model behind an OpenAI-compatible API."""

    # A key pasted into the wrong setting must not come back in the error message.
    model_config = ConfigDict(hide_input_in_errors=True)

    model: str | None = None
    """The model's name at the endpoint."""
    base_url: str | None = None
    """Where text is sent, such as `http://127.0.0.1:8000/v1`. OPENAI_BASE_URL is ignored."""
    api_key_env: Annotated[str | None, Unkeyed] = None
    """The environment variable that holds the key. Unset: OPENAI_API_KEY for OpenAI itself, else no key."""
    max_tokens: int = Field(1024, gt=0)
    """The longest reply, reasoning included, unless a request sets its own."""
    temperature: float | None = Field(0.0, ge=0)
    """Used unless a request sets its own."""
    reasoning_model: bool = False
    """Send `max_completion_tokens` and no sampling settings, as OpenAI's reasoning models require."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further fields for every request, such as `reasoning_effort`."""

    concurrency: Annotated[int, Unkeyed] = Field(16, gt=0, le=1000)
    """Calls in flight at once, per process."""
    timeout: Annotated[float, Unkeyed] = Field(120.0, gt=0)
    """Seconds that one attempt may take."""
    deadline: Annotated[float, Unkeyed] = Field(300.0, gt=0)
    """Seconds that one call may take over all its attempts."""
    attempts: Annotated[int, Unkeyed] = Field(6, gt=0)
    """Tries per call when the endpoint is busy or faulty."""
    backoff: Annotated[float, Unkeyed] = Field(1.0, ge=0)
    """Seconds before the first retry. The wait doubles each time."""
    input_price: Annotated[float | None, Unkeyed] = Field(None, ge=0)
    """US dollars per million prompt tokens."""
    output_price: Annotated[float | None, Unkeyed] = Field(None, ge=0)
    """US dollars per million response tokens."""
    max_usd: Annotated[float | None, Unkeyed] = Field(None, ge=0)
    """Stop before a process spends more than this. Needs both prices."""

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("base_url must look like http://127.0.0.1:8000/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("base_url cannot hold credentials or a query; name the key with api_key_env")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("api_key_env is the name of an environment variable (MY_KEY), not the key")
        return name

    @model_validator(mode="after")
    def _cap_can_be_enforced(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, or neither")
        if self.max_usd is not None and self.input_price is None:
            raise ValueError("max_usd cannot be enforced without input_price and output_price")
        return self

    def usd(self, prompt_tokens: float, response_tokens: float) -> float | None:
        """What these tokens cost, or None where no price is set."""
        if self.input_price is None or self.output_price is None:
            return None
        return (prompt_tokens * self.input_price + response_tokens * self.output_price) / 1e6


class JudgeConfig(Endpoint):
    """Who decides whether an answer is right and its reasoning sound."""

    name: Literal["rules", "openai"] = "rules"
    """`rules` sends nothing anywhere. `openai` asks the endpoint where the rules are not certain."""

    @model_validator(mode="after")
    def _endpoint_matches_name(self) -> Self:
        if self.name == "openai" and not (self.model and self.base_url):
            raise ValueError("judge=openai needs judge.model and judge.base_url")
        if self.name == "rules" and (self.model or self.base_url):
            raise ValueError("judge.model and judge.base_url have no effect without judge=openai")
        return self

    def identity(self) -> dict[str, Any]:
        return super().identity() if self.name == "openai" else {"name": self.name}
