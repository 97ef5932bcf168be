import json

import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import (
    actions,
    add,
    field,
    interrupted_by,
    log_file,
    refused,
    table_of,
    table_with,
    tuples,
)

ENABLE = {"delta.enableRowTracking": True}


def tracked(table):
    return tuples(table.read_arrow(["id"], row_ids=True))


def mark(table):
    return json.loads(table.domain_metadata["delta.rowTracking"])["rowIdHighWaterMark"]


def test_ids_come_from_the_mark_and_survive_changes(path, masks):
    table = table_with(
        path, {"id": [1, 2, 3], "v": [0] * 3}, enableRowTracking=True, enableDeletionVectors=masks
    )
    assert {"rowTracking", "domainMetadata"} <= {*table.protocol.writer_features}
    table.append({"id": [4], "v": [0]})
    assert (tracked(table), mark(table)) == ([(1, 0, 0), (2, 1, 0), (3, 2, 0), (4, 3, 1)], 3)
    table.update({"v": 1}, "id = 2")
    table.delete("id = 1")
    table.checkpoint()
    assert tracked(DeltaTable(path)) == [(2, 1, 2), (3, 2, 0), (4, 3, 1)]
    assert table.history(1)[0]["tags"] == {"delta.rowTracking.preserved": "true"}
    assert table.read_arrow().column_names == ["id", "v"]
    assert table.to_polars(filters="id = 3", row_ids=True).row(0) == (3, 0, 2, 0)


def test_a_plain_table_has_no_trace_of_it(path):
    table = table_with(path, {"id": [1]})
    assert "RowId" not in log_file(path, 0).read_text()
    with pytest.raises(ebro.InvalidArgumentError, match="set delta.enableRowTracking"):
        table.read_arrow(row_ids=True)


def test_a_writer_that_loses_a_race_takes_later_ids(path):
    table = table_with(path, {"id": [1]}, enableRowTracking=True)
    table.append(interrupted_by(lambda: table.append({"id": [2, 3]}), {"id": [4]}))
    assert (tracked(table), mark(table)) == ([(1, 0, 0), (2, 1, 1), (3, 2, 1), (4, 3, 2)], 3)


def test_enabling_it_gives_existing_rows_ids_in_place(path):
    table = table_of(
        path,
        [field("id", "long")],
        add(path, "a.parquet", pa.table({"id": [1, 2]})),
        add(path, "b.parquet", pa.table({"id": [3]}), stats={"numRecords": 1}),
    )
    files = table.files()
    table.append(interrupted_by(lambda: table.alter.set_properties(ENABLE), {"id": [4]}))
    assert tracked(table) == [(1, 0, 1), (2, 1, 1), (3, 2, 1), (4, 3, 2)]
    assert table.files(version=1) == files
    assert [file["dataChange"] for file in actions(path, 1, "add")] == [False, False]
    assert json.loads(log_file(path, 2, "crc").read_text())["numFiles"] == 3


def test_no_ids_are_given_out_while_it_is_suspended(path):
    table = table_with(path, {"id": [1]}, enableRowTracking=True)
    suspend = {"delta.rowTrackingSuspended": True}
    with refused(path, ebro.InvalidArgumentError, "cannot both be true"):
        table.alter.set_properties(suspend)
    table.alter.set_properties({"delta.enableRowTracking": False})
    table.append({"id": [2]})
    table.alter.set_properties(suspend)
    table.append({"id": [3]})
    assert [actions(path, version, "add")[0].get("baseRowId") for version in (2, 4)] == [1, None]
    table.alter.set_properties(ENABLE | {"delta.rowTrackingSuspended": False})
    assert tracked(table) == [(1, 0, 0), (2, 1, 2), (3, 2, 5)]


def test_ids_are_never_used_twice_even_by_a_replaced_table(path):
    table = table_with(path, {"id": [1, 2]}, enableRowTracking=True)
    table.overwrite({"id": [3]})
    assert tracked(table) == [(3, 2, 1)]
    ebro.replace(path, {"id": [4], "other": [0]})
    assert tracked(table) == [(4, 3, 2)]
