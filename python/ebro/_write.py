"""Write plans, and running them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Self, Unpack

from ebro import _filters, _native, _options
from ebro._data import Data, is_empty_list
from ebro._engine import connect
from ebro._filters import Filters, Params
from ebro._lazy import pa
from ebro._options import CommitOptions, Mode, Names, Path, StorageOptions
from ebro._results import WriteReport, schema_in
from ebro._source import FileOptions, as_source
from ebro.errors import InvalidArgumentError, TableNotFoundError


class PlanOptions(CommitOptions, total=False):
    """What a write does. See `ebro.write`."""

    schema_mode: Literal["merge", "overwrite"] | None
    replace_where: Filters | None
    params: Params | None
    partition_overwrite: Literal["static", "dynamic"]
    partition_by: Names | None
    cluster_by: Names | None
    table_properties: Mapping[str, object] | None
    description: str | None
    truncate_nanoseconds: bool


class WriteOptions(PlanOptions, FileOptions, total=False):
    pass


class WritePlan:
    """All that decides what a write does, apart from its table and rows.

    It takes the options of `ebro.write`, and the mode "replace" for `ebro.replace`. It can be
    pickled or turned into JSON, and does the same in whichever process it runs.
    """

    def __init__(
        self, mode: Mode | Literal["replace"] = "append", **options: Unpack[PlanOptions]
    ) -> None:
        _options.check_known(options, PlanOptions)
        scope = options.get("partition_overwrite", "static")
        if scope not in ("static", "dynamic"):
            raise InvalidArgumentError(f"partition_overwrite is static or dynamic, not {scope!r}")
        record = _options.Write(
            mode,
            options.get("schema_mode"),
            _filters.translate(options.get("replace_where"), options.get("params")),
            scope == "dynamic",
            _options.names(options.get("partition_by")),
            _options.names(options.get("cluster_by")),
            _options.text_values(options.get("table_properties")),
            options.get("description"),
            options.get("truncate_nanoseconds", False),
            _options.commit(options),
        )
        self._plan = _native.Plan.of(record)

    def to_json(self) -> str:
        return self._plan.serialize()

    @classmethod
    def from_json(cls, text: str) -> Self:
        plan = cls.__new__(cls)
        plan._plan = _native.Plan.parse(text)
        return plan

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return self.from_json, (self.to_json(),)

    def run(
        self,
        path: Path,
        data: Data,
        storage_options: StorageOptions | None = None,
        **options: Unpack[FileOptions],
    ) -> WriteReport:
        return _run_plan(_target(path, storage_options), data, self, options)


class Target(NamedTuple):
    write: Callable[[object, _native.Plan], Any]
    describe: Callable[[], _native.Description]

    def columns(self) -> pa.Schema | None:
        try:
            return schema_in(self.describe())
        except TableNotFoundError:
            return None


def _target(path: Path, storage_options: StorageOptions | None) -> Target:
    name, connection = os.fsencode(path), connect(storage_options)
    return Target(
        lambda rows, plan: _native.write(name, rows, plan, connection),
        lambda: _native.open(name, _options.as_of(None, None), connection).describe(),
    )


def _run_plan(
    target: Target, data: Data, plan: WritePlan, options: Mapping[str, Any]
) -> WriteReport:
    _options.check_known(options, FileOptions)
    if is_empty_list(data) and plan._plan.appends and (schema := target.columns()):
        data = schema.empty_table()
    with as_source(
        data, options, target.columns if plan._plan.keeps_schema else lambda: None
    ) as rows:
        return WriteReport(*target.write(rows, plan._plan))


def run(
    target: Target, data: Data, mode: Mode | Literal["replace"], options: WriteOptions
) -> WriteReport:
    for_files = _options.part_of(options, FileOptions)
    for_plan: Any = {key: value for key, value in options.items() if key not in for_files}
    return _run_plan(target, data, WritePlan(mode, **for_plan), for_files)


def write(
    path: Path,
    data: Data,
    mode: Mode = "append",
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[WriteOptions],
) -> WriteReport:
    """Write all of `data` in one commit, or nothing. A missing table is created.

    Args:
        path: The table's directory or URI.
        data: A PyArrow, Polars, pandas or DuckDB object, an iterable of batches, a list of dicts
            or of a model's instances, or the names or glob patterns of files. It is streamed, and
            its columns are matched by name.
        mode: What to do if the table exists. "overwrite" replaces rows and keeps the definition,
            "error" fails, and "ignore" does nothing.
        schema_mode: "merge" adds the data's new columns. "overwrite" takes the data's schema, and
            the partitioning as given.
        replace_where: Overwrite only the rows that match. Every written row must match too.
        params: The values for `:name` in `replace_where`.
        partition_overwrite: "dynamic" overwrites only the partitions that the data has rows in.
        partition_by, cluster_by, table_properties, description: The definition of a new table.
            For an existing one they may only restate what it has.
        truncate_nanoseconds: Round times down to microseconds, where that is otherwise an error.
        dry_run: Check the rows and report what would change, but store nothing.
        app_transaction: An application's id and a version. The write is skipped if the table has
            recorded that version or a later one, so a job can safely run again.
        commit_metadata: Entries for the commit's record in `history()`.
        if_version: Commit only as the direct successor of this version.
        storage_options: Settings and credentials of a cloud store. See docs/storage.md.
        format, rename, allow_missing, allow_empty, column_types, encoding, delimiter, skip_rows,
            decimal, date_order: How to read files, where they leave it open. See docs/files.md.
    """
    return run(_target(path, storage_options), data, mode, options)


def replace(
    path: Path,
    data: Data,
    *,
    storage_options: StorageOptions | None = None,
    **options: Unpack[WriteOptions],
) -> WriteReport:
    """Create a table, or replace its rows and its whole definition. Its history stays.

    The options are those of `write`.
    """
    return run(_target(path, storage_options), data, "replace", options)
