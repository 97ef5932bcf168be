"""A Python data source for Spark 4, in classic and Connect mode.

>>> ebro.spark.register(spark)
>>> spark.read.format("ebro").load("orders").write.format("ebro").mode("append").save("copy")
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import datasource
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from ebro import jobs
from ebro._catalog import Catalog
from ebro._write import WritePlan
from ebro.errors import InvalidArgumentError

__all__ = ["EbroDataSource", "register"]

_PLACE = {"path", "catalog", "catalogname"}
_READING = {"columns", "where", "versionasof", "timestampasof", "tasks"}
_WRITING = {
    "overwriteschema",
    "mergeschema",
    "replacewhere",
    "partitionoverwritemode",
    "partitionby",
    "txnappid",
    "txnversion",
    "usermetadata",
}


class _Options:
    """Spark's options, whose keys are in any letter case."""

    def __init__(self, given: Mapping[str, str], known: set[str]) -> None:
        self.given = {key.lower(): value for key, value in given.items()}
        for key in self.given.keys() - known - _PLACE:
            if not key.startswith(("storage.", "delta.") if known is _WRITING else "storage."):
                raise InvalidArgumentError(f"the option {key!r} means nothing here")
        if "path" not in self.given:
            raise InvalidArgumentError("give the table's path to load() or save()")
        self.get = self.given.get

    def flag(self, key: str) -> bool:
        if (value := self.get(key, "false").lower()) not in ("true", "false"):
            raise InvalidArgumentError(f"{key} is true or false, not {value!r}")
        return value == "true"

    def names(self, key: str) -> list[str] | None:
        return [it.strip() for it in self.given[key].split(",")] if key in self.given else None

    def under(self, prefix: str) -> dict[str, str]:
        return {k.removeprefix(prefix): v for k, v in self.given.items() if k.startswith(prefix)}

    def table(self) -> jobs.Table:
        storage: Mapping[str, Any] = self.under("storage.")
        if place := self.get("catalog"):
            token = (
                os.environ.get("UNITY_CATALOG_TOKEN")
                if place.startswith(("http:", "https:"))
                else None
            )
            storage = {"catalog": Catalog(place, storage, token, self.get("catalogname"))}
        return jobs.Table(self.given["path"], storage)


def _plan_scan(
    given: Mapping[str, str], columns: list[str] | None
) -> tuple[jobs.Job, list[jobs.Task]]:
    options = _Options(given, _READING)
    version = options.get("versionasof")
    return options.table().plan_scan(
        int(options.get("tasks", "64")),
        columns or options.names("columns"),
        options.get("where"),
        None if version is None else int(version),
        options.get("timestampasof"),
    )


class _Reader(datasource.DataSourceReader):  # type: ignore[misc]
    def __init__(self, options: Mapping[str, str], columns: list[str]) -> None:
        self._options, self._columns = dict(options), columns

    def partitions(self) -> list[Any]:
        job, tasks = _plan_scan(self._options, self._columns)
        return [datasource.InputPartition((job, task)) for task in tasks]

    def read(self, partition: Any) -> Iterator[pa.RecordBatch]:
        job, task = partition.value
        with job.scan(task) as batches:
            yield from batches


@dataclass
class _Result(datasource.WriterCommitMessage):  # type: ignore[misc]
    text: bytes | None


class _Writer(datasource.DataSourceArrowWriter):  # type: ignore[misc]
    def __init__(self, job: jobs.Job | None) -> None:
        self._job = job

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Result:
        if self._job is None or (first := next(iterator, None)) is None:
            return _Result(None)
        return _Result(
            self._job.write(TaskContext.get().partitionId(), itertools.chain([first], iterator))
        )

    def commit(self, messages: list[_Result]) -> None:
        if self._job:
            self._job.commit(it.text for it in messages if it.text)

    def abort(self, messages: list[_Result | None]) -> None:
        # If every task finished, the commit was tried, and may yet land.
        if self._job and None in messages:
            self._job.abort(it.text for it in messages if it and it.text)


def _plan_of(options: _Options, overwrite: bool) -> WritePlan:
    """The mode and the options alone decide this, so it is the same however Spark is reached."""
    replaces_schema, merges = (
        overwrite and options.flag("overwriteschema"),
        options.flag("mergeschema"),
    )
    if (options.get("txnappid") is None) != (options.get("txnversion") is None):
        raise InvalidArgumentError("txnAppId and txnVersion go together")
    app_id, note = options.get("txnappid"), options.get("usermetadata")
    scope: Any = options.get("partitionoverwritemode", "static").lower()
    return WritePlan(
        "overwrite" if overwrite else "append",
        schema_mode="overwrite" if replaces_schema else "merge" if merges else None,
        replace_where=options.get("replacewhere"),
        partition_overwrite=scope,
        partition_by=options.names("partitionby"),
        table_properties={f"delta.{key}": value for key, value in options.under("delta.").items()},
        app_transaction=None if app_id is None else (app_id, int(options.given["txnversion"])),
        commit_metadata=None if note is None else {"userMetadata": note},
    )


class EbroDataSource(datasource.DataSource):  # type: ignore[misc]
    """`format("ebro")`, for batch reads and writes. See docs/clusters.md for its options."""

    @classmethod
    def name(cls) -> str:
        return "ebro"

    def schema(self) -> Any:
        return from_arrow_schema(
            _plan_scan(self.options, None)[0].schema, prefer_timestamp_ntz=True
        )

    def reader(self, schema: Any) -> _Reader:
        return _Reader(self.options, schema.fieldNames())

    def writer(self, schema: Any, overwrite: bool) -> _Writer:
        options = _Options(self.options, _WRITING)
        # Spark's own writer stores every column as nullable.
        columns = to_arrow_schema(schema.toNullable(), timezone="UTC")
        return _Writer(options.table().plan_write(columns, _plan_of(options, overwrite)))


def register(spark: Any) -> None:
    """Lets a session use `format("ebro")`."""
    spark.dataSource.register(EbroDataSource)
