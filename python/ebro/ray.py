"""Delta tables on Ray. Every node needs Ebro, and the same view of the table's store."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Unpack

import pyarrow as pa
import ray
from ray.data import expressions
from ray.data.block import BlockAccessor, BlockMetadata

from ebro import _filters, jobs
from ebro._filters import Filters, Params
from ebro._options import Mode, Names, Path, StorageOptions, Time
from ebro._results import WriteReport
from ebro._table import DeltaTable
from ebro._write import PlanOptions, WritePlan
from ebro.errors import ConflictError, DeltaError, InvalidArgumentError

__all__ = ["merge_keyed", "optimize", "read_delta", "write_delta"]

_OPERATORS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"not": "NOT ({})", "is_null": "({}) IS NULL", "is_not_null": "({}) IS NOT NULL"}
_BLOCK_ROWS = 1 << 18
_MOST_CONFLICTS = 5


def _sql(node: Any, schema: pa.Schema, params: dict[str, Any]) -> str | None:
    """None unless the two engines are sure to agree, which they do not on NaN or on mixed types."""
    if isinstance(node, expressions.ColumnExpr):
        return _filters.quoted(node.name) if node.name in schema.names else None
    if isinstance(node, expressions.UnaryExpr) and node.op.value in _UNARY:
        inner = _sql(node.operand, schema, params)
        return inner and _UNARY[node.op.value].format(inner)
    if not isinstance(node, expressions.BinaryExpr):
        return None
    left = _sql(node.left, schema, params)
    if node.op.value in ("and", "or"):
        right = _sql(node.right, schema, params)
        return left and right and f"({left}) {node.op.value} ({right})"
    sides = (expressions.ColumnExpr, node.left), (expressions.LiteralExpr, node.right)
    if not left or node.op.value not in _OPERATORS or not all(isinstance(b, a) for a, b in sides):
        return None
    column, value = schema.field(node.left.name).type, pa.scalar(node.right.value)
    are_integers = pa.types.is_integer(column) and pa.types.is_integer(value.type)
    if (
        pa.types.is_floating(column)
        or pa.types.is_nested(column)
        or not (are_integers or column == value.type)
    ):
        return None
    params[name := f"_ebro_ray_{len(params)}"] = value
    return f"{left} {_OPERATORS[node.op.value]} :{name}"


def _read(job: jobs.Job, task: jobs.Task) -> Iterator[pa.Table]:
    with job.scan(task) as batches:
        is_empty = True
        for batch in batches:
            is_empty = False
            yield pa.Table.from_batches([batch])
    if is_empty:
        yield job.schema.empty_table()


class _Source(ray.data.Datasource):  # type: ignore[misc]
    def __init__(self, table: jobs.Table, scan: dict[str, Any]) -> None:
        super().__init__()
        self._table, self._scan = table, scan
        job, tasks = table.plan_scan(1, **scan)
        self._schema, self._stored_bytes = job.schema, tasks[0].stored_bytes
        self._projection_map = None

    def get_name(self) -> str:
        return "Delta"

    def estimate_inmemory_data_size(self) -> int:
        return 3 * self._stored_bytes

    def supports_projection_pushdown(self) -> bool:
        return not self._scan["row_ids"]

    def supports_predicate_pushdown(self) -> bool:
        return True

    def apply_predicate(self, predicate_expr: Any) -> _Source:
        """Ray keeps a filter for which it gets this very source back."""
        before = _filters.translate(self._scan["filters"], self._scan["params"])
        if isinstance(before, bytes) or self._scan["row_ids"]:
            return self
        given = before and before.parameters
        params = {name: given[name][0] for name in given.column_names} if given else {}
        if not (sql := _sql(predicate_expr, self._schema, params)):
            return self
        other = copy.copy(self)
        other._scan = self._scan | {
            "filters": f"({before.text}\n) AND ({sql})" if before else sql,
            "params": params,
        }
        return other

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[Any]:
        # Ray cannot count the rows of a block that has no column.
        columns = self._get_data_columns()
        scan = (
            self._scan
            if columns is None
            else self._scan | {"columns": columns or self._schema.names[:1]}
        )
        job, tasks = self._table.plan_scan(max(1, parallelism), **scan, batch_size=_BLOCK_ROWS)
        return [
            ray.data.ReadTask(
                partial(_read, job, task),
                BlockMetadata(
                    num_rows=None,
                    size_bytes=3 * task.stored_bytes,
                    input_files=None,
                    exec_stats=None,
                ),
                job.schema,
                per_task_row_limit,
            )
            for task in tasks
        ]


def read_delta(
    path: Path,
    columns: Names | None = None,
    filters: Filters | None = None,
    version: int | None = None,
    timestamp: Time | None = None,
    row_ids: bool = False,
    *,
    params: Params | None = None,
    storage_options: StorageOptions | None = None,
    **ray_options: Any,
) -> Any:
    """A dataset of the table as it is now. Later column choices and filters go into the scan.

    The options are those of `DeltaTable.read_arrow`, and then of `ray.data.read_datasource`.
    """
    pinned = DeltaTable(path, version, timestamp, storage_options).version
    scan = {
        "columns": columns,
        "filters": filters,
        "params": params,
        "row_ids": row_ids,
        "version": pinned,
    }
    return ray.data.read_datasource(_Source(jobs.Table(path, storage_options), scan), **ray_options)


def _tables(blocks: Iterable[Any]) -> Iterator[pa.Table]:
    """Ray's empty blocks may have no columns."""
    tables = (BlockAccessor.for_block(it).to_arrow() for it in blocks)
    return (it for it in tables if len(it))


