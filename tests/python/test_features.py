"""Writer features. tests/spark checks each against Delta Spark too."""

import datetime as dt
import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable, Identity, column
from support import actions, field, log_file, refused, stats, table_of, values


def create(path, *columns, partition_by=None, **properties):
    return DeltaTable.create(
        path, pa.schema(columns), partition_by, {f"delta.{k}": v for k, v in properties.items()}
    )


def test_invariants_and_varchar(path):
    rule = {"delta.invariants": json.dumps({"expression": {"expression": "id > 3"}})}
    table = table_of(
        path,
        [
            field("id", "long", **rule),
            field("s", "string", __CHAR_VARCHAR_TYPE_STRING="varchar(2)"),
        ],
    )
    table.append({"id": [4], "s": ["éé"]})
    for row in ({"id": 3}, {"id": None}, {"id": 4, "s": "abc"}):
        with refused(path, ebro.ConstraintViolationError, "invariant"):
            table.append([row])


def test_stored_sql_that_ebro_cannot_evaluate_refuses_the_write(path):
    table = table_of(
        path, [field("id", "long")], properties={"delta.constraints.c": "xxhash64(id) > 0"}
    )
    with refused(path, ebro.InvalidExpressionError, "constraint 'c'.*xxhash64"):
        table.append({"id": [1]})


def test_a_constraint_that_arrives_during_a_write_is_obeyed(path):
    table = create(path, column("id", "bigint"))

    def rows():
        yield pa.table({"id": [1]})
        table.alter.add_constraint("positive", "id > 0")
        yield pa.table({"id": [-1]})

    with pytest.raises(ebro.ConstraintViolationError, match="positive"):
        table.append(rows())
    assert (table.count(), list(path.glob("*.parquet"))) == (0, [])


def test_generated_columns_are_computed_or_checked(path):
    table = create(path, column("n", "int"), column("twice", "bigint", False, generated="n * 2"))
    table.append({"n": [1]})
    table.append({"n": [2], "twice": [4]})
    with refused(path, ebro.ConstraintViolationError, r"generated as n \* 2.*n = 3, twice = 7"):
        table.append({"n": [3], "twice": [7]})
    assert (values(table, "twice"), table.protocol.min_writer_version) == ([2, 4], 4)


@pytest.mark.parametrize("sql", ["current_date()", "g", "nothing"])
def test_a_generation_that_cannot_be_repeated_is_refused(path, sql):
    with refused(path, ebro.InvalidExpressionError, "generated column 'g'"):
        create(path, column("n", "int"), column("g", "date", generated=sql))


@pytest.mark.parametrize(
    ("condition", "files", "rows"),
    [
        ("t >= '2026-01-02' AND t < '2026-01-03'", 2, 24),
        ("t = '2026-01-03 05:00'", 2, 1),
        ("t > DATE '2026-01-03' AND name IN ('apple', 'avocado')", 1, 11),
        ("name > 'b' OR t < '2026-01-02'", 6, 48),
    ],
)
def test_partitions_are_pruned_through_their_generation(path, condition, files, rows):
    generated = (
        column("day", "date", generated="CAST(t AS DATE)"),
        column("initial", "string", generated="substring(name, 1, 1)"),
    )
    table = create(
        path,
        column("t", "timestamp"),
        column("name", "string"),
        *generated,
        partition_by=["day", "initial"],
        dataSkippingNumIndexedCols=0,
    )
    table.append(
        {
            "t": [dt.datetime(2026, 1, 1) + dt.timedelta(hours=n) for n in range(72)],
            "name": ["apple", "pear"] * 36,
        }
    )
    assert (len(table.files(condition)), table.count(condition)) == (files, rows)


def test_identity_values_are_unique_under_concurrent_writers(path):
    table = create(
        path, column("id", "bigint", identity=Identity(-10, -5)), column("writer", "int")
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ebro.write(path, {"writer": [n] * 50}), range(16)))
    table.overwrite({"writer": [0]})
    assert values(table, version=16) == list(range(-10 - 5 * 799, -9, 5))
    assert values(table) == [-10 - 5 * 800]
    with refused(path, ebro.ConstraintViolationError, "always generated"):
        table.append({"id": [1], "writer": [1]})


def test_explicit_identity_values_are_never_generated_again(path):
    table = create(
        path,
        column("id", "bigint", identity=Identity(1, 2, allow_explicit=True)),
        column("v", "int"),
    )
    for rows in ({"id": [-7]}, {"v": [0]}, {"id": [6]}, {"v": [0, 0]}, {"id": [2**63 - 1]}):
        table.append(rows)
    assert values(table)[:-1] == [-7, 1, 6, 7, 9]
    with refused(path, ebro.ConstraintViolationError, "run out"):
        table.append({"v": [0]})


def test_a_default_fills_a_missing_column_and_not_a_null(path):
    table = create(path, column("id", "int"), column("state", "string", default="'new'"))
    table.append({"id": [1]})
    table.append({"id": [2], "state": [None]})
    table.alter.set_default("state", "upper('x')")
    table.append({"id": [3]})
    assert values(table, "state") == ["X", "new", None]
    assert table.protocol == ebro.Protocol(
        1, 7, [], ["appendOnly", "invariants", "allowColumnDefaults"]
    )


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(path, mode):
    rows = generate.table(2, 300)
    ebro.write(
        path, rows, partition_by="boolean", table_properties={"delta.columnMapping.mode": mode}
    )
    table = DeltaTable(path)
    table.checkpoint()
    generate.assert_same(DeltaTable(path).read_arrow(), rows)
    stored = pq.read_schema(table.files()[0])
    assert all(
        column.name.startswith("col-") and column.metadata[b"PARQUET:field_id"] for column in stored
    )
    assert (
        table.files("id < 0"),
        table.metadata.properties["delta.columnMapping.maxColumnId"],
    ) == ([], "25")


