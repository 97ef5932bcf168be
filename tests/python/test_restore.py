"""Going back: as a whole, or by one commit."""

import datetime as dt

import deltalake
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable, Identity, column
from support import actions, age, as_path, commit, files_under, refused, table_with, tuples, values


@pytest.mark.case(46)
def test_rows_masks_and_schema_come_back_and_the_protocol_stays(path):
    table = table_with(path, {"id": [1, 2, 3]})
    table.alter.set_properties({"delta.enableDeletionVectors": True, "owner": "sales"})
    table.delete("id = 2")
    table.alter.add_column("note", "string")
    protocol, before = table.protocol, files_under(path)
    planned = table.restore(0, dry_run=True)
    assert (planned.version, files_under(path)) == (3, before)

    report = table.restore(0)
    assert (tuples(table), table.metadata.properties) == ([(1,), (2,), (3,)], {})
    assert (report.version, report.rows_inserted, report.rows_deleted) == (4, 1, 0)
    assert [(it.version, it.operation) for it in report.discarded][:2] == [
        (3, "ADD COLUMNS"),
        (2, "DELETE"),
    ]
    assert (report.discarded, report.schema_changes) == (planned.discarded, ["drop note"])
    assert table.protocol == protocol
    assert table.restore(3).rows_deleted == 1
    assert tuples(table) == [(1, None), (3, None)]
    assert table.verify(deep=True).problems == []


@pytest.mark.case(47)
def test_a_plain_table_gets_no_protocol(path):
    table = table_with(path, {"id": [1]})
    table.append({"id": [2]})
    table.append({"id": [3]})
    table.restore(1)
    assert actions(path, 3, "protocol") == actions(path, 3, "metaData") == []
    assert (values(table), table.protocol) == ([1, 2], ebro.Protocol(1, 2, [], []))
    assert (table.restore(1).version, table.restore(3).discarded) == (3, [])


def test_an_undone_load_can_run_again(path):
    table = table_with(path, {"id": [0]})
    table.append({"id": [1]}, app_transaction=("daily", 1))
    table.append({"id": [2]}, app_transaction=("daily", 2))
    table.append({"id": [3]}, app_transaction=("once", 0))
    assert table.restore(1).app_transactions == {"daily": 1, "once": -1}
    table.checkpoint()
    loads = [("daily", 1), ("daily", 2), ("once", 0)]
    skipped = [DeltaTable(path).append({"id": [9]}, app_transaction=it).skipped for it in loads]
    assert skipped == [True, False, False]


def test_no_watermark_goes_back(path):
    schema = pa.schema([column("key", "long", identity=Identity()), column("id", "long")])
    properties = {"delta.enableRowTracking": True, "delta.columnMapping.mode": "name"}
    table = DeltaTable.create(path, schema, None, properties)
    table.append({"id": [1]})
    table.append({"id": [2], "more": [1]}, schema_mode="merge")
    table.restore(1)
    table.append({"id": [3]})
    rows = table.read_arrow(["key", "id"], row_ids=True)
    assert [row[:3] for row in tuples(rows)] == [(1, 1, 0), (3, 3, 2)]
    assert table.metadata.properties["delta.columnMapping.maxColumnId"] == "3"


@pytest.mark.parametrize(
    "change", [lambda t: t.drop_feature("columnMapping"), lambda t: t.alter.drop_column("key")]
)
def test_an_identity_watermark_outlives_its_column(path, change):
    schema = pa.schema([column("key", "long", identity=Identity()), column("id", "long")])
    table = DeltaTable.create(path, schema, None, {"delta.columnMapping.mode": "name"})
    table.append({"id": [1]})
    table.append({"id": [2]})
    change(table)
    table.restore(1)
    table.append({"id": [3]})
    assert tuples(table) == [(1, 1), (3, 3)]


def test_a_file_keeps_the_row_ids_that_it_got_later(path):
    table = table_with(path, {"id": range(3)}, enableDeletionVectors=True)
    version = table.alter.set_properties({"delta.enableRowTracking": True}).version
    rows = table.read_arrow(row_ids=True)
    table.delete("id = 1")
    table.restore(0)
    table.restore(version)
    assert table.read_arrow(row_ids=True) == rows


def test_a_definition_that_the_protocol_now_forbids_is_refused(path):
    table = table_with(path, {"id": [1]}, enableIcebergCompatV1=True)
    table.alter.set_properties({"delta.enableIcebergCompatV1": False})
    table.alter.set_properties({"delta.enableDeletionVectors": True})
    with refused(path, ebro.DeltaError, "deletion vectors"):
        table.restore(0)


def test_the_feed_shows_what_a_restore_changed(path):
    table = table_with(
        path, {"id": [1, 2, 3]}, enableChangeDataFeed=True, enableDeletionVectors=True
    )
    table.delete("id = 2")
    table.append({"id": [4]})
    feed = table.load_cdf(table.restore(0).version, columns=["id", "_change_type"])
    assert tuples(feed) == [(2, "insert"), (4, "delete")]


@pytest.mark.on_disk
def test_a_time_needs_a_zone(path):
    table = table_with(path, {"id": [1]}, enableInCommitTimestamps=True)
    table.append({"id": [2]})
    first = dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(
        milliseconds=table.history()[1]["timestamp"]
    )
    for naive in (first.replace(tzinfo=None), "2026-01-01", dt.date(2026, 1, 1)):
        with refused(path, ebro.InvalidArgumentError, "needs a time zone"):
            table.restore(timestamp=naive)
    table.restore(timestamp=first.astimezone(dt.timezone(dt.timedelta(hours=-5))))
    assert values(table) == [1]


