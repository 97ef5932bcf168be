"""What each way of writing keeps and replaces."""

import datetime as dt
import json
import pickle

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable, WritePlan
from support import actions, files_under, refused, run_python, values

PROPERTIES = {
    "owner": "old",
    "delta.enableDeletionVectors": "true",
    "delta.enableInCommitTimestamps": "true",
}
NEW_ROWS = pa.table(
    {"id": [7], "q": ["new"]},
    pa.schema([pa.field("id", pa.int64(), False, {"comment": "new"}), ("q", pa.string())]),
)


def old_table(path):
    schema = pa.schema([ebro.column("id", "bigint", False, comment="old"), ("p", pa.string())])
    table = DeltaTable.create(path, schema, "p", PROPERTIES, description="old")
    table.append({"id": [1], "p": ["a"]})
    table.alter.add_constraint("positive", "id > 0")
    table.alter.set_domain_metadata("app", "state")
    return table


def observe(table, before):
    now, first = table.metadata, table.schema[0]
    return {
        "columns": table.schema.names,
        "not null": not first.nullable,
        "comment": first.metadata[b"comment"].decode(),
        "partitioning": now.partition_columns,
        "properties": {key.removeprefix("delta.") for key in now.properties},
        "description": now.description,
        "same creation time": now.created_time == before.created_time,
        "same id": now.id == before.id,
    }


KEPT = {"owner", "enableDeletionVectors", "enableInCommitTimestamps", "constraints.positive"}
OVERWRITE = {
    "columns": ["id", "p"],
    "not null": True,
    "comment": "old",
    "partitioning": ["p"],
    "properties": KEPT,
    "description": "old",
    "same creation time": True,
    "same id": True,
}
WITH_SCHEMA = OVERWRITE | {
    "columns": ["id", "q"],
    "not null": False,
    "comment": "new",
    "partitioning": [],
}
REPLACE = WITH_SCHEMA | {
    "not null": True,
    "properties": {"enableDeletionVectors"},
    "description": None,
    "same creation time": False,
    "same id": False,
}

MODES = {
    "overwrite": ("overwrite", {}, ["id"], OVERWRITE),
    "overwrite, merging": (
        "overwrite",
        {"schema_mode": "merge"},
        None,
        OVERWRITE | {"columns": ["id", "p", "q"]},
    ),
    "overwrite with schema": ("overwrite", {"schema_mode": "overwrite"}, None, WITH_SCHEMA),
    "overwrite with schema and partitioning": (
        "overwrite",
        {"schema_mode": "overwrite", "partition_by": "q"},
        None,
        WITH_SCHEMA | {"partitioning": ["q"]},
    ),
    "replace": ("replace", {}, None, REPLACE),
    "replace, defining": (
        "replace",
        {"partition_by": "q", "table_properties": {"team": "new"}, "description": "new"},
        None,
        REPLACE
        | {
            "partitioning": ["q"],
            "properties": {"enableDeletionVectors", "team"},
            "description": "new",
        },
    ),
}


def directly(path, rows, mode, options):
    ebro.replace(path, rows, **options) if mode == "replace" else ebro.write(
        path, rows, mode, **options
    )


def in_another_process(path, rows, mode, options):
    run_python(
        "import pickle, sys; plan, rows = pickle.loads(bytes.fromhex(sys.argv[1]))\n"
        "plan.run(sys.argv[2], rows)",
        pickle.dumps((WritePlan(mode, **options), rows)).hex(),
        path,
    )


@pytest.mark.parametrize("run", [directly, in_another_process])
@pytest.mark.parametrize("name", MODES)
def test_what_each_mode_keeps(path, name, run):
    mode, options, columns, expected = MODES[name]
    table = old_table(path)
    before, protocol = table.metadata, table.protocol
    run(path, NEW_ROWS.select(columns or NEW_ROWS.column_names), mode, options)
    assert observe(table, before) == expected
    assert (table.protocol, table.domain_metadata) == (protocol, {"app": "state"})
    assert (values(table), values(table, version=1), len(table.history())) == ([7], [1], 5)
    assert len(actions(path, 4, "metaData")) == (expected != OVERWRITE)
    if mode == "replace":
        table.append({"id": [-1]})
    else:
        with refused(path, ebro.ConstraintViolationError, "positive"):
            table.append({"id": [-1]})


@pytest.mark.case(20)
def test_an_overwrite_that_merges_the_schema_states_it_once(path):
    ebro.write(path, {"a": [1]})
    ebro.write(path, {"a": [2], "b": [3]}, "overwrite", schema_mode="merge")
    assert len(actions(path, 1, "metaData")) == 1
    assert DeltaTable(path).read_arrow().to_pylist() == [{"a": 2, "b": 3}]


