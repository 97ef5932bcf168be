"""Reading a table's new rows in batches."""

import json
import random
import shutil
from collections import Counter

import deltalake
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaSource, DeltaTable
from support import as_path, replay_feed, table_with, tuples


def ids(batches):
    return [sorted(batch.rows["id"].to_pylist()) for batch in batches]


def three_files(first):
    return {"id": [first, first + 1, first + 2], "part": [0, 1, 2]}


def test_the_rows_that_are_there_come_first_and_then_the_new_ones(path, masks):
    table = table_with(path, {"id": range(10)}, enableDeletionVectors=masks)
    table.delete("id = 0")
    source = DeltaSource(path)
    table.append({"id": [10]})
    assert ids(source) == [list(range(1, 10)), [10]]
    assert source.next_batch() is None
    table.append({"id": [11]})
    assert table.optimize().files_removed == 3
    table.alter.set_properties({"owner": "ops"})
    table.append({"id": [12]})
    assert ids(source) == [[11, 12]]
    table.optimize()
    assert ids(source) == []
    assert source.offset["version"] == table.version + 1


def test_it_starts_at_a_version_a_time_or_the_end(path):
    table = table_with(path, {"id": [0]}, enableInCommitTimestamps=True)
    table.append({"id": [1]})
    table.append({"id": [2]})
    time = pa.scalar(table.history()[0]["timestamp"], pa.timestamp("ms", "UTC")).as_py()
    latest = DeltaSource(path, starting_version="latest")
    table.append({"id": [3]})
    assert ids(DeltaSource(path, starting_version=0)) == [[0, 1, 2, 3]]
    assert ids(DeltaSource(path, starting_timestamp=time)) == [[2, 3]]
    assert ids(latest) == [[3]]
    with pytest.raises(ebro.VersionNotFoundError, match="no version 9") as raised:
        DeltaSource(path, starting_version=9)
    assert raised.value.code == "version_not_found"


@pytest.mark.parametrize("limit", [{"max_files": 2}, {"max_bytes": 1}])
def test_an_offset_resumes_within_a_snapshot_or_a_commit(path, limit):
    table = table_with(path, three_files(0), "part")
    offset, seen = DeltaSource(path).offset, []
    table.append(three_files(3))
    table.append(three_files(6))
    while batch := DeltaSource(path, json.loads(json.dumps(offset)), **limit).next_batch():
        seen += ids([batch])
        offset = batch.offset
        table.optimize()
    assert sorted(n for batch in seen for n in batch) == list(range(9))
    assert list(map(len, seen)) == ([2, 1, 2, 2, 2] if "max_files" in limit else [1] * 9)


def test_columns_and_filters_narrow_the_batches(path):
    table = table_with(path, three_files(0), "part")
    source = DeltaSource(path, columns="id", filters="part != :p AND id != 5", params={"p": 1})
    table.append(three_files(3))
    assert [tuples(batch.rows) for batch in source] == [[(0,), (2,)], [(3,)]]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.delete("id = 1"),
        lambda t: t.update({"id": "9"}, "id = 1"),
        lambda t: t.overwrite({"id": [9]}),
    ],
)
def test_a_change_of_rows_stops_the_stream_unless_it_is_skipped(path, masks, change):
    table = table_with(path, {"id": [0, 1, 2]}, enableDeletionVectors=masks)
    table.append({"id": [3]})
    change(table)
    table.append({"id": [4]})
    source = DeltaSource(path, starting_version=1)
    assert ids([source.next_batch()]) == [[3]]
    for _ in range(2):
        with pytest.raises(ebro.DataChangedError, match=r"version 2 \(.*skip_change_commits"):
            source.next_batch()
    assert ids(DeltaSource(path, source.offset, skip_change_commits=True)) == [[4]]


@pytest.mark.parametrize("seed", range(3))
def test_the_feed_rebuilds_the_table(path, masks, seed):
    rng = random.Random(seed)
    table = table_with(
        path, three_files(0), "part", enableChangeDataFeed=True, enableDeletionVectors=masks
    )
    offset, rows = DeltaSource(path).offset, Counter()
    for step in range(1, 12):
        rng.choice(
            [
                lambda n: table.append(three_files(n * 3)),
                lambda n: table.update({"id": "id + 100"}, f"id % 2 = {n % 2}"),
                lambda n: table.delete(f"id % 4 = {n % 4}"),
                lambda n: table.overwrite(three_files(n * 3)),
                lambda n: table.optimize(),
            ]
        )(step)
        source = DeltaSource(path, offset, change_feed=True, max_files=rng.randint(1, 4))
        for batch in source if step == 11 else filter(None, [source.next_batch()]):
            kinds = Counter(batch.rows["_change_type"].to_pylist())
            assert kinds["update_preimage"] == kinds["update_postimage"]
            rows, offset = replay_feed(rows, batch.rows), batch.offset
    assert rows == Counter(map(repr, table.read_arrow().to_pylist()))


