"""The rows of a write or a merge: files, or data in Python."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypedDict

from ebro import _options
from ebro._data import Data, as_stream
from ebro._lazy import pa
from ebro._rows import Columns
from ebro._types import ColumnType, to_arrow_type
from ebro.errors import InvalidArgumentError


class FileOptions(TypedDict, total=False):
    """How files are read. See `ebro.write`."""

    format: Literal["csv", "tsv", "json", "parquet", "arrow"] | None
    rename: Mapping[str, str] | None
    allow_missing: bool
    allow_empty: bool
    column_types: Mapping[str, ColumnType] | None
    encoding: str | None
    delimiter: str | None
    skip_rows: int | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None


def _paths_in(data: Data) -> list[bytes]:
    items = data if isinstance(data, list | tuple) else [data]
    is_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fsencode(item) for item in items] if is_paths else []


@contextmanager
def as_source(
    data: Data, options: Mapping[str, Any], columns: Columns, own: str = ""
) -> Iterator[object]:
    """Yield what the native module takes as rows.

    The options for files are refused for other data, but for one that the caller has as its `own`.
    """
    if paths := _paths_in(data):
        types = {
            name: to_arrow_type(kind) for name, kind in (options.get("column_types") or {}).items()
        }
        yield _options.Files(
            paths,
            options.get("format"),
            dict(options.get("rename") or {}),
            options.get("allow_missing", False),
            options.get("allow_empty", False),
            pa.schema(types),
            *(
                options.get(key)
                for key in ("encoding", "delimiter", "skip_rows", "decimal", "date_order")
            ),
        )
        return
    if given := [key for key in FileOptions.__annotations__ if key != own and options.get(key)]:
        raise InvalidArgumentError(f"{given[0]} is an option for files, and the data is not files")
    with as_stream(data, columns) as rows:
        yield rows
