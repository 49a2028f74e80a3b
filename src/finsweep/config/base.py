"""What every section of the config shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Unkeyed:
    """Marks a setting that cannot change a result, as in `Annotated[int, Unkeyed]`."""


class Section(BaseModel):
    """A group of settings. The docstring under a field is its description."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        validate_by_name=True,
        defer_build=True,
    )

    def identity(self) -> dict[str, Any]:
        """The settings that can change a result, which go into a stage's key."""
        fields = type(self).model_fields
        return {name: _identity(value) for name, value in self if Unkeyed not in fields[name].metadata}


def _identity(value: Any) -> Any:
    if isinstance(value, Section):
        return value.identity()
    if isinstance(value, dict):
        return {key: _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return value
