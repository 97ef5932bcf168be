"""Writing batches exactly once, and following a table."""

import dataclasses
import datetime as dt
import json
import signal
import subprocess
import threading
import time

import deltalake
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ebro
from ebro import ConflictError, DeltaSink, DeltaTable, InvalidArgumentError
from support import (
    EBRO,
    age,
    files_under,
    in_threads,
    interrupted_by,
    refused,
    table_with,
    tuples,
    values,
)
from test_typed_rows import Order


@pytest.fixture
def target(path):
    return path.parent / "target"


def state_files(path):
    return [it for it in files_under(path) if "/_ebro/" in str(it)]


def test_a_batch_and_its_checkpoint_are_one_commit(path):
    sink = DeltaSink(path, "load", commit_metadata={"by": "cron"})
    assert sink.last_checkpoint() is None
    assert sink.write([Order(1, "a")], 0, {"file": "é.csv", "line": 2**60}).version == 0
    assert sink.write(None, 5, "idle").version == 1
    assert DeltaSink(path, "load").last_checkpoint() == (5, "idle")
    assert DeltaSink(path, "other").last_checkpoint() is None
    table = DeltaTable(path)
    first = table.history()[1]
    assert (first["checkpoint"], first["batchId"], first["by"]) == (
        {"file": "é.csv", "line": 2**60},
        0,
        "cron",
    )
    assert (table.protocol.min_reader_version, table.protocol.min_writer_version) == (1, 2)


def test_a_replay_is_skipped_unless_it_had_other_rows(path):
    for _ in range(2):
        sink = DeltaSink(path)
        skipped = [sink.write({"id": [n]}, n, {"a": n, "b": 0}).skipped for n in range(3)]
    assert skipped == [True] * 3
    assert sink.write({"id": [2]}, 2, {"b": 0, "a": 2}).skipped
    with refused(path, ConflictError, "another checkpoint"):
        sink.write({"id": [2, 3]}, 2, {"a": 3})
    assert not sink.write({"id": [3]}, 3).skipped
    assert values(path) == [0, 1, 2, 3]


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("keys", [None, "id"])
def test_two_copies_cannot_both_write_a_batch(path, exists, keys):
    if exists:
        DeltaTable.create(path, pa.schema({"id": pa.int64()}))
    one, other = DeltaSink(path, keys=keys), DeltaSink(path, keys=keys)
    assert one.write(
        interrupted_by(lambda: other.write({"id": [0]}, 0, 0), {"id": [0]}), 0, 0
    ).skipped
    with pytest.raises(ConflictError, match="resume from its last checkpoint"):
        one.write(interrupted_by(lambda: other.write({"id": [1]}, 1, 1), {"id": [1, 2]}), 2, 2)
    assert one.last_checkpoint() == (1, 1)
    one.write({"id": [2]}, 2, 2)
    assert values(path) == [0, 1, 2]
    assert len(state_files(path)) == 3


def test_it_upserts_applies_events_or_overwrites(path, target):
    sink = DeltaSink(path, mode="upsert", keys="id", partition_by="item")
    sink.write([Order(1, "a"), Order(2, "b")], 0)
    assert sink.write([Order(2, "c")], 1).rows_updated == 1
    sink.write([Order(2, "c")], 2)
    assert (sink.last_checkpoint().batch_id, tuples(DeltaTable(path))) == (2, [(1, "a"), (2, "c")])
    assert DeltaTable(path).metadata.partition_columns == ["item"]
    DeltaSink(path, "totals", "overwrite").write([Order(9, "z")], 0)
    assert values(path) == [9]

    sink = DeltaSink(target, keys="id", sequence_by="seq", delete_when="gone")
    sink.write({"id": [1, 2], "seq": [5, 1], "gone": [True, False]}, 0)
    sink.write({"id": [1], "seq": [4], "gone": [False]}, 1)
    assert values(target) == [2]


def test_what_would_be_ignored_or_forgotten_is_refused(path):
    for options in [
        {"mode": "upsert"},
        {"mode": "append", "keys": "id"},
        {"sequence_by": "id"},
        {"name": ""},
        {"name": "ebro.state.x"},
    ]:
        with pytest.raises(InvalidArgumentError):
            DeltaSink(path, **options)
    table = table_with(path, {"id": [0]})
    table.append({"id": [1]}, app_transaction=("nightly", 3))
    with refused(path, InvalidArgumentError, "another name"):
        DeltaSink(path, "nightly").last_checkpoint()
    for batch_id, checkpoint in [(-1, None), (0, object()), (0, "x" * 2**20)]:
        with refused(path, InvalidArgumentError, "negative|JSON|1 MiB"):
            DeltaSink(path).write({"id": [2]}, batch_id, checkpoint)
    with refused(path, InvalidArgumentError, "partition"):
        DeltaSink(path, keys="id", partition_by="id").write({"id": [2]}, 0)
    table.alter.set_properties({"delta.setTransactionRetentionDuration": "interval 1 day"})
    with refused(path, ebro.UnsupportedFeatureError, "forget"):
        DeltaSink(path).write({"id": [2]}, 0)