def test_restore_refusals(path):
    table = table_with(path, {"id": range(4)}, enableDeletionVectors=True)
    table.delete("id = 1")
    table.delete("id = 2")
    table.vacuum(0, force=True)
    with refused(path, ebro.DeltaError, r"gone, such as .*\.bin"):
        table.restore(1)
    with refused(path, ebro.InvalidArgumentError, "a version or a time"):
        table.restore()
    with refused(path, ebro.VersionNotFoundError, "99"):
        table.restore(99)
    with refused(path, ebro.ConflictError, "version"):
        table.restore(0, if_version=1)
    table.alter.set_properties({"delta.appendOnly": True})
    with refused(path, ebro.DeltaError, "appendOnly"):
        table.restore(0)


@pytest.mark.on_disk
def test_a_vacuum_under_way_holds_a_restore_off(path):
    table = table_with(path, {"id": [1]})
    table.overwrite({"id": [2]})
    start = {"operation": "VACUUM START", "operationParameters": {"cutoffMillis": str(1 << 50)}}
    commit(path, 2, {"commitInfo": start})
    with refused(path, ebro.DeltaError, "vacuum that began with version 2"):
        table.restore(0)
    age(path, days=2)
    DeltaTable(path).restore(0)
    assert values(path) == [1]


def test_a_restore_mends_a_table_whose_latest_files_are_gone(path):
    table = table_with(path, {"id": [1]})
    table.append({"id": [2]})
    as_path(table.added_files(1)[0]).unlink()
    table.restore(0)
    assert values(table) == [1]


def test_a_revert_keeps_later_commits(path, masks):
    table = table_with(path, {"id": [1, 2, 3]}, enableDeletionVectors=masks)
    table.update({"id": 20}, "id = 2", app_transaction=("fix", 4))
    table.append({"id": [4]}, app_transaction=("load", 1))
    table.append({"id": [5]}, app_transaction=("load", 2))
    report = table.revert(1)
    assert (values(table), report.app_transactions) == ([1, 2, 3, 4, 5], {"fix": -1})
    assert [it.version for it in report.discarded] == [1]
    assert table.revert(2).app_transactions == {}
    assert table.revert(3).app_transactions == {"load": 1}
    assert values(table) == [1, 2, 3]
    table.revert(table.version)
    assert values(table) == [1, 2, 3, 5]


def test_an_identity_watermark_does_not_stop_a_revert(path):
    schema = pa.schema([column("key", "long", identity=Identity()), column("id", "long")])
    table = DeltaTable.create(path, schema)
    table.append({"id": [1]})
    table.append({"id": [2]})
    table.revert(1)
    table.append({"id": [3]})
    assert tuples(table) == [(2, 2), (3, 3)]


@pytest.mark.parametrize(
    ("later", "version", "why"),
    [
        (lambda t: t.delete("id = 3"), 1, r"version 2 \(DELETE\) changed the same files"),
        (lambda t: t.revert(1), 1, "same files"),
        (lambda t: (t.optimize("id"), t.delete("true"), t.restore(1)), 3, "went back to before it"),
        (lambda t: (t.append({"id": [5]}), t.optimize()), 1, r"\(OPTIMIZE\) changed the same"),
        (lambda t: t.alter.add_column("note", "string"), 1, "version 2 .* definition"),
        (lambda t: t.alter.add_feature("rowTracking"), 2, "it changed the table's definition"),
        (lambda t: t.vacuum(0, force=True), 1, "gone"),
        (lambda _: None, 0, "made the table"),
    ],
)
def test_revert_refusals(path, later, version, why):
    table = table_with(path, {"id": [1, 2]})
    table.overwrite({"id": [3, 4]})
    later(table)
    with refused(path, ebro.DeltaError, why):
        table.revert(version)


def upsert_in_a_transaction(table, rows):
    with table.transaction() as txn:
        txn.merge_keyed(rows, "id")
        txn.append({"id": [8], "p": ["c"]})


def upsert_by_deltalake(table, rows):
    merge = deltalake.DeltaTable(table.location).merge(pa.table(rows), "t.id = s.id", "s", "t")
    merge.when_not_matched_insert_all().execute()


@pytest.mark.parametrize(
    "again",
    [
        lambda table, rows: table.merge_keyed(rows, "id"),
        lambda table, rows: table.overwrite(rows, replace_where="p = 'a'"),
        lambda table, rows: table.overwrite(rows, partition_overwrite="dynamic"),
        upsert_in_a_transaction,
        pytest.param(upsert_by_deltalake, marks=pytest.mark.on_disk),
    ],
)
def test_a_revert_does_not_double_rows_that_were_put_back(path, again):
    table = table_with(path, {"id": [1, 2], "p": ["a", "b"]}, ["p"])
    table.delete("p = 'a'")
    again(table, {"id": [1], "p": ["a"]})
    with refused(path, ebro.ConflictError, "version 2 .* may have added its rows again"):
        table.revert(1)


def test_a_revert_passes_changes_that_add_no_row_and_an_append_passes_any(path):
    table = table_with(path, {"id": [1, 2, 3], "p": ["a", "b", "b"]}, ["p"])
    table.delete("p = 'a'")
    table.update({"id": 4}, "id = 2")
    table.merge_keyed({"id": [3], "p": ["c"]}, "id")
    table.revert(1)
    appended = table.append({"id": [5], "p": ["d"]}).version
    table.merge_keyed({"id": [6], "p": ["e"]}, "id")
    table.revert(appended)
    assert values(table) == [1, 3, 4, 6]