def _schema_of(dataset: Any) -> pa.Schema:
    schema = dataset.schema()
    if schema is None:
        raise InvalidArgumentError("the dataset is empty and has no schema")
    if isinstance(schema.base_schema, pa.Schema):
        return schema.base_schema
    return dataset.take_batch(1000, batch_format="pyarrow").schema


class _Sink(ray.data.Datasink):  # type: ignore[misc]
    def __init__(self, job: jobs.Job) -> None:
        self._job = job
        self.results: list[bytes] = []

    def get_name(self) -> str:
        return "WriteDelta"

    @property
    def min_bytes_per_write(self) -> int:
        return 128 << 20

    def write(self, blocks: Iterable[Any], ctx: Any) -> bytes | None:
        tables = _tables(blocks)
        if (first := next(tables, None)) is None:
            return None
        return self._job.write(ctx.task_idx, itertools.chain([first], tables))

    def on_write_complete(self, write_result: Any) -> None:
        self.results = [it for it in write_result.write_returns if it is not None]


def _skipped(path: Path, storage_options: StorageOptions | None) -> WriteReport:
    return WriteReport(
        DeltaTable(path, storage_options=storage_options).version, 0, 0, 0, 0, 0, True, (), 0
    )


def write_delta(
    dataset: Any,
    path: Path,
    mode: Mode | Literal["replace"] = "append",
    *,
    storage_options: StorageOptions | None = None,
    concurrency: int | None = None,
    **options: Unpack[PlanOptions],
) -> WriteReport:
    """Write a dataset in one commit, or nothing. The options are those of `ebro.write`."""
    job = jobs.Table(path, storage_options).plan_write(
        _schema_of(dataset), WritePlan(mode, **options)
    )
    if job is None:
        return _skipped(path, storage_options)
    dataset.write_datasink(sink := _Sink(job), concurrency=concurrency)
    return job.commit(sink.results)


def _rewrite(
    job: jobs.Job, task: jobs.Task, source: list[Any] | None, schema: pa.Schema | None
) -> bytes:
    if source is None or schema is None:
        return job.rewrite(task)
    return job.rewrite(task, itertools.chain([schema.empty_table()], _tables(map(ray.get, source))))


def _insert(job: jobs.Job, part: int, source: list[Any], schema: pa.Schema) -> bytes:
    return job.write(part, itertools.chain([schema.empty_table()], _tables(map(ray.get, source))))


def _finish(job: jobs.Job, running: list[Any]) -> WriteReport:
    results, failure = [], None
    for it in running:
        try:
            results.append(ray.get(it))
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            failure = failure or (cause if isinstance(cause, DeltaError) else error)
    if failure:
        job.abort(results)
        raise failure
    return job.commit(results)


def _cores() -> int:
    if not ray.is_initialized():
        ray.init()
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


def optimize(
    path: Path,
    z_order_by: Names | None = None,
    *,
    storage_options: StorageOptions | None = None,
    tasks: int | None = None,
    **options: Any,
) -> WriteReport:
    """`DeltaTable.optimize` in one commit, with up to `tasks` tasks; by default four to a core."""
    table, rewrite = jobs.Table(path, storage_options), ray.remote(_rewrite)

    def attempt() -> WriteReport:
        planned = table.plan_optimize(tasks or 4 * _cores(), z_order_by, **options)
        if planned is None:
            return _skipped(path, storage_options)
        return _finish(
            planned[0], [rewrite.remote(planned[0], it, None, None) for it in planned[1]]
        )

    return _until_no_conflict(attempt)


def merge_keyed(
    dataset: Any,
    path: Path,
    keys: Names,
    *,
    storage_options: StorageOptions | None = None,
    tasks: int | None = None,
    **options: Any,
) -> WriteReport:
    """`DeltaTable.merge_keyed` in one commit. Each of `tasks` tasks reads the whole dataset."""
    dataset = dataset.materialize()
    schema, blocks, count = _schema_of(dataset), dataset.to_arrow_refs(), tasks or _cores()
    table, rewrite, insert = (
        jobs.Table(path, storage_options),
        ray.remote(_rewrite),
        ray.remote(_insert),
    )

    def attempt() -> WriteReport:
        planned = table.plan_merge_keyed(count, keys, **options)
        if planned is None:
            return _skipped(path, storage_options)
        job, parts = planned[0], range(min(count, len(blocks)))
        running = [rewrite.remote(job, it, blocks, schema) for it in planned[1]]
        return _finish(
            job, running + [insert.remote(job, it, blocks[it::count], schema) for it in parts]
        )

    return _until_no_conflict(attempt)


def _until_no_conflict(attempt: Callable[[], WriteReport]) -> WriteReport:
    for _ in range(_MOST_CONFLICTS - 1):
        with suppress(ConflictError):
            return attempt()
    return attempt()