@pytest.mark.on_disk
@pytest.mark.parametrize("lite", [False, True])
def test_the_checkpoint_outlives_the_log_and_every_vacuum(path, lite):
    sink = DeltaSink(path)
    for n in range(3):
        sink.write({"id": [n]}, n, n)
    age(path, 40)
    DeltaSink(path).write({"id": [3]}, 3, 3)
    table = DeltaTable(path)
    assert len(table.vacuum(lite=lite).files) == 2  # The third was the job's place until just now.
    table.restore(2)
    assert DeltaSink(path).last_checkpoint() == (2, 2)
    table.vacuum(0, force=True, lite=lite)
    assert len(state_files(path)) == 1
    with refused(path, ebro.StorageError, "gone"):
        table.restore(1)
    table.append({"id": [9]})
    table.checkpoint()
    assert table.clean_log(0, force=True).earliest_version == table.version
    table.vacuum(0, force=True, assume_no_writers=True)
    deltalake.DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    assert DeltaSink(path).last_checkpoint() == (2, 2)
    assert table.verify().ok
    state_files(path)[0].unlink()
    assert [it.kind for it in table.verify().problems] == ["state"]
    with pytest.raises(ebro.StorageError, match="_ebro is gone"):
        DeltaSink(path).last_checkpoint()


@pytest.mark.parametrize("shallow", [False, True])
def test_a_clone_has_its_own_copy_of_the_place(path, target, shallow):
    DeltaSink(path).write({"id": [0]}, 0, "first")
    DeltaTable(path).clone(target, shallow=shallow)
    DeltaSink(path).write({"id": [1]}, 1, "second")
    DeltaTable(path).vacuum(0, force=True)
    assert DeltaSink(target).last_checkpoint() == (0, "first")


def test_follow_writes_each_row_once(path, target):
    source = table_with(path, {"id": [0, 1], "part": [0, 1]}, "part")
    report = ebro.follow(path, target, max_files=1)
    assert (report.batches, report.rows_inserted, report.source_version) == (2, 2, 0)
    source.append({"id": [2], "part": [0]})
    assert ebro.follow(path, target).rows_inserted == 1
    source.optimize()
    assert (
        str(ebro.follow(path, target))
        == "There is nothing new. The target has the source up to version 2."
    )
    assert (values(target), DeltaTable(target).version) == ([0, 1, 2], 2)


def test_follow_transforms_and_keeps_the_transforms_error(path, target):
    source = table_with(path, {"id": [0]})
    assert ebro.follow(path, target, transform=lambda rows: None).batches == 0
    source.append({"id": [1]})

    def named(rows):
        return [Order(n, f"item {n}") for n in rows["id"].to_pylist() if n != 2]

    ebro.follow(path, target, transform=named)
    source.append({"id": [2]})
    with refused(target, ZeroDivisionError, "division"):
        ebro.follow(path, target, transform=lambda rows: 1 / 0)
    with refused(target, ZeroDivisionError, "division"):
        ebro.follow(
            path, target, transform=lambda rows: (it if it else 1 / 0 for it in [rows, None])
        )
    assert ebro.follow(path, target, transform=named).source_version == 2
    assert ebro.follow(path, target, transform=pytest.fail).batches == 0
    assert tuples(DeltaTable(target)) == [(0, "item 0"), (1, "item 1")]


def test_follow_records_where_latest_was(path, target):
    source = table_with(path, {"id": [0]})
    ebro.follow(path, target, starting_version="latest")
    source.append({"id": [1]})
    ebro.follow(path, target, starting_version="latest")
    assert values(target) == [1]


@pytest.mark.on_disk
def test_follow_records_old_commits_without_rows_before_they_are_cleaned_away(path, target):
    source = table_with(path, {"id": [0]})
    ebro.follow(path, target)
    source.alter.set_properties({"a": 1})
    source.alter.set_properties({"a": 2})
    age(path, 2)
    ebro.follow(path, target)
    source = DeltaTable(path)
    source.append({"id": [1]})
    source.checkpoint()
    assert source.clean_log(0, force=True).earliest_version == 3
    ebro.follow(path, target)
    assert values(target) == [0, 1]


