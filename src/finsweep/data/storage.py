"""Problems on disk: Parquet, one column per field."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from finsweep.errors import UserError
from finsweep.records import Problem

FORMAT = b"1"
_KEY = b"finsweep.problems"
_FIELDS = [field.name for field in fields(Problem)]


def write_problems(path: str | Path, problems: Iterable[Problem]) -> None:
    """Equal problems give equal bytes, under one version of pyarrow."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"options": pa.list_(pa.string()), "multiple": pa.bool_(), "private": pa.bool_()}
    schema = pa.schema([(name, types.get(name, pa.large_string())) for name in _FIELDS], {_KEY: FORMAT})
    rows = list(problems)
    table = pa.table({name: [getattr(row, name) for row in rows] for name in _FIELDS}, schema=schema)
    pq.write_table(table, path, compression="zstd")


def load_problems(path: str | Path) -> list[Problem]:
    """What `write_problems` wrote."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        if (file.schema_arrow.metadata or {}).get(_KEY) != FORMAT:
            raise UserError(f"{path} does not hold finsweep problems in format {FORMAT.decode()}.")
        return [Problem(**row | {"options": tuple(row["options"])}) for row in file.read().to_pylist()]
