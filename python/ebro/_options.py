"""Options as the plain records that the native module reads."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple, TypedDict

from ebro import _native
from ebro._lazy import pa
from ebro.errors import InvalidArgumentError

type Path = str | os.PathLike[str]
type Mode = Literal["append", "overwrite", "error", "ignore"]
type Names = str | Sequence[str]
type StorageOptions = Mapping[str, Any]
type Time = str | date


class CommitOptions(TypedDict, total=False):
    """How a change is committed. See `ebro.write`."""

    dry_run: bool
    app_transaction: tuple[str, int] | None
    commit_metadata: Mapping[str, object] | None
    if_version: int | None


class Engine(NamedTuple):
    threads: int = 0
    memory_limit: int = 0
    spill_directory: str = ""


class Credentials(NamedTuple):
    options: dict[str, str]
    expires_micros: int | None


class Connection(NamedTuple):
    engine: _native.Engine
    storage_options: dict[str, str]
    credentials: Callable[[], Credentials | str] | None  # Text says why there are none.
    catalog: _native.Catalog | None


class AsOf(NamedTuple):
    version: int | None
    timestamp: str | None


class Sql(NamedTuple):
    text: str
    parameters: pa.Table | None


class Query(NamedTuple):
    filter: Sql | bytes | None
    as_of: AsOf


class Scan(NamedTuple):
    query: Query
    columns: list[str] | None
    limit: int | None
    batch_size: int = 65_536
    string_views: bool = False
    row_ids: bool = False


class Feed(NamedTuple):
    start: AsOf
    end: AsOf
    filter: Sql | bytes | None
    columns: list[str] | None
    batch_size: int


class Commit(NamedTuple):
    dry_run: bool
    app_transaction: tuple[str, int] | None
    commit_metadata: dict[str, str]
    if_version: int | None


class Update(NamedTuple):
    assignments: list[tuple[str, str]]
    where: Sql | bytes | None
    parameters: pa.Table | None


class Clause(NamedTuple):
    when: Literal["matched", "not_matched", "not_matched_by_source"]
    action: Literal["update", "delete", "insert"]
    condition: str | None
    assignments: list[tuple[str, str]] | None


class Merge(NamedTuple):
    on: str
    clauses: list[Clause]
    source_alias: str
    target_alias: str
    parameters: pa.Table | None
    allow_empty: bool
    merge_schema: bool
    truncate_nanoseconds: bool


class KeyedMerge(NamedTuple):
    keys: list[str] | None
    delete_missing: bool
    allow_empty: bool
    merge_schema: bool
    truncate_nanoseconds: bool


class Changes(NamedTuple):
    keys: list[str]
    sequence_by: list[str]
    delete_when: Sql | bytes | None
    history: bool
    merge_schema: bool = False
    truncate_nanoseconds: bool = False


class Source(NamedTuple):
    start: AsOf | None
    change_feed: bool
    skip_change_commits: bool
    allow_schema_changes: bool
    columns: list[str] | None
    filter: Sql | bytes | None
    max_files: int | None
    max_bytes: int | None


class Sink(NamedTuple):
    name: str
    plan: _native.Plan
    upsert: Changes


class Checkpoint(NamedTuple):
    batch_id: int
    json: str


class Follow(NamedTuple):
    source: Source
    sink: Sink
    connection: Connection
    target_connection: Connection | None
    transform: Callable[[_native.Stream, _native.Sink], object] | None
    go_on: Callable[[bool], bool]


class Write(NamedTuple):
    mode: str
    schema_mode: str | None
    replace_where: Sql | bytes | None
    dynamic_partitions: bool
    partition_by: list[str] | None
    cluster_by: list[str] | None
    table_properties: dict[str, str]
    description: str | None
    truncate_nanoseconds: bool
    commit: Commit


class Files(NamedTuple):
    paths: list[bytes]
    format: str | None
    rename: dict[str, str]
    allow_missing: bool
    allow_empty: bool
    column_types: pa.Schema
    encoding: str | None
    delimiter: str | None
    skip_rows: int | None
    decimal: str | None
    date_order: str | None


class Change(NamedTuple):
    kind: str
    target: str = ""
    value: str | None = None
    column_type: pa.Schema | None = None
    properties: dict[str, str] | None = None
    columns: list[str] | None = None


class Optimize(NamedTuple):
    filter: Sql | bytes | None
    target_size: int | None
    z_order_by: list[str]
    sort_by: list[str]
    full: bool


class Vacuum(NamedTuple):
    period_ms: int | None
    force: bool
    lite: bool
    assume_no_writers: bool
    dry_run: bool


class Clone(NamedTuple):
    shallow: bool
    as_of: AsOf
    connection: Connection | None
    dry_run: bool


def names(given: Names | None) -> list[str] | None:
    if given is None:
        return None
    return [given] if isinstance(given, str) else list(given)


def text_values(given: Mapping[str, object] | None) -> dict[str, str]:
    def text(key: str, value: object) -> str:
        if not isinstance(value, str | int | float):
            raise InvalidArgumentError(f"{key} must be text, a number or a Boolean")
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {key: text(key, value) for key, value in (given or {}).items()}


def as_of(version: int | None, timestamp: Time | None) -> AsOf:
    if version is not None and timestamp is not None:
        raise InvalidArgumentError("give a version or a timestamp, not both")
    return AsOf(version, timestamp.isoformat() if isinstance(timestamp, date) else timestamp)


def seconds(given: float | timedelta, name: str) -> float:
    length = given.total_seconds() if isinstance(given, timedelta) else given
    if not 0 <= length <= 86_400:
        raise InvalidArgumentError(f"{name} is in seconds, from 0 to a day")
    return length


def check_known(options: Mapping[str, object], kind: type) -> None:
    """Refuse a keyword argument that a TypedDict of options lacks."""
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def part_of(options: Mapping[str, object], kind: type) -> Any:
    """Those of some keyword arguments that a TypedDict of options has."""
    return {key: value for key, value in options.items() if key in kind.__annotations__}


def to_json(value: object, what: str, sort_keys: bool = False) -> str:
    try:
        return json.dumps(value, allow_nan=False, sort_keys=sort_keys)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{what} is not JSON: {error}") from error


def commit(options: Mapping[str, Any]) -> Commit:
    entries = (options.get("commit_metadata") or {}).items()
    metadata = {key: to_json(value, "commit_metadata") for key, value in entries}
    return Commit(
        options.get("dry_run", False),
        options.get("app_transaction"),
        metadata,
        options.get("if_version"),
    )
