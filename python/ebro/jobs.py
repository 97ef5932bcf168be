"""Work that a driver plans, that workers run, and that the driver commits once.

A job pickles with its storage options, secrets included, as its workers need them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from ebro import _filters, _native, _options
from ebro._data import Data, as_stream
from ebro._engine import connect, with_secrets
from ebro._filters import Filters, Params
from ebro._handle import make_commit, make_query
from ebro._lazy import ArrowSchema, pa
from ebro._options import CommitOptions, Names, Path, StorageOptions, Time
from ebro._results import BatchStream, WriteReport
from ebro._write import WritePlan
from ebro.errors import (
    ConflictError,
    ConstraintViolationError,
    DeltaError,
    SchemaMismatchError,
    TableExistsError,
)

__all__ = ["Job", "Table", "Task"]


class Task(NamedTuple):
    text: bytes
    stored_bytes: int


class Table:
    """Plans jobs. A plan that changes the table is None if it would be skipped, as a replay is."""

    def __init__(self, path: Path, storage_options: StorageOptions | None = None) -> None:
        self._storage_options = with_secrets(storage_options)
        name = os.fspath(path)
        is_whole = ":/" in name or self._storage_options.get("catalog")
        self._path = name if is_whole else os.path.join(os.getcwd(), name)
        self._connected: _native.Jobs | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self._path, self._storage_options)

    @property
    def _jobs(self) -> _native.Jobs:
        if self._connected is None:
            self._connected = _native.Jobs.connect(
                os.fsencode(self._path), connect(self._storage_options)
            )
        return self._connected

    def _job(self, planned: Any) -> tuple[Job, list[Task]]:
        text, tasks, no_rows = planned
        return Job(self, text, BatchStream(no_rows).schema), [Task(*it) for it in tasks]

    def plan_scan(
        self,
        tasks: int,
        columns: Names | None = None,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        row_ids: bool = False,
        *,
        params: Params | None = None,
        batch_size: int = 65_536,
    ) -> tuple[Job, list[Task]]:
        """Up to `tasks` tasks of whole files, and at least one. Run each with `Job.scan`."""
        query = make_query(filters, params, version, timestamp)
        scan = _options.Scan(query, _options.names(columns), None, batch_size, row_ids=row_ids)
        return self._job(self._jobs.plan_scan(scan, tasks))

    def plan_write(self, schema: pa.Schema, plan: WritePlan) -> Job | None:
        """Give each part of the rows to `Job.write`."""
        planned = self._jobs.plan_write(schema, plan._plan)
        return planned and self._job(planned)[0]

    def plan_optimize(
        self,
        tasks: int,
        z_order_by: Names | None = None,
        *,
        sort_by: Names | None = None,
        filters: Filters | None = None,
        params: Params | None = None,
        target_size: int | None = None,
        full: bool = False,
        **options: Unpack[CommitOptions],
    ) -> tuple[Job, list[Task]] | None:
        """Run each task with `Job.rewrite`. The options are those of `DeltaTable.optimize`."""
        orders = [_options.names(it) or [] for it in (z_order_by, sort_by)]
        plan = _options.Optimize(
            _filters.translate(filters, params), target_size, orders[0], orders[1], full
        )
        planned = self._jobs.plan_optimize(plan, make_commit(options), tasks)
        return planned and self._job(planned)

    def plan_merge_keyed(
        self,
        tasks: int,
        keys: Names,
        *,
        delete_missing: bool = False,
        allow_empty: bool = False,
        truncate_nanoseconds: bool = False,
        **options: Unpack[CommitOptions],
    ) -> tuple[Job, list[Task]] | None:
        """Give each task and the whole source to `Job.rewrite`, and its parts to `Job.write`."""
        plan = _options.KeyedMerge(
            _options.names(keys), delete_missing, allow_empty, False, truncate_nanoseconds
        )
        planned = self._jobs.plan_merge(plan, make_commit(options), tasks)
        return planned and self._job(planned)


@dataclass(frozen=True)
class Job:
    """A task or a part may run any number of times; one of its results is committed."""

    table: Table
    text: bytes = field(repr=False)
    schema: ArrowSchema
    """Of a scan's rows."""

    def scan(self, task: Task) -> BatchStream:
        return BatchStream(self.table._jobs.scan(self.text, task.text))

    def write(self, part: int, data: Data) -> bytes:
        """`part` counts from 0, and is the same for every run with these rows."""
        with as_stream(data) as rows:
            return self.table._jobs.write(self.text, part, rows)

    def rewrite(self, task: Task, source: Data = None) -> bytes:
        if source is None:
            return self.table._jobs.rewrite(self.text, task.text, None)
        with as_stream(source) as rows:
            return self.table._jobs.rewrite(self.text, task.text, rows)

    def commit(self, results: Iterable[bytes]) -> WriteReport:
        """Commit once. Files that can never be committed are deleted."""
        results = tuple(results)
        try:
            report = WriteReport(*self.table._jobs.commit(self.text, results))
        except ConflictError, ConstraintViolationError, SchemaMismatchError, TableExistsError:
            self.abort(results)
            raise
        if report.skipped:
            self.abort(results)
        return report

    def abort(self, results: Iterable[bytes]) -> None:
        """Delete what the results wrote, unless the job has landed. A vacuum finds what is left.

        Not after an `OutcomeUnknownError`, as that commit may yet land.
        """
        with suppress(DeltaError):
            self.table._jobs.abort(self.text, tuple(results))
