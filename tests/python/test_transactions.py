"""Transactions, and row changes that race."""

import subprocess
import sys

import pytest

import ebro
from ebro import DeltaTable
from support import (
    actions,
    commit,
    counts,
    files_under,
    in_threads,
    interrupted_by,
    refused,
    table_with,
    tuples,
    values,
)
from tests.cloud.remote_path import server


def test_statements_see_each_other_and_land_as_one_commit(path, masks):
    table = table_with(path, {"id": [1, 2, 3], "v": [0, 0, 0]}, enableDeletionVectors=masks)
    with table.transaction(commit_metadata={"run": 7}) as txn:
        txn.append({"id": [4, 5], "note": ["a", "b"]}, schema_mode="merge")
        txn.update({"v": "id * 10"}, "id > 2")
        txn.delete("v = 50 OR id = 1")
        txn.merge_keyed(txn.scan_batches(["id", "v"], "id = 4"), "id")
        assert (txn.count(), table.count(), table.version) == (3, 3, 0)
        assert txn.schema.names == ["id", "v", "note"]
    assert tuples(table) == [(2, 0, None), (3, 30, None), (4, 40, "a")]
    assert (txn.report.version, *counts(txn.report)) == (1, 2, 3, 2)
    assert table.history(1)[0]["run"] == 7
    assert {str(file) for file in path.glob("*.parquet")} == {
        *table.files(),
        *table.files(version=0),
    }


def test_a_transaction_that_does_not_commit_leaves_nothing(path, masks):
    table = table_with(path, {"id": [1, 2]}, enableDeletionVectors=masks)

    def failing():
        with table.transaction() as txn:
            txn.delete("id = 1")
            txn.append({"id": [3]})
            raise KeyError("mine")

    with refused(path, KeyError, "mine"):
        failing()
    before = files_under(path)
    with table.transaction() as txn:
        txn.append({"id": [3]})
        txn.rollback()
    with refused(path, ebro.InvalidArgumentError, "has ended"):
        txn.append({"id": [3]})
    table.transaction().append({"id": [3]})
    with table.transaction() as txn:
        txn.append({"id": [3]})
        txn.delete("id = 3")
    assert files_under(path) == before


@pytest.mark.on_disk
def test_a_transaction_outlives_a_statement_that_fails(path):
    table = table_with(path, {"id": [1]})
    with table.transaction() as txn:
        txn.append({"id": [2]})
        with refused(path, ebro.SchemaMismatchError, "exactly"):
            txn.update({"id": "id / 2"})
        with refused(path, ebro.InvalidArgumentError, "not replace it"):
            txn.overwrite({"other": [1]}, schema_mode="overwrite")
    assert values(table) == [1, 2]


def test_a_replayed_transaction_skips_its_statements(path):
    table = table_with(path, {"id": [1]})
    for replay in (False, True):
        with table.transaction(app_transaction=("job", 1)) as txn:
            assert txn.append({"id": [2]}).skipped == replay
        assert txn.report.skipped == replay
    assert values(table) == [1, 2]


def two_files(path, masks):
    """The ids of the two interleave, so statistics tell nothing apart."""
    table = table_with(
        path,
        {"id": range(0, 20, 2), "v": [0] * 10},
        enableDeletionVectors=masks,
        enableRowTracking=True,
    )
    table.append({"id": range(1, 20, 2), "v": [0] * 10})
    return table


def delete(where):
    return lambda table: table.delete(where)


def update(where, **updates):
    return lambda table: table.update(updates or {"v": "v + 1"}, where)


def upsert(key, v=5, keys="id"):
    return lambda table: table.merge_keyed({"id": [key], "v": [v]}, keys)


def read_then_append(table):
    table.append({"id": [100], "v": [table.count("id = 4")]})


def fail_then_append(table):
    with pytest.raises(ebro.InvalidExpressionError):
        table.delete("1 / (id - 4) > 9")
    table.append({"id": [100]})


# Ours, the winner's, and whether ours can land without running again: by rewriting, and by masking.
RACES = {
    "other files": (update("id = 2"), update("id = 3"), True, True),
    "other keys": (upsert(50), upsert(51), True, True),
    "other composite keys": (
        lambda t: t.merge_keyed({"id": [50, 51], "v": [1, 2]}, ["id", "v"]),
        upsert(50, 2),
        True,
        True,
    ),
    "an append of other rows": (delete("id = 2"), lambda t: t.append({"id": [1, 3]}), True, True),
    "deletes in one file": (delete("id = 2"), delete("id = 4"), False, True),
    "updates in one file": (update("id = 2"), upsert(4), False, True),
    "halves of one file": (delete("id % 4 = 0"), delete("id % 4 = 2"), False, True),
    "a read of other rows": (read_then_append, delete("id = 6"), False, True),
    "one row": (update("id = 2"), update("id = 2"), False, False),
    "one new key": (upsert(50), upsert(50, 6), False, False),
    "a row that comes to match": (delete("id = 2 OR v = 1"), update("id = 4"), False, False),
    "an append of matching rows": (delete("id = 2"), lambda t: t.append({"id": [2]}), False, False),
    "a row that was left unchanged": (
        lambda t: t.merge_keyed({"id": [2, 4], "v": [0, 1]}, "id"),
        delete("id = 2"),
        False,
        False,
    ),
    "a row that a dry run counted": (
        lambda t: t.append({"id": [100], "v": [t.delete("id = 4", dry_run=True).rows_deleted]}),
        delete("id = 4"),
        False,
        False,
    ),
    "a row that failed a statement": (fail_then_append, delete("id = 4"), False, False),
    "a row that was read": (read_then_append, delete("id = 4"), False, False),
    "a row that the source lacks": (
        lambda t: t.merge_keyed({"id": range(19)}, "id", delete_missing=True),
        upsert(50),
        False,
        False,
    ),
    "most of the file": (delete("id = 0"), delete("id > 0 AND id % 2 = 0"), False, False),
}


