"""Merges: by keys, of change events, or clause by clause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from ebro import _filters, _native, _options
from ebro._data import Data, is_empty_list
from ebro._filters import Params, Values
from ebro._options import Clause, CommitOptions, Names
from ebro._results import BatchStream, MergeReport, schema_in
from ebro._source import FileOptions, as_source
from ebro._write import WritePlan
from ebro.errors import InvalidArgumentError, SchemaMismatchError


class MergeOptions(CommitOptions, FileOptions, total=False):
    """These mean what they do for `ebro.write`."""

    schema_mode: Literal["merge"] | None
    truncate_nanoseconds: bool


def _conversion(options: MergeOptions) -> tuple[bool, bool]:
    """Whether the schema may grow, and whether times may be rounded."""
    _options.check_known(options, MergeOptions)
    mode = options.get("schema_mode")
    if mode not in (None, "merge"):
        raise InvalidArgumentError(f"the schema mode of a merge can only be 'merge', not {mode!r}")
    return mode == "merge", options.get("truncate_nanoseconds", False)


def _check_same_columns(rows: Sequence[object]) -> None:
    """A column that only some rows lack would not keep its values in them, but become null."""
    shapes = [row.keys() for row in rows if isinstance(row, Mapping)]
    for shape in shapes:
        if odd := shape ^ shapes[0]:
            raise SchemaMismatchError(
                f"only some rows have {min(odd)!r}; give it in all, as None where it is null"
            )


def merge_keyed(
    table: _native.Handle, data: Data, keys: Names, delete_missing: bool, options: MergeOptions
) -> MergeReport:
    allow_empty = options.get("allow_empty", False)
    plan = _options.KeyedMerge(
        _options.names(keys), delete_missing, allow_empty, *_conversion(options)
    )
    if isinstance(data, list | tuple):
        _check_same_columns(data)
        if not data:
            data = BatchStream(table.describe().no_rows())
    with as_source(data, options, lambda: schema_in(table.describe()), own="allow_empty") as rows:
        return MergeReport(*table.merge_keyed(rows, plan, _options.commit(options)))


def apply_changes(
    table: _native.Handle, events: Data, plan: _options.Changes, options: MergeOptions
) -> MergeReport:
    merge_schema, truncate_nanoseconds = _conversion(options)
    plan = plan._replace(merge_schema=merge_schema, truncate_nanoseconds=truncate_nanoseconds)
    if is_empty_list(events):
        no_rows = table.describe().no_rows()
        return MergeReport(
            *table.write(no_rows, WritePlan(**_options.part_of(options, CommitOptions))._plan)
        )
    with as_source(events, options, lambda: schema_in(table.describe())) as rows:
        return MergeReport(*table.apply_changes(rows, plan, _options.commit(options)))


class MergeBuilder:
    """The clauses of a merge. Of each kind, the first whose predicate holds applies to a row.

    Values are given as for `DeltaTable.update`. Nothing happens until `execute`.
    """

    def __init__(
        self,
        table: _native.Handle,
        source: Data,
        on: str,
        aliases: tuple[str, str],
        params: Params | None,
        options: MergeOptions,
    ) -> None:
        self._table = table
        self._source = source
        self._plan = _options.Merge(
            on, [], *aliases, None, options.get("allow_empty", True), *_conversion(options)
        )
        self._params: dict[str, Any] = dict(params or {})
        self._options = options

    def _add(self, clause: Clause) -> Self:
        self._plan.clauses.append(clause)
        return self

    def _values(self, values: Values) -> list[tuple[str, str]]:
        return _filters.assignments(values, self._params)

    def when_matched_update(self, updates: Values, predicate: str | None = None) -> Self:
        return self._add(Clause("matched", "update", predicate, self._values(updates)))

    def when_matched_update_all(self, predicate: str | None = None) -> Self:
        """Set every column to the source's of that name."""
        return self._add(Clause("matched", "update", predicate, None))

    def when_matched_delete(self, predicate: str | None = None) -> Self:
        return self._add(Clause("matched", "delete", predicate, None))

    def when_not_matched_insert(self, updates: Values, predicate: str | None = None) -> Self:
        """Insert a row for a source row. Other columns get their defaults, or null."""
        return self._add(Clause("not_matched", "insert", predicate, self._values(updates)))

    def when_not_matched_insert_all(self, predicate: str | None = None) -> Self:
        return self._add(Clause("not_matched", "insert", predicate, None))

    def when_not_matched_by_source_update(
        self, updates: Values, predicate: str | None = None
    ) -> Self:
        """Update a row of the table that no source row matches."""
        return self._add(
            Clause("not_matched_by_source", "update", predicate, self._values(updates))
        )

    def when_not_matched_by_source_delete(self, predicate: str | None = None) -> Self:
        return self._add(Clause("not_matched_by_source", "delete", predicate, None))

    def execute(self) -> MergeReport:
        plan = self._plan._replace(parameters=_filters.parameters(self._params))
        with as_source(
            self._source,
            self._options,
            lambda: schema_in(self._table.describe()),
            own="allow_empty",
        ) as rows:
            return MergeReport(*self._table.merge(rows, plan, _options.commit(self._options)))
