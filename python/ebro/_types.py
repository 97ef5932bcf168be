"""Columns and types for defining a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ebro import _native
from ebro._lazy import pa
from ebro._results import BatchStream

type ColumnType = pa.DataType | str
"""An Arrow type, or one in Spark SQL such as "array<decimal(10,2)>"."""


@dataclass(frozen=True)
class Identity:
    """Numbers the rows `start`, `start + step` and so on. Values are unique, and may have gaps."""

    start: int = 1
    step: int = 1
    allow_explicit: bool = False


def to_arrow_type(kind: ColumnType) -> pa.DataType:
    return BatchStream(_native.parse_type(kind)).schema[0].type if isinstance(kind, str) else kind


def column(
    name: str,
    kind: ColumnType,
    nullable: bool = True,
    *,
    comment: str | None = None,
    default: str | None = None,
    generated: str | None = None,
    identity: Identity | None = None,
) -> pa.Field:
    """A field for the schema of `DeltaTable.create`. `default` and `generated` are Spark SQL."""
    entries = {
        "comment": comment,
        "CURRENT_DEFAULT": default,
        "delta.generationExpression": generated,
    }
    if identity:
        entries["delta.identity.start"] = str(identity.start)
        entries["delta.identity.step"] = str(identity.step)
        entries["delta.identity.allowExplicitInsert"] = str(identity.allow_explicit).lower()
    metadata = {key: value for key, value in entries.items() if value is not None}
    return pa.field(name, to_arrow_type(kind), nullable, metadata or None)


def variant() -> pa.DataType:
    """The type of a variant column."""
    return to_arrow_type("variant")


def variant_from_json(texts: Any) -> pa.ChunkedArray:
    """Parse a list or array of JSON texts into variants."""
    strings = pa.table({"": texts}).cast(pa.schema({"": pa.string()}))
    return pa.table(_native.variant_from_json(strings))[0]


def variant_to_json(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """The JSON text of each variant."""
    return pa.table(_native.variant_to_json(pa.table({"": values})))[0]
