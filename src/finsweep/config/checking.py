"""Validation whose errors name the key and the valid choices."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from finsweep.config.base import Section
from finsweep.errors import UserError, unknown

S = TypeVar("S", bound=Section)


def validate(schema: type[S], values: Any, *place: str) -> S:
    """`place` is the key that `values` stand under."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise UserError(
            "\n".join(dict.fromkeys(_explain(schema, e, place) for e in error.errors()))
        ) from None


def _explain(schema: type[Section], error: Any, place: tuple[str, ...]) -> str:
    path, section = [*place, *map(str, error["loc"])], _follow(schema, error["loc"])
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        prefix = key.removesuffix(path[-1])
        names = [prefix + (field.alias or name) for name, field in section.model_fields.items()]
        return str(unknown("setting", key, names))
    if error["type"] == "value_error":
        cause = error["ctx"]["error"]
        return str(cause) if isinstance(cause, UserError) or not key else f"{key}: {cause}"
    given = "" if isinstance(error["input"], dict) else f"={error['input']!r}"
    return f"{key}{given}: {error['msg']}"


def _follow(schema: type[Section], location: tuple[str | int, ...]) -> type[Section]:
    """The section that holds the last part of `location`."""
    for part in location[:-1]:
        if field := schema.model_fields.get(str(part)):
            schema = next(_sections(field.annotation), schema)
    return schema


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for part in get_args(annotation):
        yield from _sections(part)
