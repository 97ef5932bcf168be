"""Reading a table's new rows, writing batches exactly once, and the two joined."""

from __future__ import annotations

import itertools
import json
import os
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from ebro import _filters, _native, _options, _rows
from ebro._data import Data, as_stream, is_empty_list
from ebro._engine import connect
from ebro._filters import Filters, Params
from ebro._lazy import ArrowTable, pa
from ebro._options import Names, Path, StorageOptions, Time
from ebro._reports import FollowReport
from ebro._results import BatchStream, WriteReport, schema_in
from ebro._source import FileOptions, as_source
from ebro._write import WritePlan
from ebro.errors import InvalidArgumentError

type Offset = dict[str, Any]
"""A place in a stream. It is plain JSON."""


class SourceOptions(TypedDict, total=False):
    """What a stream reads. See `DeltaSource`."""

    starting_version: int | Literal["latest"] | None
    starting_timestamp: Time | None
    change_feed: bool
    skip_change_commits: bool
    allow_schema_changes: bool
    columns: Names | None
    filters: Filters | None
    params: Params | None
    max_files: int | None
    max_bytes: int | None


class TargetOptions(TypedDict, total=False):
    """These mean what they do for `ebro.write`."""

    schema_mode: Literal["merge", "overwrite"] | None
    partition_by: Names | None
    cluster_by: Names | None
    table_properties: Mapping[str, object] | None
    description: str | None
    truncate_nanoseconds: bool
    commit_metadata: Mapping[str, object] | None


class SinkOptions(TargetOptions, total=False):
    """The rest mean what they do for `apply_changes`."""

    keys: Names | None
    sequence_by: Names | None
    delete_when: Filters | None
    params: Params | None
    history: bool


class FollowOptions(SourceOptions, SinkOptions, total=False):
    pass


def _filter(options: Mapping[str, Any], name: str) -> _options.Sql | bytes | None:
    given = options.get(name)
    return _filters.translate(given, options.get("params") if isinstance(given, str) else None)


def _source(options: SourceOptions) -> _options.Source:
    version, timestamp = options.get("starting_version"), options.get("starting_timestamp")
    start = _options.as_of(0 if version == "latest" else version, timestamp)
    if version == "latest":
        start = _options.as_of(None, None)
    return _options.Source(
        None if version is None and timestamp is None else start,
        options.get("change_feed", False),
        options.get("skip_change_commits", False),
        options.get("allow_schema_changes", False),
        _options.names(options.get("columns")),
        _filter(options, "filters"),
        options.get("max_files"),
        options.get("max_bytes"),
    )


def _sink(name: str, mode: str | None, options: SinkOptions) -> _options.Sink:
    keys = _options.names(options.get("keys")) or []
    if mode not in (None, *(["upsert"] if keys else ["append", "overwrite"])):
        raise InvalidArgumentError(
            f"the mode is 'append' or 'overwrite', or with keys 'upsert'; not {mode!r}"
        )
    plan = WritePlan(
        "overwrite" if mode == "overwrite" else "append", **_options.part_of(options, TargetOptions)
    )
    sequence = _options.names(options.get("sequence_by")) or []
    upsert = _options.Changes(
        keys, sequence, _filter(options, "delete_when"), options.get("history", False)
    )
    return _options.Sink(name, plan._plan, upsert)


@dataclass(frozen=True)
class SourceBatch:
    """Some rows, and the offset from which a stream goes on after them."""

    rows: ArrowTable = field(repr=False)
    offset: Offset

    def read[Model](self, model: type[Model]) -> list[Model]:
        """The rows as instances of a model."""
        rows = self.rows.select(_rows.columns_for(model, self.rows.schema))
        return list(itertools.chain.from_iterable(_rows.to_lists(model, rows.to_batches())))


class DeltaSource:
    """The rows that a table has, and then its new ones, in batches. Compaction does not show.

    Iterating over it yields batches until it has caught up, and may be done again later.

    Args:
        path: The table's directory or URI.
        offset: Where an earlier stream got to. It takes the place of the starting options.
        starting_version, starting_timestamp: Read only the commits from this one on. "latest"
            means those that are yet to come.
        change_feed: Yield the change data feed. The rows that the table has at first are inserts.
        skip_change_commits: Pass over the whole of a commit that deletes or updates rows. Without
            this or the feed, such a commit is a `DataChangedError`.
        allow_schema_changes: Go on after a column is dropped, renamed or given another type.
        columns, filters, params: As for `read_arrow`.
        max_files, max_bytes: Limits on a batch: by default 1,000 files and 256 MiB of them.
    """

    def __init__(
        self,
        path: Path,
        offset: Offset | None = None,
        *,
        storage_options: StorageOptions | None = None,
        **options: Unpack[SourceOptions],
    ) -> None:
        _options.check_known(options, SourceOptions)
        self._source = _native.Source.open(
            os.fsencode(path), _source(options), connect(storage_options)
        )
        self._offset = (
            self._source.start() if offset is None else _options.to_json(offset, "the offset")
        )
        self._lock = threading.Lock()

    @property
    def offset(self) -> Offset:
        """Where the next batch starts."""
        offset: Offset = json.loads(self._offset)
        return offset

    def _advance(self) -> tuple[SourceBatch | None, bool]:
        with self._lock:
            stream, files, after, is_caught_up = self._source.read(self._offset)
            batch = (
                SourceBatch(BatchStream(stream).read_all(), json.loads(after)) if files else None
            )
            self._offset = after
        return batch, is_caught_up

    def next_batch(self) -> SourceBatch | None:
        """None if there is nothing new, which costs one request. A failure leaves the offset be."""
        return self._advance()[0]

    def __iter__(self) -> Iterator[SourceBatch]:
        is_caught_up = False
        while not is_caught_up:
            batch, is_caught_up = self._advance()
            if batch is not None:
                yield batch


