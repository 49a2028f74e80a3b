"""What every section of the config shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Unkeyed:
    """Marks a setting that cannot change a result, as in `Annotated[int, Unkeyed]`."""


class KeyedIfChanged:
    """Marks a setting that enters keys only when it differs from its default, so adding it reran nothing."""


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
        return {
            name: _identity(getattr(self, name))
            for name, field in type(self).model_fields.items()
            if Unkeyed not in field.metadata
            and not (KeyedIfChanged in field.metadata and getattr(self, name) == field.default)
        }


def _identity(value: Any) -> Any:
    if isinstance(value, Section):
        return value.identity()
    if isinstance(value, dict):
        return {key: _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return value
