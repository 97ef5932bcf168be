import datetime as dt
import json
import os

import deltalake
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import actions, commit, log_file, table_with, tuples


def changes(table, *range_, **options):
    feed = table.load_cdf(*range_, **options)
    return tuples(feed.select(["_commit_version", "_change_type", *feed.column_names[:-3]]))


def fed(path, data, partition_by=None, **properties):
    return table_with(path, data, partition_by, enableChangeDataFeed=True, **properties)


@pytest.mark.case(43)
@pytest.mark.parametrize("mapping", ["none", "name", "id"])
@pytest.mark.parametrize("partition_by", [None, "v"])
def test_every_statement_shows_its_rows(path, masks, mapping, partition_by):
    properties = {"enableDeletionVectors": masks, "columnMapping.mode": mapping}
    table = fed(path, {"id": [1, 2], "v": ["a", "b"]}, partition_by, **properties)
    table.update({"v": "'c'"}, "id = 2")
    table.delete("id = 1")
    table.overwrite({"id": [3], "v": ["d"]})
    assert changes(table) == [
        (0, "insert", 1, "a"),
        (0, "insert", 2, "b"),
        (1, "update_postimage", 2, "c"),
        (1, "update_preimage", 2, "b"),
        (2, "delete", 1, "a"),
        (3, "delete", 2, "c"),
        (3, "insert", 3, "d"),
    ]


def test_change_files_are_written_only_where_readers_need_them(path, masks):
    table = fed(path, {"id": range(10), "v": [0] * 10}, enableDeletionVectors=masks)
    table.merge_keyed({"id": [20], "v": [0]}, "id")
    table.delete("id = 20")
    table.delete("id = 1")
    table.merge_keyed({"id": [2], "v": [1]}, "id")
    assert [len(actions(path, version, "cdc")) for version in range(5)] == [0, 0, 0, 1 - masks, 1]
    assert len(list(path.glob("_change_data/*"))) == 2 - masks


@pytest.mark.with_peers
def test_deltalake_and_ebro_read_each_others_feeds(path):
    table = fed(path, {"id": range(6), "p": list("aabbcc"), "v": [0] * 6}, "p")
    table.merge_keyed(
        {"id": [0, 2, 3, 9], "p": list("abxc"), "v": [1, 0, 0, 0]}, "id", delete_missing=True
    )
    deltalake.DeltaTable(path).update({"v": "v + 1"}, predicate="id = 2")
    deltalake.DeltaTable(path).delete("p = 'x'")
    ours = table.load_cdf().drop_columns("_commit_timestamp")
    theirs = pa.table(deltalake.DeltaTable(path).load_cdf(0))
    assert tuples(theirs.select(ours.column_names)) == tuples(ours)


def test_columns_filters_and_batches(path):
    table = fed(path, {"id": range(10), "p": ["a", "b"] * 5}, "p")
    table.update({"id": "-id"}, "id = 3")
    where = "_change_type IN ('insert', 'update_postimage') AND p = :p AND id < 2"
    found = table.load_cdf(columns=["_COMMIT_VERSION", "id"], filters=where, params={"p": "b"})
    assert tuples(found) == [(0, 1), (1, -3)]
    assert table.load_cdf(filters=[("_commit_version", "=", 1)]).num_rows == 2
    sizes = [batch.num_rows for batch in table.scan_cdf(batch_size=3)]
    assert (sum(sizes), max(sizes)) == (12, 3)


def test_the_ends_of_a_range(path):
    table = fed(path, {"id": [0]})
    table.append({"id": [1]})
    assert table.load_cdf(1, 1)["id"].to_pylist() == table.load_cdf(1, 99)["id"].to_pylist() == [1]
    assert DeltaTable(path, 0).load_cdf()["id"].to_pylist() == [0]
    for caught_up in (
        table.load_cdf(2),
        table.load_cdf(2, 1),
        table.load_cdf(starting_timestamp="2999-01-01"),
    ):
        assert caught_up == table.load_cdf().schema.empty_table()
    with pytest.raises(ebro.VersionNotFoundError, match="no version 3"):
        table.load_cdf(3)
    with pytest.raises(ebro.InvalidArgumentError, match="ends before it starts"):
        table.load_cdf(2, 0)


