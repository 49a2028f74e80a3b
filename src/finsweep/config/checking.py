"""Validation whose errors name the key and the valid choices."""

from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from finsweep.config.base import Section
from finsweep.errors import UserError, unknown

S = TypeVar("S", bound=Section)


def validate(schema: type[S], values: Any) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise UserError("\n".join(dict.fromkeys(_explain(schema, e) for e in error.errors()))) from None


def _explain(schema: type[Section], error: Any) -> str:
    path, section = _follow(schema, error["loc"])
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        prefix = key.removesuffix(path[-1])
        names = [prefix + (field.alias or name) for name, field in section.model_fields.items()]
        return str(unknown("setting", key, names))
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    given = "" if isinstance(error["input"], dict) else f"={error['input']!r}"
    return f"{key}{given}: {error['msg']}"


def _follow(schema: type[Section], location: tuple[str | int, ...]) -> tuple[list[str], type[Section]]:
    """The key at `location`, without the tags of unions, and the section that holds its last part."""
    path: list[str] = []
    inside, holder = [schema], schema
    for part in map(str, location):
        if len(inside) > 1 and (tagged := [s for s in inside if _tag(s) == part]):
            inside = tagged
            continue
        path.append(part)
        if inside:
            holder = inside[0]
            if part in holder.model_fields:
                inside = _sections(holder.model_fields[part].annotation)
    return path, holder


def _tag(section: type[Section]) -> Any:
    return getattr(section.model_fields.get("name"), "default", None)


def _sections(annotation: Any) -> list[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for part in get_args(annotation) for section in _sections(part)]
