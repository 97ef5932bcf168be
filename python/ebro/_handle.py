"""The reads and statements that a table and a transaction both have."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from ebro import _filters, _native, _options, _rows
from ebro._data import Data
from ebro._filters import Filters, Params, Values
from ebro._lazy import pa
from ebro._merge import MergeBuilder, MergeOptions, apply_changes, merge_keyed
from ebro._options import CommitOptions, Names, Time
from ebro._results import BatchStream, MergeReport, Metadata, Protocol, WriteReport, schema_in
from ebro._write import Target, WriteOptions, run
from ebro.errors import InvalidArgumentError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def make_query(
    filters: Filters | None, params: Params | None, version: int | None, timestamp: Time | None
) -> _options.Query:
    return _options.Query(_filters.translate(filters, params), _options.as_of(version, timestamp))


def make_commit(options: CommitOptions) -> _options.Commit:
    _options.check_known(options, CommitOptions)
    return _options.commit(options)


class TableHandle:
    """A statement changes all that it should, or nothing, and reports exactly what it did."""

    _table: _native.Handle

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.location!r})"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """All the rows, as they are now. This is how DuckDB can query a handle."""
        return self.scan_batches().__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self.scan_batches(limit=0).__arrow_c_schema__()

    @property
    def location(self) -> str:
        """The table's absolute path or URI."""
        return self._table.location

    @property
    def version(self) -> int:
        return self._table.describe().version

    @property
    def schema(self) -> pa.Schema:
        return schema_in(self._table.describe())

    @property
    def protocol(self) -> Protocol:
        return Protocol(*self._table.describe().protocol())

    @property
    def metadata(self) -> Metadata:
        return Metadata(*self._table.describe().metadata())

    @property
    def domain_metadata(self) -> dict[str, str]:
        """The configuration of each metadata domain."""
        return self._table.describe().domain_metadata

    def read_arrow(
        self,
        columns: Names | None = None,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        row_ids: bool = False,
        *,
        params: Params | None = None,
    ) -> pa.Table:
        """Read rows into memory.

        Args:
            columns: Top-level columns, in any letter case. By default, all.
            filters: Spark SQL, PyArrow's list of tuples, or a PyArrow expression.
            version: Read this version.
            timestamp: Read the newest version that was committed at or before this time.
            limit: Stop after this many rows.
            row_ids: Add `_row_id` and `_row_commit_version`. The table needs row tracking.
            params: The values for `:name` in SQL.
        """
        query = make_query(filters, params, version, timestamp)
        rows = self._table.read(
            _options.Scan(query, _options.names(columns), limit, row_ids=row_ids)
        )
        return pa.RecordBatchReader.from_stream(rows).read_all()

    def scan_batches(
        self,
        columns: Names | None = None,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        row_ids: bool = False,
        *,
        params: Params | None = None,
        batch_size: int = 65_536,
    ) -> BatchStream:
        """Stream what `read_arrow` reads, in bounded memory, `batch_size` rows at a time."""
        query = make_query(filters, params, version, timestamp)
        scan = _options.Scan(query, _options.names(columns), limit, batch_size, row_ids=row_ids)
        return BatchStream(self._table.scan(scan))

    def read[Model](
        self,
        model: type[Model],
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        *,
        params: Params | None = None,
    ) -> list[Model]:
        """Read rows as instances of a dataclass, NamedTuple, attrs class or Pydantic model.

        Only its columns are read. One that the table lacks needs a default.
        """
        return list(self.scan(model, filters, version, timestamp, limit, params=params))

    def scan[Model](
        self,
        model: type[Model],
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        *,
        params: Params | None = None,
    ) -> Iterator[Model]:
        """Stream what `read` reads, in bounded memory."""
        if version is None and timestamp is None:
            schema = self.schema
        else:
            schema = self.scan_batches(None, None, version, timestamp, limit=0).schema
        columns = _rows.columns_for(model, schema)
        batches = self.scan_batches(columns, filters, version, timestamp, limit, params=params)
        return itertools.chain.from_iterable(_rows.to_lists(model, batches))

    def to_pandas(
        self,
        columns: Names | None = None,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        row_ids: bool = False,
        *,
        params: Params | None = None,
    ) -> pd.DataFrame:
        """Read as `read_arrow` does, into pandas.

        Integers with nulls get pandas' nullable type: as floats, large ones would change.
        """
        import pandas as pd

        rows = self.read_arrow(columns, filters, version, timestamp, limit, row_ids, params=params)
        nullable = {
            pa.int8(): pd.Int8Dtype(),
            pa.int16(): pd.Int16Dtype(),
            pa.int32(): pd.Int32Dtype(),
            pa.int64(): pd.Int64Dtype(),
        }
        frame = rows.to_pandas(integer_object_nulls=True, types_mapper=nullable.get)
        for position, column in enumerate(rows.columns):
            if column.type in nullable and column.null_count == 0:
                frame.isetitem(position, column.to_numpy())
        return frame

    def to_polars(
        self,
        columns: Names | None = None,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        limit: int | None = None,
        row_ids: bool = False,
        *,
        params: Params | None = None,
    ) -> pl.DataFrame:
        """Read as `read_arrow` does, into Polars. Strings are decoded straight into its layout."""
        import polars as pl

        query = make_query(filters, params, version, timestamp)
        scan = _options.Scan(
            query, _options.names(columns), limit, string_views=True, row_ids=row_ids
        )
        return pl.DataFrame(self._table.read(scan))

    def count(
        self,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        *,
        params: Params | None = None,
    ) -> int:
        """Count rows, from the log alone where that is exact."""
        return self._table.count(make_query(filters, params, version, timestamp))

    def files(
        self,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        *,
        params: Params | None = None,
    ) -> list[str]:
        """The absolute paths of the data files that may hold matching rows."""
        return self._table.files(make_query(filters, params, version, timestamp))

    def append(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        """Add rows. The options are those of `ebro.write`."""
        return run(Target(self._table.write, self._table.describe), data, "append", options)

    def overwrite(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        """Replace the rows, and keep the definition. The options are those of `ebro.write`."""
        return run(Target(self._table.write, self._table.describe), data, "overwrite", options)

    def delete(
        self, where: Filters, *, params: Params | None = None, **options: Unpack[CommitOptions]
    ) -> WriteReport:
        """Delete the rows that match. For all of them, say `where="true"`.

        The options are `dry_run`, `app_transaction`, `commit_metadata` and `if_version`, as for
        `ebro.write`.
        """
        condition = _filters.translate(where, params)
        if condition is None:
            raise InvalidArgumentError('delete needs a condition; for every row, give "true"')
        return WriteReport(*self._table.delete(condition, make_commit(options)))

    def update(
        self,
        updates: Values,
        where: Filters | None = None,
        *,
        params: Params | None = None,
        **options: Unpack[CommitOptions],
    ) -> WriteReport:
        """Set columns in the rows that match, or in all. The options are those of `delete`.

        Args:
            updates: Values by column, or by dotted path into a struct. Text is Spark SQL, as in
                `{"price": "price * 1.1", "note": "'sold'"}`; anything else is the value itself.
            where: A filter, as for `read_arrow`.
            params: The values for `:name` in SQL.
        """
        values = dict(params or {})
        plan = _options.Update(
            _filters.assignments(updates, values),
            _filters.translate(where, params if isinstance(where, str) else None),
            _filters.parameters(values),
        )
        return WriteReport(*self._table.update(plan, make_commit(options)))

    def merge(
        self,
        source: Data,
        predicate: str,
        source_alias: str = "s",
        target_alias: str = "t",
        *,
        params: Params | None = None,
        **options: Unpack[MergeOptions],
    ) -> MergeBuilder:
        """Start a merge. Add clauses to the result, and then `execute` it.

        Args:
            source: Anything that `ebro.write` takes.
            predicate: Which rows match, such as "t.id = s.id". With `<=>`, nulls match too.
            source_alias, target_alias: What the SQL calls the source and the table.
            params: The values for `:name` in any of the SQL.
            options: Those of `delete`; those of `ebro.write` for files; `truncate_nanoseconds`;
                and `schema_mode="merge"`, which adds the assigned columns that the table lacks.
        """
        aliases = (source_alias, target_alias)
        return MergeBuilder(self._table, source, predicate, aliases, params, options)

    def merge_keyed(
        self,
        data: Data,
        keys: Names,
        *,
        delete_missing: bool = False,
        **options: Unpack[MergeOptions],
    ) -> MergeReport:
        """Update the rows that have the data's keys, and insert the rest. It is safe to replay.

        Null keys match each other, a key may be in the data only once, and a row that would not
        change is left alone. Columns that the data lacks keep their values.

        Args:
            data: Anything that `ebro.write` takes.
            keys: The columns that identify a row.
            delete_missing: Also delete the rows whose keys the data lacks. If it has no rows, that
                needs `allow_empty=True`.
            options: Those of `merge`.
        """
        return merge_keyed(self._table, data, keys, delete_missing, options)

    def apply_changes(
        self,
        events: Data,
        keys: Names,
        sequence_by: Names,
        delete_when: Filters | None = None,
        *,
        history: bool = False,
        params: Params | None = None,
        **options: Unpack[MergeOptions],
    ) -> MergeReport:
        """Apply change events, which may come in any order and more than once, across calls too.

        For each key the highest sequence wins, and a late update never revives a deleted key.

        Args:
            events: Anything that `ebro.write` takes.
            keys: The columns that identify a row.
            sequence_by: The columns that order the events of a key. The table must have them too,
                unless it keeps a history.
            delete_when: A filter for the events that are deletes. The columns that it reads need
                not be the table's.
            history: Keep a row for each event, which holds from `_valid_from` up to `_valid_to`.
            params: The values for `:name` in `delete_when`.
            options: Those of `merge`.
        """
        plan = _options.Changes(
            _options.names(keys) or [],
            _options.names(sequence_by) or [],
            _filters.translate(delete_when, params),
            history,
        )
        return apply_changes(self._table, events, plan, options)
