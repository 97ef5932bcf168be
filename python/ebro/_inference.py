"""Columns of Python values that have no annotation to give their type."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ebro._lazy import pa
from ebro.errors import DeltaError, SchemaMismatchError


@contextmanager
def converting() -> Iterator[None]:
    try:
        yield
    except DeltaError:
        raise
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise SchemaMismatchError(f"the data cannot be converted to Arrow: {error}") from error


def infer_column(name: str, values: Any) -> Any:
    if not isinstance(values, list | tuple):
        return values
    kinds = check_kinds(name, values, keeps_nanoseconds=True)
    try:
        array = pa.array(values)
        if pa.types.is_timestamp(array.type) and _has_nanoseconds(kinds, values):
            return pa.array(values, pa.timestamp("ns", array.type.tz))
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"column {name!r}: {error}") from error
    return array


def _has_nanoseconds(kinds: set[type], values: Sequence[Any]) -> bool:
    may = any(hasattr(kind, "nanosecond") for kind in kinds)
    return may and any(getattr(value, "nanosecond", 0) > 0 for value in values)


def check_kinds(name: object, values: Sequence[Any], keeps_nanoseconds: bool = False) -> set[type]:
    """Refuse values that PyArrow would change to fit their neighbours, and return their types."""
    kinds = set(map(type, values))
    if dt.date in kinds and any(issubclass(kind, dt.datetime) for kind in kinds):
        raise ValueError(f"column {name!r} mixes dates and datetimes; give all as one")
    if bool in kinds and kinds & {int, float}:
        raise ValueError(f"column {name!r} mixes booleans and numbers; give all as one")
    if str in kinds and bytes in kinds:
        raise ValueError(f"column {name!r} mixes text and bytes; give all as one")
    if any(issubclass(kind, dt.datetime) for kind in kinds) and (
        len({it.tzinfo is None for it in values if isinstance(it, dt.datetime) and it == it}) > 1
    ):
        raise ValueError(f"column {name!r} mixes datetimes with and without a zone")
    if not keeps_nanoseconds and _has_nanoseconds(kinds, values):
        raise ValueError(f"column {name!r} would lose nanoseconds; round them first")
    if list in kinds:
        check_kinds(name, [item for value in values if isinstance(value, list) for item in value])
    if dict in kinds:
        members = [value for value in values if isinstance(value, dict)]
        for key in {key for member in members for key in member}:
            check_kinds(f"{name}.{key}", [member.get(key) for member in members])
    return kinds