def test_the_feed_must_be_on(path):
    table_with(path, {"id": [0]})
    with pytest.raises(ebro.InvalidArgumentError, match="feed is off at version 0"):
        DeltaSource(path, change_feed=True).next_batch()


def test_a_batch_has_the_columns_of_its_time(path):
    table = table_with(path, {"id": pa.array([0], pa.int32())}, enableTypeWidening=True)
    table.append({"id": [1], "note": ["a"]}, schema_mode="merge")
    table.alter.set_properties({"delta.columnMapping.mode": "name"})
    table.alter.widen_column("id", "bigint")
    table.append({"id": [2**40]})
    found = [row for it in DeltaSource(path, starting_version=0) for row in it.rows.to_pylist()]
    assert found == [{"id": 0}, {"id": 1, "note": "a"}, {"id": 2**40, "note": None}]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda t: t.alter.drop_column("note"), "drop note"),
        (lambda t: t.alter.rename_column("note", "n"), "rename note to n"),
    ],
)
def test_an_incompatible_schema_change_needs_leave(path, change, says):
    table = table_with(path, {"id": [0], "note": ["a"]}, **{"columnMapping.mode": "name"})
    (batch,) = DeltaSource(path)
    change(table)
    table.append({"id": [1]})
    with pytest.raises(ebro.SchemaChangedError, match=f"version 1 .*{says}.*allow_schema_changes"):
        DeltaSource(path, batch.offset).next_batch()
    assert ids(DeltaSource(path, batch.offset, allow_schema_changes=True)) == [[1]]


def test_a_replaced_table_is_an_error_after_its_last_rows(path):
    table = table_with(path, {"id": [0]})
    (batch,) = source = DeltaSource(path)
    table.append({"id": [1]})
    ebro.replace(path, {"id": [2]})
    for it in (source, DeltaSource(path, batch.offset, skip_change_commits=True)):
        assert ids([it.next_batch()]) == [[1]]
        with pytest.raises(ebro.TableReplacedError):
            it.next_batch()


@pytest.mark.on_disk
@pytest.mark.parametrize("commits", [1, 2, 4])
def test_a_table_made_anew_is_an_error(path, commits):
    table_with(path, {"id": [0]}).append({"id": [1]})
    (batch,) = source = DeltaSource(path)
    shutil.rmtree(path)
    for n in range(commits):
        ebro.write(path, {"id": [n]})
    for it in (source, DeltaSource(path, batch.offset)):
        with pytest.raises(ebro.TableReplacedError):
            it.next_batch()


@pytest.mark.parametrize("gone", ["files", "commits"])
def test_a_vacuumed_range_is_an_error_that_moves_nothing(path, gone):
    table = table_with(path, {"id": [0]})
    offsets = [DeltaSource(path).offset, DeltaSource(path, starting_version=1).offset]
    table.append({"id": [1]})
    table.optimize()
    if gone == "files":
        table.vacuum(0, force=True)
    else:
        table.checkpoint()
        for version in (0, 1):
            (as_path(path) / f"_delta_log/{version:020}.json").unlink()
    for offset in offsets:
        source = DeltaSource(path, offset)
        with pytest.raises(ebro.DataVacuumedError, match="fallen behind"):
            source.next_batch()
        assert source.offset == offset


@pytest.mark.with_peers
def test_deltalakes_appends_and_compactions(path):
    for n in range(3):
        deltalake.write_deltalake(path, pa.table({"id": [n]}), mode="append")
    deltalake.DeltaTable(path).optimize.compact()
    assert ids(DeltaSource(path, starting_version=1)) == [[1, 2]]


def test_bad_options_and_offsets_are_refused(path):
    table_with(path, {"id": [0]})
    good = DeltaSource(path).offset
    for offset, options in [
        ({"version": 1}, {}),
        (good | {"more": 1}, {}),
        (good | {"index": 2}, {}),
        (good | {"index": -1}, {}),
        (None, {"max_files": 0}),
        (None, {"change_feed": True, "skip_change_commits": True}),
        (None, {"starting_version": "latest", "starting_timestamp": "2026-01-01"}),
    ]:
        with pytest.raises(ebro.InvalidArgumentError):
            DeltaSource(path, offset, **options).next_batch()


def test_an_idle_poll_is_one_request(s3):
    path = s3.uri
    ebro.write(path, {"id": [0]}, storage_options=s3.options)
    DeltaTable(path, storage_options=s3.options).append({"id": [1]})
    ebro._native.finish_background_work()
    source = DeltaSource(path, storage_options=s3.options)
    assert ids(source) == [[0, 1]]
    before = len(s3.requests)
    assert [source.next_batch() for _ in range(5)] == [None] * 5
    assert len(s3.requests) == before + 5