@pytest.mark.case(44)
@pytest.mark.parametrize("in_commit", [False, True])
def test_times_pick_the_commits_between_them(path, in_commit):
    table = fed(path, {"id": [0]}, enableInCommitTimestamps=in_commit)
    for row in (1, 2):
        table.append({"id": [row]})
    for version, seconds in enumerate([300, 100, 200] if in_commit else [100, 200, 300]):
        os.utime(log_file(path, version), (seconds, seconds))
    table = DeltaTable(path)
    times = table.load_cdf()["_commit_timestamp"].to_pylist()
    logged = [
        actions(path, version, "commitInfo")[0].get("inCommitTimestamp") for version in range(3)
    ]
    assert [round(t.timestamp() * 1000) for t in times] == (
        logged if in_commit else [100_000, 200_000, 300_000]
    )

    def between(start, end):
        return table.load_cdf(starting_timestamp=start, ending_timestamp=end)["id"].to_pylist()

    tick = dt.timedelta(microseconds=1)
    assert between(times[0], times[1]) == between("1960-01-01", times[2] - tick) == [0, 1]
    assert between(times[0] + tick, times[2]) == [1, 2]
    assert between(times[0] + tick, times[1] - tick) == []


def test_a_range_in_which_the_feed_was_off_is_refused(path):
    table = table_with(path, {"id": [0]})
    with pytest.raises(ebro.InvalidArgumentError, match="while delta.enableChangeDataFeed is true"):
        table.load_cdf()
    table.alter.set_properties({"delta.enableChangeDataFeed": True})
    table.append({"id": [2]})
    with pytest.raises(ebro.InvalidArgumentError, match="off at version 0; start at version 1"):
        table.load_cdf()
    assert changes(table, 1) == [(2, "insert", 2)]


@pytest.mark.parametrize("pattern", ["*.parquet", "_change_data/*", "*.bin"])
def test_a_vacuumed_range_says_so(path, pattern):
    table = fed(path, {"id": range(9)}, enableDeletionVectors=True)
    table.delete("id = 0")
    table.update({"id": 0}, "id = 1")
    for file in path.glob(pattern):
        file.unlink()
    with pytest.raises(ebro.StorageError, match="vacuum"):
        table.load_cdf(1)


def test_a_range_that_the_log_has_lost_says_so(path):
    table = fed(path, {"id": [0]})
    table.append({"id": [1]})
    table.checkpoint()
    log_file(path, 0).unlink()
    for start in ({"starting_version": 0}, {"starting_timestamp": "2020-01-01"}):
        with pytest.raises(ebro.VersionNotFoundError, match="cleaned .* begins at version 1"):
            table.load_cdf(**start)
    assert changes(table, 1) == [(1, "insert", 1)]


def test_rows_follow_a_schema_that_still_fits_them(path):
    rows = pa.table({"id": pa.array([1], pa.int32())})
    table = fed(path, rows, enableTypeWidening=True, **{"columnMapping.mode": "name"})
    table.alter.widen_column("id", "bigint")
    table.alter.rename_column("id", "key")
    table.append({"key": [2**40], "new": ["x"]}, schema_mode="merge")
    assert changes(table) == [(0, "insert", 1, None), (3, "insert", 2**40, "x")]
    assert table.load_cdf(0, 1).column_names[0] == "id"


@pytest.mark.parametrize(
    ("rows", "partition_by"),
    [({"id": ["a"], "p": [1]}, None), ({"id": [2]}, None), ({"id": [2], "p": [2]}, "p")],
)
def test_a_range_over_a_replaced_schema_must_be_split(path, rows, partition_by):
    table = fed(path, {"id": [1], "p": [1]})
    table.overwrite(rows, schema_mode="overwrite", partition_by=partition_by)
    table.append(rows)
    for start in (0, 1):
        with pytest.raises(ebro.SchemaMismatchError, match="version 1 changed the columns"):
            table.load_cdf(start)
    assert changes(table, 0, 0) == [(0, "insert", 1, 1)]
    assert table.load_cdf(2).num_rows == 1


def test_commits_as_other_writers_make_them(path):
    table = fed(path, {"id": [1], "p": ["a"]}, "p")
    (added,) = actions(path, 0, "add")
    bare = {"path": added["path"], "dataChange": True}
    moved = added | {"path": "./" + added["path"]}
    idle = dict.fromkeys(
        ["numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"], "0"
    )
    commit(
        path, 1, {"remove": bare | {"dataChange": False}}, {"add": moved | {"dataChange": False}}
    )
    info = {"commitInfo": {"operation": "MERGE", "operationMetrics": idle}}
    commit(path, 2, info, {"remove": bare | {"path": moved["path"]}}, {"add": added})
    commit(path, 3, {"remove": bare})
    assert changes(table, 1) == [(3, "delete", 1, "a")]


def test_added_files_are_those_of_commits_that_change_data(path):
    table = table_with(path, {"id": [1], "p": ["m n"]}, "p")
    first = table.files()
    table.append({"id": [2], "p": ["b"]})
    (added,) = actions(path, 1, "add")
    commit(path, 2, {"add": added | {"dataChange": False, "stats": json.dumps({"numRecords": 1})}})
    assert table.added_files(0, 0) == first
    assert table.added_files(1, 2) == table.files("id = 2 AND p = 'b'")
    assert sorted(table.added_files(0, 2)) == sorted(table.files())
    assert table.added_files(3) == []
