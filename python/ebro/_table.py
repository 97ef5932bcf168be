"""The handle on a table."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from ebro import _filters, _native, _options, _rows
from ebro._alter import Alter
from ebro._appender import Appender
from ebro._engine import connect, with_secrets, without_secrets
from ebro._filters import Filters, Params
from ebro._insight import Insight
from ebro._lazy import pa
from ebro._options import Names, Path, StorageOptions, Time
from ebro._results import BatchStream
from ebro._transaction import Transaction
from ebro._upkeep import Upkeep
from ebro._write import WritePlan, write
from ebro.errors import InvalidArgumentError

if TYPE_CHECKING:
    import polars as pl


class DeltaTable(Upkeep, Insight):
    """A handle on a Delta table. It is thread-safe.

    Without `version` or `timestamp` it follows the table: every call first reads any new commits.
    With one it is pinned, and read-only. A time without a zone means UTC.
    """

    _table: _native.Table

    _is_pinned = False
    _pickles_secrets = False

    write_arrow = staticmethod(write)

    def __init__(
        self,
        path: Path,
        version: int | None = None,
        timestamp: Time | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        as_of = _options.as_of(version, timestamp)
        self._table = _native.open(os.fsencode(path), as_of, connect(storage_options))
        self._remember(path, storage_options)
        self._is_pinned = version is not None or timestamp is not None

    def _remember(self, path: Path, storage_options: StorageOptions | None) -> None:
        """How to open the table again, from any directory."""
        self._storage_options = dict(storage_options or {})
        self._path = path if self._storage_options.get("catalog") else self.location

    def __reduce__(self) -> tuple[object, ...]:
        given = self._storage_options
        options = (
            with_secrets(given) if self._pickles_secrets else without_secrets(self._path, given)
        )
        return type(self), (self._path, self.version if self._is_pinned else None, None, options)

    def __copy__(self) -> Self:
        other = type(self).__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _repr_html_(self) -> str:
        from ebro import _html

        return _html.summary(self.location, self._table.describe())

    def with_secrets(self) -> Self:
        """The same handle, but pickled with its keys, tokens and credential provider."""
        other = self.__copy__()
        other._pickles_secrets = True
        return other

    @classmethod
    def create(
        cls,
        path: Path,
        schema: pa.Schema | type,
        partition_by: Names | None = None,
        table_properties: Mapping[str, object] | None = None,
        storage_options: StorageOptions | None = None,
        *,
        description: str | None = None,
        cluster_by: Names | None = None,
    ) -> Self:
        """Create a table without rows. It is an error if one exists.

        The schema is Arrow's, or a model: a dataclass, NamedTuple, attrs class or Pydantic model.
        `ebro.column` makes fields with comments and defaults, and generated and identity columns.
        """
        if isinstance(schema, type):
            schema = _rows.schema_of(schema)
        if not hasattr(schema, "__arrow_c_schema__"):
            raise InvalidArgumentError(
                f"expected an Arrow schema or a model, not {type(schema).__name__}"
            )
        plan = WritePlan(
            "error",
            partition_by=partition_by,
            cluster_by=cluster_by,
            table_properties=table_properties,
            description=description,
        )
        table = cls.__new__(cls)
        table._table = _native.create(
            os.fsencode(path), schema, plan._plan, connect(storage_options)
        )
        table._remember(path, storage_options)
        return table

    def scan_polars(
        self, version: int | None = None, timestamp: Time | None = None
    ) -> pl.LazyFrame:
        """A lazy frame whose columns, filters and limits are pushed into the scan.

        It stays on the version that the table has now, or on the one that is asked for.
        """
        from ebro._polars import scan

        if version is None and timestamp is None:
            return scan(self._table.pin())
        return scan(DeltaTable(self._path, version, timestamp, self._storage_options)._table)

    @property
    def alter(self) -> Alter:
        """Changes to the definition, as in `table.alter.add_column("note", "string")`."""
        return Alter(self._table)

    def transaction(
        self,
        *,
        app_transaction: tuple[str, int] | None = None,
        commit_metadata: Mapping[str, object] | None = None,
        if_version: int | None = None,
    ) -> Transaction:
        """Group reads and statements into one commit, as in `with table.transaction() as txn:`.

        The options are those of `ebro.write`. For a replay, every statement is skipped.
        """
        options = {
            "app_transaction": app_transaction,
            "commit_metadata": commit_metadata,
            "if_version": if_version,
        }
        return Transaction(self._table.begin(_options.commit(options)))

    def appender(
        self, max_delay: float | timedelta = 0.1, *, max_buffered_bytes: int | None = None
    ) -> Appender:
        """Append many small batches in few commits, as in `with table.appender() as appender:`.

        Args:
            max_delay: The seconds that a batch waits for others to share its commit.
            max_buffered_bytes: `append` waits while this much is not committed yet. By default,
                64 MiB, or a quarter of the memory limit if that is less.
        """
        seconds = _options.seconds(max_delay, "max_delay")
        if max_buffered_bytes is not None and max_buffered_bytes < 1:
            raise InvalidArgumentError("max_buffered_bytes must be at least 1")
        micros = round(seconds * 1e6)
        appender = _native.Appender.start(self._table, micros, max_buffered_bytes or 0)
        return Appender(appender, lambda: self.schema)

    def history(self, limit: int | None = None) -> list[dict[str, Any]]:
        """The commits that the log still holds, newest first.

        Each has what its writer recorded, its "version", and as "timestamp" the time that time
        travel uses, in milliseconds since 1970.
        """
        return [
            {**json.loads(info), "version": version, "timestamp": timestamp}
            for version, timestamp, info in self._table.history(limit)
        ]

    def load_cdf(
        self,
        starting_version: int | None = None,
        ending_version: int | None = None,
        starting_timestamp: Time | None = None,
        ending_timestamp: Time | None = None,
        columns: Names | None = None,
        filters: Filters | None = None,
        *,
        params: Params | None = None,
    ) -> pa.Table:
        """Read the change data feed, oldest commit first.

        It has the table's columns, then `_change_type`, `_commit_version` and `_commit_timestamp`.

        Args:
            starting_version, starting_timestamp: The first commit, or the first at or after a
                time. By default, version 0. The version after the latest gives no rows.
            ending_version, ending_timestamp: The last commit. By default, the latest.
            columns, filters, params: As for `read_arrow`, and they may name the feed's columns.
        """
        stream = self.scan_cdf(
            starting_version,
            ending_version,
            starting_timestamp,
            ending_timestamp,
            columns,
            filters,
            params=params,
            batch_size=sys.maxsize,
        )
        return stream.read_all()

    def scan_cdf(
        self,
        starting_version: int | None = None,
        ending_version: int | None = None,
        starting_timestamp: Time | None = None,
        ending_timestamp: Time | None = None,
        columns: Names | None = None,
        filters: Filters | None = None,
        *,
        params: Params | None = None,
        batch_size: int = 65_536,
    ) -> BatchStream:
        """Stream what `load_cdf` reads, in bounded memory, `batch_size` rows at a time."""
        feed = _options.Feed(
            _options.as_of(starting_version, starting_timestamp),
            _options.as_of(ending_version, ending_timestamp),
            _filters.translate(filters, params),
            _options.names(columns),
            batch_size,
        )
        return BatchStream(self._table.scan_changes(feed))

    def added_files(self, from_version: int, to_version: int | None = None) -> list[str]:
        """The absolute paths of the files that these commits, both included, added.

        Files that only moved rows, as in a compaction, are left out.
        """
        ends = (_options.as_of(version, None) for version in (from_version, to_version))
        return self._table.added_files(*ends)