class Checkpoint(NamedTuple):
    """A job's last batch, and the checkpoint that was written with it."""

    batch_id: int
    value: Any


def _columns_of(sink: _native.Sink) -> pa.Schema | None:
    description = sink.describe()
    return description and schema_in(description)


class DeltaSink:
    """Commits each batch together with a checkpoint, and only once. A missing table is created.

    Args:
        path: The table's directory or URI.
        name: Tells the job from others that write to the table.
        mode: "append", "overwrite" or "upsert". By default it upserts if it has keys.
        keys, sequence_by, delete_when, params, history: With keys it writes as `merge_keyed` does,
            and with a sequence too as `apply_changes` does.
        options: The rest are those of `ebro.write` for the schema, a new table and the commit.
    """

    def __init__(
        self,
        path: Path,
        name: str = "job",
        mode: Literal["append", "overwrite", "upsert"] | None = None,
        *,
        storage_options: StorageOptions | None = None,
        **options: Unpack[SinkOptions],
    ) -> None:
        _options.check_known(options, SinkOptions)
        self._sink = _native.Sink.open(
            os.fsencode(path), _sink(name, mode, options), connect(storage_options)
        )
        self._overwrites = mode == "overwrite"
        self._keeps_schema = options.get("schema_mode") != "overwrite"

    def _columns(self) -> pa.Schema | None:
        return _columns_of(self._sink) if self._keeps_schema else None

    def last_checkpoint(self) -> Checkpoint | None:
        """Where to resume; None for a new job."""
        last = self._sink.last_checkpoint()
        return last and Checkpoint(last[0], json.loads(last[1]))

    def write(
        self, data: Data, batch_id: int, checkpoint: object = None, **options: Unpack[FileOptions]
    ) -> WriteReport:
        """Write a batch, unless its id is not above the last one's: then it is `skipped`.

        Raises `ConflictError` if another copy of the job, or a restore, has moved the job since
        this sink last saw its place. Then resume from `last_checkpoint`.

        Args:
            data: Anything that `ebro.write` takes. With None, only the checkpoint moves.
            batch_id: From 0 up. It must rise from batch to batch.
            checkpoint: Anything that is JSON, such as a source's offset.
            options: Those of `ebro.write` for files.
        """
        _options.check_known(options, FileOptions)
        record = _options.Checkpoint(
            batch_id, _options.to_json(checkpoint, "the checkpoint", sort_keys=True)
        )
        if data is None or (is_empty_list(data) and not self._overwrites):
            return WriteReport(*self._sink.write(None, record))
        with as_source(data, options, self._columns) as rows:
            return WriteReport(*self._sink.write(rows, record))


def follow(
    source_path: Path,
    target_path: Path,
    name: str = "job",
    transform: Callable[[pa.Table], Data] | None = None,
    wait: bool = False,
    *,
    poll_interval: float | timedelta = 1.0,
    stop: threading.Event | None = None,
    storage_options: StorageOptions | None = None,
    target_storage_options: StorageOptions | None = None,
    **options: Unpack[FollowOptions],
) -> FollowReport:
    """Write each of a table's rows to another exactly once, and return when that has caught up.

    The job's place is kept in the target, so it can be killed and run again, or run twice at once.

    Args:
        source_path, target_path: The two tables. A missing target is created.
        name: Tells the job from others that write to the target.
        transform: Makes what is written of each batch: rows in any form, or None for none. It may
            see a batch more than once, and an empty one if that is all there is for a new target.
        wait: Go on after catching up, and look again every `poll_interval` seconds.
        stop: Once this is set, the job returns after its current batch.
        storage_options: For whichever of the tables is in a cloud.
        target_storage_options: For the target, where its own differ.
        options: Those of `DeltaSource` and `DeltaSink`.
    """
    _options.check_known(options, FollowOptions)
    seconds = _options.seconds(poll_interval, "poll_interval")
    stopping = stop or threading.Event()

    def go_on(is_caught_up: bool) -> bool:
        return (wait or not is_caught_up) and not stopping.wait(seconds if is_caught_up else 0)

    def transformed(stream: _native.Stream, target: _native.Sink) -> pa.Table | None:
        made = transform(BatchStream(stream).read_all()) if transform else None
        made = list(made) if isinstance(made, Generator) else made
        if made is None or is_empty_list(made):
            return None
        with as_stream(made, lambda: _columns_of(target)) as rows:
            return pa.RecordBatchReader.from_stream(rows).read_all()

    record = _options.Follow(
        _source(options),
        _sink(name, None, options),
        connect(storage_options),
        None if target_storage_options is None else connect(target_storage_options),
        transformed if transform else None,
        go_on,
    )
    return FollowReport._of(
        _native.follow(os.fsencode(source_path), os.fsencode(target_path), record)
    )