@pytest.mark.case(25)
def test_an_overwrite_may_partition_the_same_columns_anew(path):
    rows = {"a": [1], "b": ["u"]}
    ebro.write(path, rows, partition_by="a")
    ebro.write(path, rows, "overwrite", schema_mode="overwrite", partition_by="b")
    (old,), (new,) = actions(path, 0, "metaData"), actions(path, 1, "metaData")
    assert (new["partitionColumns"], new["id"]) == (["b"], old["id"])
    (added,), (removed,) = actions(path, 0, "add"), actions(path, 1, "remove")
    assert (removed["path"], removed["partitionValues"]) == (added["path"], {"a": "1"})
    assert DeltaTable(path).read_arrow().to_pydict() == rows


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("overwrite", {}, "table lacks 'q'.*schema mode 'merge'"),
        ("overwrite", {"schema_mode": "merge", "partition_by": "id"}, "partitioned by"),
        ("overwrite", {"schema_mode": "overwrite", "table_properties": {"owner": "new"}}, "owner"),
        ("overwrite", {"schema_mode": "overwrite", "description": "new"}, "description"),
        ("overwrite", {"schema_mode": "overwrite", "replace_where": "id = 7"}, "replace_where"),
        ("overwrite", {"schema_mode": "overwrite", "partition_overwrite": "dynamic"}, "dynamic"),
        ("overwrite", {"replace_where": "id = 7", "partition_overwrite": "dynamic"}, "not both"),
        ("overwrite", {"schema_mode": "merge", "replace_where": "id > 7"}, "replace_where.*id = 7"),
        ("overwrite", {"schema_mode": "merge", "replace_where": " "}, "empty"),
        ("append", {"schema_mode": "overwrite"}, "needs the mode 'overwrite'"),
        ("append", {"replace_where": "id = 7"}, "needs the mode 'overwrite'"),
        ("replace", {"partition_overwrite": "dynamic"}, "needs the mode 'overwrite'"),
        ("replace", {"schema_mode": "merge"}, "merge"),
    ],
)
def test_what_is_refused(path, mode, options, message):
    old_table(path)
    with refused(path, ebro.DeltaError, message):
        directly(path, NEW_ROWS, mode, options)


def test_a_new_schema_must_still_have_what_constraints_need(path):
    with refused(
        old_table(path).location, ebro.InvalidExpressionError, "'positive'.*no column 'id'"
    ):
        ebro.write(path, {"q": ["x"]}, "overwrite", schema_mode="overwrite")


@pytest.mark.parametrize(
    "condition",
    [
        {"replace_where": "day = :d", "params": {"d": dt.date(2026, 1, 1)}},
        {"replace_where": pc.field("id").isin([1, 9])},
    ],
)
def test_a_plan_carries_its_condition(path, condition):
    ebro.write(path, {"id": [1, 2], "day": [dt.date(2026, 1, 1), dt.date(2026, 1, 2)]})
    plan = WritePlan.from_json(WritePlan("overwrite", **condition).to_json())
    plan.run(path, {"id": [9], "day": [dt.date(2026, 1, 1)]})
    assert values(path) == [2, 9]


@pytest.mark.parametrize(
    "part", [{"only_if": "x"}, {"dry_run": "yes"}, {"mode": "upsert"}, {"if_version": "3"}]
)
def test_a_plan_that_is_not_wholly_understood_is_refused(part):
    with pytest.raises(ebro.InvalidArgumentError):
        WritePlan.from_json(json.dumps(json.loads(WritePlan("overwrite").to_json()) | part))


@pytest.fixture
def days(path):
    rows = {"id": [1, 2, 3, 4, 5], "p": ["a", "a", "b", "b", None], "v": [10, None, 10, 10, 20]}
    ebro.write(path, rows, partition_by="p", table_properties={"delta.enableChangeDataFeed": True})
    return DeltaTable(path)


def test_replace_where_on_partitions_only_drops_files(days, path):
    report = days.overwrite({"id": [9], "p": ["a"]}, replace_where="p = :p", params={"p": "a"})
    assert (report.rows_deleted, report.files_removed, report.files_added) == (2, 1, 1)
    assert (values(days), actions(path, 1, "cdc")) == ([3, 4, 5, 9], [])
    assert days.history(1)[0]["operationParameters"]["predicate"] == "p = :p"


def test_replace_where_on_rows_keeps_the_others_and_feeds_the_true_changes(days, path):
    report = days.overwrite({"id": [9], "p": ["c"], "v": [10]}, replace_where="v = 10")
    assert (report.rows_inserted, report.rows_deleted, report.files_removed) == (1, 3, 2)
    assert values(days) == [2, 5, 9]
    changes = pa.concat_tables(
        pq.ParquetFile(path / file["path"]).read() for file in actions(path, 1, "cdc")
    )
    assert sorted((row["id"], row["_change_type"]) for row in changes.to_pylist()) == [
        (1, "delete"),
        (3, "delete"),
        (4, "delete"),
        (9, "insert"),
    ]


def test_dynamic_overwrite_replaces_the_partitions_written(days):
    assert (
        days.overwrite({"id": [8, 9], "p": ["b", ""]}, partition_overwrite="dynamic").rows_deleted
        == 3
    )
    assert values(days) == [1, 2, 8, 9]
    assert days.overwrite(days.schema.empty_table(), partition_overwrite="dynamic").version == 1


def test_dynamic_overwrite_without_partitions_replaces_everything(path):
    ebro.write(path, {"id": [1]})
    ebro.write(path, {"id": [2]}, "overwrite", partition_overwrite="dynamic")
    assert values(path) == [2]


def test_a_dry_run_reports_and_stores_nothing(days, path, tmp_path):
    before = files_under(tmp_path)
    report = days.overwrite(
        {"id": [9], "p": ["b"], "new": [1.5]},
        schema_mode="merge",
        partition_overwrite="dynamic",
        dry_run=True,
    )
    assert report == ebro.WriteReport(0, 1, 0, 2, 0, 1, False, ("add new double",))
    assert ebro.replace(path, {"id": ["x"]}, dry_run=True).schema_changes == (
        "drop p",
        "drop v",
        "change id from bigint to string",
        "partition by []",
    )
    assert ebro.write(tmp_path / "other", {"id": [1]}, dry_run=True).version == -1
    with pytest.raises(ebro.SchemaMismatchError, match=r"1\.5"):
        days.append({"id": [1.5]}, dry_run=True)
    assert files_under(tmp_path) == before