def test_a_restore_of_the_target_makes_undone_batches_run_again(path, target):
    source = table_with(path, {"id": [0]})
    for n in (1, 2, 3):
        ebro.follow(path, target)
        source.append({"id": [n]})
    assert DeltaTable(target).restore(0).app_transactions == {"job": 0}
    assert ebro.follow(path, target).rows_inserted == 3
    DeltaTable(target).revert(DeltaTable(target).version)
    assert ebro.follow(path, target).rows_inserted == 3
    assert values(target) == [0, 1, 2, 3]


@pytest.mark.with_peers
def test_another_engines_restore_stops_the_job(path, target):
    source = table_with(path, {"id": [0]})
    ebro.follow(path, target)
    source.append({"id": [1]})
    ebro.follow(path, target)
    live = DeltaSink(target)
    assert live.last_checkpoint().batch_id == 1
    deltalake.DeltaTable(target).restore(0)
    DeltaTable(target).append({"id": [7]})
    for job in (lambda: ebro.follow(path, target), lambda: live.write({"id": [2]}, 2)):
        with refused(target, ebro.RestoredElsewhereError, "version 2 is another engine's RESTORE"):
            job()
    DeltaTable(target).restore(0)
    ebro.follow(path, target)
    assert values(target) == [0, 1]


def test_copies_of_a_job_share_the_work(path, target):
    table_with(path, {"id": range(12), "part": range(12)}, "part")
    reports = in_threads(3, lambda _: ebro.follow(path, target, max_files=1))
    assert sum(it.rows_inserted for it in reports) == 12
    assert values(target) == list(range(12))


def test_follow_refuses_itself_and_another_source(path, target):
    table_with(path, {"id": [0]})
    with refused(path, InvalidArgumentError, "itself"):
        ebro.follow(path, path)
    ebro.follow(path, target)
    table_with(other := path.parent / "other", {"id": [1]})
    with refused(target, ebro.TableReplacedError, "new name"):
        ebro.follow(other, target)
    ebro.follow(other, target, "second")
    assert values(target) == [0, 1]


def test_storage_options_go_to_the_table_that_is_in_a_cloud(tmp_path, s3):
    table_with(tmp_path / "first", {"id": [0]})
    ebro.follow(tmp_path / "first", s3.uri, storage_options=s3.options)
    ebro.follow(s3.uri, tmp_path / "third", storage_options=s3.options)
    assert values(tmp_path / "third") == [0]


def wait_for(path, rows):
    deadline = time.monotonic() + 120
    while ebro.either.DeltaTable(path).count().unwrap_or(0) < rows:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_waiting_job_takes_new_rows_until_it_is_stopped(path, target):
    source, stop = table_with(path, {"id": [0]}), threading.Event()

    def feed():
        try:
            wait_for(target, 1)
            source.append({"id": [1]})
            wait_for(target, 2)
        finally:
            stop.set()

    def job():
        doubled = lambda rows: {"id": pc.multiply(rows["id"], 2)}  # noqa: E731
        return ebro.follow(path, target, "job", doubled, True, poll_interval=0.01, stop=stop)

    assert in_threads(2, lambda n: (job, feed)[n]())[0].batches == 2
    assert values(target) == [0, 2]


def test_follow_from_the_command_line(path, target):
    source = table_with(path, {"id": [0, 1], "seq": [1, 1], "note": ["a", "b"]})
    words = [
        EBRO,
        "follow",
        path,
        target,
        "--columns",
        "id,seq",
        "--where",
        "id > 0",
        "--keys",
        "id",
        "--sequence-by",
        "seq",
    ]
    assert json.loads(subprocess.check_output([*words, "--json"]))["rows_inserted"] == 1
    with subprocess.Popen(
        [*words, "--wait", "--poll-seconds", "0.02"], stderr=subprocess.DEVNULL
    ) as job:
        try:
            source.append({"id": [1, 1, 2], "seq": [3, 2, 1]})
            wait_for(target, 2)
        finally:
            job.send_signal(signal.SIGINT)
    assert job.returncode in (0, 130)
    assert tuples(DeltaTable(target)) == [(1, 3), (2, 1)]


def test_a_transforms_rows_take_the_targets_types(path):
    @dataclasses.dataclass
    class Row:
        at: dt.datetime

    table_with(path, {"id": [1]})
    target = DeltaTable.create(path.parent / "target", Row)
    with pytest.raises(ebro.SchemaMismatchError, match="has no zone"):
        ebro.follow(path, target.location, transform=lambda _: [Row(dt.datetime(2026, 1, 1))])
    ebro.follow(path, target.location, transform=lambda _: (it for it in ()))
    assert (target.count(), target.version) == (0, 1)