@pytest.mark.parametrize("race", RACES)
def test_a_loser_lands_only_where_the_order_makes_no_difference(path, tmp_path, masks, race):
    ours, winner, *lands = RACES[race]
    serial = two_files(tmp_path / "serial", masks)
    winner(serial)
    table = two_files(path, masks)
    txn = table.transaction()
    ours(txn)
    winner(table)
    if lands[masks]:
        assert txn.commit().version == 3
        ours(serial)
    else:
        with pytest.raises(ebro.ConflictError):
            txn.commit()
    assert tuples(table) == tuples(serial)
    assert len(table.files()) == len(set(table.files()))
    ids = table.read_arrow(row_ids=True)["_row_id"].to_pylist()
    assert len(set(ids)) == len(ids)


def test_joined_vectors_replace_the_winners(path):
    table = table_with(
        path, {"id": range(10)}, enableDeletionVectors=True, enableChangeDataFeed=True
    )
    with table.transaction() as txn:
        txn.delete("id = 1")
        table.delete("id = 2")
        table.delete("id = 3")
    (theirs,), (removed,), (added,) = (
        actions(path, 2, "add"),
        actions(path, 3, "remove"),
        actions(path, 3, "add"),
    )
    assert removed["deletionVector"] == theirs["deletionVector"]
    assert added["deletionVector"]["cardinality"] == 3
    assert tuples(table.load_cdf(3, columns=["id", "_change_type"])) == [(1, "delete")]


def test_a_winners_remove_need_not_repeat_its_partition(path):
    table = table_with(path, {"id": [1, 2, 3], "p": [1] * 3}, "p", enableDeletionVectors=True)
    txn = table.transaction()
    txn.append({"id": [txn.count("p = 1 AND id = 2")], "p": [2]})
    table.delete("id = 2")
    (added,) = actions(path, 1, "add")
    commit(path, 1, {"remove": {"path": added["path"], "dataChange": True}}, {"add": added})
    with pytest.raises(ebro.ConflictError):
        txn.commit()


def test_a_stream_outlasts_its_transaction(path):
    table = table_with(path, {"id": [1]})
    with table.transaction() as txn:
        txn.append({"id": [2, 3]})
        stream = txn.scan_batches()
        txn.delete("id = 2")
    assert tuples(stream.read_all()) == [(1,), (2,), (3,)]


def test_a_merge_that_loses_runs_again_with_the_same_source(path, masks):
    table = table_with(path, {"id": [1], "v": [0]}, enableDeletionVectors=masks)
    source = interrupted_by(
        lambda: table.merge_keyed({"id": [2], "v": [1]}, "id"), {"id": [2], "v": [2]}
    )
    assert counts(table.merge_keyed(source, "id")) == (0, 1, 0)
    assert tuples(table) == [(1, 0), (2, 2)]


@pytest.mark.case(48)
def test_two_overwrites_of_one_partition_leave_the_later(path, masks):
    table = table_with(path, {"p": [1, 2], "id": [0, 0]}, "p", enableDeletionVectors=masks)
    rows = interrupted_by(
        lambda: table.overwrite({"p": [1], "id": [1]}, replace_where="p = 1"), {"p": [1], "id": [2]}
    )
    table.overwrite(rows, replace_where="p = 1")
    assert tuples(table) == [(1, 2), (2, 0)]


def test_racing_upserts_of_one_new_key_leave_one_row(path, masks):
    table = table_with(path, {"id": [0], "v": [0]}, enableDeletionVectors=masks)
    reports = in_threads(8, lambda n: DeltaTable(path).merge_keyed({"id": [1], "v": [n]}, "id"))
    assert sum(report.rows_inserted for report in reports) == 1
    assert values(table) == [0, 1]


ADDER = """
import sys, ebro
table = ebro.DeltaTable(sys.argv[1])
print(flush=True)
sys.stdin.read()
for _ in range(25):
    if sys.argv[2] == "update":
        table.update({"n": "n + 1"}, "id = 1")
    else:
        merge = table.merge({"id": [1], "more": [1]}, "t.id = s.id")
        merge.when_matched_update({"n": "n + more"}).execute()
"""


@pytest.mark.parametrize("statement", ["update", "merge"])
@pytest.mark.skipif(str(server()).startswith("az"), reason="takes Azurite minutes")
def test_eight_processes_each_add_one_to_a_row_25_times(path, masks, statement):
    table = table_with(path, {"id": range(5), "n": [0] * 5}, enableDeletionVectors=masks)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    adders = [
        subprocess.Popen([sys.executable, "-c", ADDER, path, statement], **pipes) for _ in range(8)
    ]
    for adder in adders:
        adder.stdout.readline()
    for adder in adders:
        adder.stdin.close()
    assert [adder.wait(120) for adder in adders] == [0] * 8
    assert (values(table, "n"), table.version) == ([0, 0, 0, 0, 200], 200)
