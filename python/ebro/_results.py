"""What calls return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from ebro import _native
from ebro._lazy import pa


@dataclass(frozen=True)
class WriteReport:
    """What a statement did. If it committed nothing, `version` is the table's current one.

    `schema_changes` has lines such as "add price double". `files_masked` counts the files that got
    a new deletion vector, and so were neither added nor removed.
    """

    version: int
    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    files_added: int
    files_removed: int
    skipped: bool
    schema_changes: tuple[str, ...] = ()
    files_masked: int = 0


@dataclass(frozen=True)
class MergeReport(WriteReport):
    """What a merge did."""


@dataclass(frozen=True)
class Protocol:
    """What a client must support to read or write a table."""

    min_reader_version: int
    min_writer_version: int
    reader_features: list[str]
    writer_features: list[str]


@dataclass(frozen=True)
class Metadata:
    """A table's identity and settings. `created_time` is in milliseconds since 1970."""

    id: str
    name: str | None
    description: str | None
    partition_columns: list[str]
    properties: dict[str, str]
    created_time: int | None
    clustering_columns: list[str]


def schema_in(description: _native.Description) -> pa.Schema:
    return BatchStream(description.no_rows()).schema


class BatchStream:
    """Record batches, read as they are asked for.

    Iterate over it once, or hand it to anything that takes an Arrow stream. That gets all the rows
    of a scan each time, from the same version, unless an iteration is midway.
    """

    def __init__(self, stream: _native.Stream) -> None:
        self._stream = stream

    @property
    def schema(self) -> pa.Schema:
        return pa.RecordBatchReader.from_stream(self._stream.empty()).schema

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        batch = self._stream.next()
        if batch is None:
            raise StopIteration
        return pa.RecordBatchReader.from_stream(batch).read_next_batch()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream.__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def read_all(self) -> pa.Table:
        """The batches that are left, in memory."""
        return pa.RecordBatchReader.from_stream(self._stream.rest()).read_all()

    def close(self) -> None:
        """Stop reading ahead, and free the memory that took."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