JSON = [
    '{"a":[1,-70000,1.50,"é",null,true],"b":{"":1.0E300}}',
    "123456789012345678901234567890.5",
    "null",
    None,
    '"' + "x" * 99 + '"',
]


def test_variants_from_and_to_json(path):
    ebro.write(path, {"id": range(5), "v": ebro.variant_from_json(JSON)})
    table = DeltaTable(path)
    table.append({"id": range(5), "v": JSON})
    assert ebro.variant_to_json(table.read_arrow()["v"]).to_pylist() == JSON * 2
    assert (table.protocol.reader_features, stats(path)["nullCount"]["v"]) == (["variantType"], 1)
    for bad in (["{oops"], [{"metadata": b"\x01\x00\x00", "value": b"\x02\x09"}]):
        with refused(path, ebro.SchemaMismatchError, "column 'v'"):
            table.append({"v": bad})


def test_in_commit_timestamps_ascend_and_drive_time_travel(path):
    table = create(path, column("id", "int"))
    table.alter.set_properties({"delta.enableInCommitTimestamps": True})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: table.append({"id": [n]}), range(8)))
    times = [
        json.loads(log_file(path, v).read_text().split("\n")[0])["commitInfo"]["inCommitTimestamp"]
        for v in range(1, 10)
    ]
    assert times == sorted(set(times))
    assert table.metadata.properties["delta.inCommitTimestampEnablementTimestamp"] == str(times[0])
    assert json.loads(log_file(path, 9, "crc").read_text())["inCommitTimestampOpt"] == times[-1]
    assert table.count(timestamp=dt.datetime(1970, 1, 1) + dt.timedelta(milliseconds=times[3])) == 3


@pytest.mark.case(37)
@pytest.mark.parametrize("policy", ["classic", "v2"])
def test_a_checkpoint_keeps_features_domains_transactions_and_tombstones(path, policy):
    table = create(path, column("id", "int"), checkpointPolicy=policy, enableDeletionVectors=True)
    table.checkpoint()
    table.alter.set_domain_metadata("kept", "1")
    table.alter.set_domain_metadata("gone", "2")
    table.alter.remove_domain_metadata("gone")
    table.append({"id": [1]}, app_transaction=("job", 1))
    table.overwrite({"id": [2]})
    table.checkpoint()
    for file in path.glob("_delta_log/0*"):
        if ".checkpoint." not in file.name or file.name < f"{5:020}":
            file.unlink()
    (stored,) = path.glob(
        "_delta_log/_sidecars/*.parquet" if policy == "v2" else "_delta_log/*.parquet"
    )
    assert len(pq.read_table(stored)["remove"].drop_null()) == 1
    fresh = DeltaTable(path)
    assert (fresh.domain_metadata, values(fresh), fresh.protocol) == (
        {"kept": "1"},
        [2],
        table.protocol,
    )
    assert fresh.append({"id": [1]}, app_transaction=("job", 1)).skipped


@pytest.mark.parametrize(
    "key", ["feature.materializePartitionColumns", "enableIcebergCompatV1", "enableIcebergCompatV2"]
)
def test_partition_columns_are_materialised_last_and_without_statistics(path, key):
    table = create(
        path,
        column("p", "string"),
        column("id", "int"),
        partition_by="p",
        **{key: "supported" if "." in key else True},
    )
    table.append({"p": ["a"], "id": [1]})
    assert [part.to_pylist() for part in pq.ParquetFile(table.files()[0]).read()] == [[1], ["a"]]
    assert len(stats(path, 1)["minValues"]) == 1


def test_iceberg_v2_numbers_the_parts_of_lists_and_maps(path):
    table = create(path, column("m", "map<int, array<int>>"), enableIcebergCompatV2=True)
    table.append(pa.table({"m": [[(1, [2])]]}, table.schema))
    (logged,) = json.loads(actions(path, 0, "metaData")[0]["schemaString"])["fields"]
    name = logged["metadata"]["delta.columnMapping.physicalName"]
    assert logged["metadata"]["delta.columnMapping.nested.ids"] == {
        f"{name}.key": 2,
        f"{name}.value": 3,
        f"{name}.value.element": 4,
    }
    assert "field_id=4 element" in str(pq.ParquetFile(table.files()[0]).schema)


@pytest.mark.parametrize(
    ("version", "change", "message"),
    [
        (1, lambda t: t.alter.add_column("l", "array<int>"), "'l' to be array"),
        (2, lambda t: t.alter.add_column("v", "variant"), "'v' to be variant"),
        (
            2,
            lambda t: t.alter.set_properties({"delta.enableDeletionVectors": True}),
            "deletion vectors",
        ),
        (
            2,
            lambda t: t.alter.set_properties({"delta.enableIcebergCompatV1": True}),
            "icebergCompatV2",
        ),
        (2, lambda t: t.alter.widen_column("id", "double"), "cannot be widened"),
        (
            1,
            lambda t: t.overwrite({"id": [1], "q": [1]}, schema_mode="overwrite", partition_by="q"),
            "partition columns",
        ),
    ],
)
def test_iceberg_compatibility_is_kept(path, version, change, message):
    table = create(
        path,
        column("id", "int"),
        column("p", "int"),
        partition_by="p",
        enableTypeWidening=True,
        **{f"enableIcebergCompatV{version}": True},
    )
    with refused(path, ebro.DeltaError, message):
        change(table)
