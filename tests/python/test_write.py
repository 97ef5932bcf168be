import datetime as dt
import json
from dataclasses import dataclass
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import actions, commit, field, log_file, metadata, protocol, refused, values


def ids(*numbers):
    return pa.table({"id": pa.array(numbers, pa.int64())})


@pytest.mark.parametrize("seed", range(12))
def test_every_type_comes_back_as_it_went_in(path, seed):
    rows = generate.table(seed, [1, 70, 5_000, 40_000][seed % 4])
    properties = [
        {},
        {"delta.parquet.compression.codec": "snappy", "delta.parquet.format.version": "1.0.0"},
        {"delta.parquet.compression.codec": "gzip", "delta.parquet.format.version": "2.12.0"},
    ][seed % 3]
    # Slices of uneven chunks have offsets into their buffers.
    pieces = pa.concat_tables([rows.slice(0, 13), rows.slice(13, 999), rows.slice(1012)])
    ebro.write(path, pieces, table_properties=properties)
    table = DeltaTable(path)
    generate.assert_same(table.read_arrow(), rows)
    generate.assert_same(pq.read_table(table.files()), rows)
    generate.assert_same(
        table.to_polars(["id", "string", "binary"]).to_arrow(),
        rows.select(["id", "string", "binary"]),
    )


def test_the_first_write_creates_the_table_in_one_commit(path):
    report = ebro.write(
        path, ids(1, 2), table_properties={"owner": "sales", "delta.appendOnly": False}
    )
    assert report == ebro.WriteReport(0, 2, 0, 0, 1, 0, False, ("add id bigint",))
    table = DeltaTable(path)
    assert (table.version, table.schema) == (0, ids().schema)
    assert table.protocol == ebro.Protocol(1, 2, [], [])
    assert table.metadata.properties == {"owner": "sales", "delta.appendOnly": "false"}


def test_an_append_commits_only_files(path):
    old = DeltaTable.create(path, ids().schema)
    for number in range(3):
        DeltaTable.write_arrow(path, ids(number))
    assert old.append(ids(3)).version == 4
    for version in range(1, 5):
        assert not actions(path, version, "metaData") + actions(path, version, "protocol")


def test_overwrite_replaces_rows_and_keeps_the_definition(path):
    rows = pa.table({"id": [1, 2, 3], "p": ["a", "a", "b"]})
    ebro.write(path, rows, partition_by="p", table_properties={"k": "v"})
    table = DeltaTable(path)
    before = table.metadata
    assert table.overwrite(ids(9)) == ebro.WriteReport(1, 1, 0, 3, 1, 2, False)
    assert table.metadata == before
    assert table.read_arrow().to_pylist() == [{"id": 9, "p": None}]
    assert values(table, version=0) == [1, 2, 3]


def test_error_and_ignore_leave_an_existing_table_alone(path):
    ebro.write(path, ids(1), mode="error")
    with refused(path, ebro.TableExistsError, "exists"):
        ebro.write(path, ids(2), mode="error")
    with refused(path, ebro.TableExistsError, "exists"):
        DeltaTable.create(path, ids().schema)
    assert ebro.write(path, ids(2), mode="ignore").skipped
    assert values(path) == [1]


def test_an_empty_append_commits_nothing_but_an_empty_overwrite_empties(path):
    ebro.write(path, ids())
    table = DeltaTable(path)
    assert table.read_arrow() == ids()
    table.append(ids(1))
    assert table.append(ids()).version == 1
    assert table.overwrite(ids()).rows_deleted == 1
    assert (table.version, table.count(), table.to_polars().shape) == (2, 0, (0, 1))


def test_if_version(path):
    with refused(path, ebro.ConflictError, "no table"):
        ebro.write(path, ids(1), if_version=0)
    ebro.write(path, ids(1))
    assert ebro.write(path, ids(2), if_version=0).version == 1
    with refused(path, ebro.ConflictError, "at version 1"):
        ebro.write(path, ids(3), if_version=0)


@pytest.mark.case(50)
def test_a_replayed_application_transaction_is_skipped(path):
    skipped = [ebro.write(path, ids(v), app_transaction=("j", v)).skipped for v in (4, 4, 3, 5)]
    assert skipped == [False, True, True, False]
    assert not ebro.write(path, ids(), app_transaction=("other", 1)).skipped
    DeltaTable(path).checkpoint()
    for file in [*path.glob("_delta_log/*.crc"), log_file(path, 0), log_file(path, 1)]:
        file.unlink()
    assert ebro.write(path, ids(5), app_transaction=("j", 5)).skipped
    assert values(path) == [4, 5]


def test_commit_metadata_is_in_the_history(path):
    ebro.write(path, ids(1), commit_metadata={"run": {"n": 1}, "userMetadata": 'a "b"\n'})
    (entry,) = DeltaTable(path).history()
    assert (entry["run"], entry["userMetadata"]) == ({"n": 1}, 'a "b"\n')
    assert (entry["operation"], entry["operationMetrics"]["numOutputRows"]) == ("WRITE", "1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "upsert"}, "append, overwrite, error or ignore"),
        ({"partition_by": ["id"]}, r"partitioned by \[\], not \[id\]"),
        ({"table_properties": {"k": "other"}}, "property k is 'v'"),
        ({"table_properties": {"delta.appendonly": "yes"}}, "true, false"),
        ({"table_properties": {"delta.apendOnly": "true"}}, "did you mean 'delta.appendOnly'"),
        ({"commit_metadata": {"timestamp": 1}}, "has a meaning"),
        ({"commit_metadata": {"userMetadata": 1}}, "must be a string"),
        ({"storage_options": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}, "^(?!.*hunter2).*AWS_SECRET"),
        ({"app_transaction": ("job", "seven")}, "app_transaction"),
    ],
)
@pytest.mark.on_disk
def test_an_option_that_would_be_ignored_is_an_error(path, options, message):
    ebro.write(path, ids(1), table_properties={"k": "v"})
    ebro.write(path, ids(2), table_properties={"k": "v"}, partition_by=[])
    with refused(path, ebro.InvalidArgumentError, message):
        ebro.write(path, ids(3), **options)


def test_columns_are_matched_by_name_in_any_order_and_case(path):
    ebro.write(path, [{"itemNo": 1, "Été": "a", "s": {"x": 1, "y": 2}}])
    ebro.write(path, [{"s": {"Y": 4}, "éTÉ": "b", "ITEMNO": 2}])
    assert DeltaTable(path).read_arrow(filters="itemno = 2").to_pylist() == [
        {"itemNo": 2, "Été": "b", "s": {"x": None, "y": 4}}
    ]


def test_a_mismatch_lists_every_difference(path):
    ebro.write(path, [{"id": 1, "name": "a", "n": 1}])
    message = "'n' is string in the data and bigint in the table.*table lacks 'nmae'.*lacks 'name'"
    with refused(path, ebro.SchemaMismatchError, message):
        ebro.write(path, [{"id": 2, "nmae": "b", "n": "x"}])


@pytest.mark.case(18)
@pytest.mark.parametrize(
    ("kind", "data", "shown"),
    [
        (pa.int64(), [1.0, 1.9], "1.9"),
        (pa.int8(), [1, 300, 400], "300"),
        (pa.int64(), pa.array([2**63], pa.uint64()), str(2**63)),
        (pa.float32(), [0.5, 0.1], "0.1"),
        (pa.float64(), [2**53 + 1], str(2**53 + 1)),
        (pa.decimal128(3, 1), [Decimal("1234.56")], "1234.56"),
        (pa.decimal128(9, 1), [Decimal("0.25")], "0.25"),
        (pa.date32(), [dt.datetime(2026, 1, 1, 12)], "2026-01-01 12:00:00"),
        (pa.timestamp("us"), pa.array([1001], pa.timestamp("ns")), "00.000001001"),
        (pa.list_(pa.int8()), [[1, 999]], "999"),
    ],
)
def test_a_cast_that_would_change_a_value_is_refused(path, kind, data, shown):
    table = DeltaTable.create(path, pa.schema({"v": kind}))
    with refused(path, ebro.SchemaMismatchError, f"column 'v.*{shown}"):
        table.append(pa.table({"v": data}))


@pytest.mark.case(18)
def test_a_wider_decimal_that_fits_is_stored_in_the_columns_type(path):
    table = DeltaTable.create(path, pa.schema({"v": pa.decimal128(3, 1)}))
    table.append({"v": pa.array([Decimal("12.50")], pa.decimal128(6, 2))})
    stored = pq.read_table(table.files()[0])["v"]
    assert (stored.type, stored.to_pylist()) == (pa.decimal128(3, 1), [Decimal("12.5")])


def test_a_cast_that_keeps_every_value_just_works(path):
    kinds = {"a": pa.int8(), "b": pa.float32(), "c": pa.decimal128(5, 2), "d": pa.float64()}
    table = DeltaTable.create(path, pa.schema(kinds))
    table.append(pa.table({"a": [3.0], "b": [0.5], "c": [12], "d": [2**60]}))
    assert table.read_arrow().to_pylist() == [{"a": 3, "b": 0.5, "c": 12, "d": 2**60}]


def test_arrays_that_break_their_own_type_are_refused(path):
    wide = pa.array([Decimal("1234.5")], pa.decimal128(9, 1)).view(pa.decimal128(3, 1))
    with refused(path, ebro.SchemaMismatchError, "1234.5"):
        ebro.write(path, pa.table({"v": wide}))
    with refused(path, ebro.SchemaMismatchError, "UTF-8"):
        ebro.write(path, pa.table({"v": pa.array([b"\xff"]).view(pa.string())}))


@pytest.mark.parametrize(
    ("row", "name"),
    [
        ({"v": None}, "'v'"),
        ({"v": 1, "s": {"x": None}}, "'s.x'"),
        ({"v": 1, "l": [1, None]}, "'l.element'"),
        ({"v": 1, "m": [("k", None)]}, "'m.value'"),
        ({"s": None}, "'v'"),
    ],
)
def test_not_null_is_enforced_at_every_depth(path, row, name):
    def schema(nullable):
        def number(name):
            return pa.field(name, pa.int64(), nullable)

        return pa.schema(
            [
                number("v"),
                ("s", pa.struct([number("x")])),
                ("l", pa.list_(number("element"))),
                ("m", pa.map_(pa.string(), number("value"))),
            ]
        )

    table = DeltaTable.create(path, schema(False))
    table.append(pa.Table.from_pylist([{"v": 1}], schema(True)))
    with refused(path, ebro.ConstraintViolationError, name):
        table.append(pa.Table.from_pylist([row], schema(True)).select(list(row)))


def test_append_only(path):
    ebro.write(path, ids(1), table_properties={"delta.appendOnly": True})
    ebro.write(path, ids(2))
    with refused(path, ebro.ConstraintViolationError, "append-only"):
        ebro.write(path, ids(3), mode="overwrite")


@pytest.mark.parametrize("feature", ["somethingNew", "collations"])
def test_a_writer_feature_that_is_not_built_is_refused_by_name(path, feature):
    column = field("id", "string", __COLLATIONS={"id": "icu.UNICODE"})
    commit(path, 0, protocol([], [feature]), metadata([column]))
    table = DeltaTable(path)
    assert table.count() == 0
    with refused(path, ebro.UnsupportedFeatureError, feature):
        table.append([{"id": "a"}])


def test_the_protocol_rises_only_as_far_as_needed(tmp_path):
    def protocol_of(name, kind=None, **properties):
        schema = pa.schema({"v": kind or pa.int64()})
        properties = {f"delta.{key}": value for key, value in properties.items()}
        return DeltaTable.create(tmp_path / name, schema, table_properties=properties).protocol

    assert protocol_of("feed", enableChangeDataFeed=True) == ebro.Protocol(1, 4, [], [])
    assert protocol_of("ntz", pa.list_(pa.timestamp("us"))) == ebro.Protocol(
        3, 7, ["timestampNtz"], ["appendOnly", "invariants", "timestampNtz"]
    )
    assert protocol_of("masks", enableDeletionVectors=True).reader_features == ["deletionVectors"]


@dataclass
class Row:
    id: int
    name: str


FRAME = {"id": [1, 2], "name": ["a", "b"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: pa.record_batch(FRAME),
        lambda: pa.table(FRAME).to_reader(1),
        lambda: pl.DataFrame(FRAME),
        lambda: pl.DataFrame(FRAME, schema_overrides={"name": pl.Categorical}),
        lambda: pd.DataFrame(FRAME, index=[7, 3]),
        lambda: pd.DataFrame(FRAME).set_index("name"),
        lambda: duckdb.sql("from (values (1, 'a'), (2, 'b')) t(id, name)"),
        lambda: (batch for batch in pa.table(FRAME).to_batches(1)),
        lambda: [Row(1, "a"), Row(2, "b")],
        lambda: FRAME,
    ],
)
def test_forms_of_data(path, make):
    ebro.write(path, make())
    assert DeltaTable(path).read_arrow().to_pydict() == FRAME


def test_later_batches_are_aligned_with_the_first_or_refused(path):
    first = pa.table({"a": [1], "b": [2]})
    ebro.write(path, [first, pa.table({"b": pa.array([4], pa.int8()), "a": [3.0]})])
    assert DeltaTable(path).read_arrow().to_pydict() == {"a": [1, 3], "b": [2, 4]}
    for later in ({"a": [1.5], "b": [2]}, {"a": ["01"], "b": [2]}, {"a": [1], "c": [2]}):
        with refused(path, ebro.SchemaMismatchError, "does not fit the first"):
            ebro.write(path, [first, pa.table(later)])


def test_a_key_that_only_later_rows_have_is_kept(path):
    ebro.write(path, [{"id": 1}, {"id": 2, "late": "x"}])
    assert values(path, "late") == ["x", None]


def test_a_stream_that_fails_leaves_nothing_behind(path):
    ebro.write(path, ids(1), table_properties={"delta.targetFileSize": "1kb"})

    def batches():
        for _ in range(20):
            yield ids(*range(1000))
        raise ZeroDivisionError("the source broke")

    with refused(path, ZeroDivisionError, "the source broke"):
        ebro.write(path, batches())


def test_files_roll_at_the_target_size_and_keep_the_order(path):
    rows = pa.table({"id": range(200_000), "v": pa.compute.random(200_000)})
    ebro.write(path, rows, table_properties={"delta.targetFileSize": "256kb"})
    sizes = [add["size"] for add in actions(path, 0, "add")]
    assert len(sizes) > 3
    assert all(256 << 10 <= size < 512 << 10 for size in sizes[:-1])
    assert DeltaTable(path).read_arrow() == rows


@pytest.mark.parametrize(
    ("properties", "codec", "has_deltas"),
    [
        ({}, "ZSTD", True),
        ({"delta.parquet.compression.codec": "SNAPPY"}, "SNAPPY", True),
        ({"delta.parquet.compression.codec": "none"}, "UNCOMPRESSED", True),
        ({"delta.parquet.format.version": "1.0.0"}, "ZSTD", False),
    ],
)
def test_file_format(path, properties, codec, has_deltas):
    ebro.write(path, ids(*range(1000)), table_properties=properties)
    chunk = pq.read_metadata(DeltaTable(path).files()[0]).row_group(0).column(0)
    assert (chunk.compression, "DELTA_BINARY_PACKED" in chunk.encodings) == (codec, has_deltas)
    assert chunk.has_column_index
    assert chunk.has_offset_index


def test_void_is_in_the_schema_but_not_in_the_files(path):
    ebro.write(path, pa.table({"id": [1], "v": [None], "s": [{"a": 1, "b": None}]}))
    table = DeltaTable(path)
    assert table.read_arrow().to_pylist() == [{"id": 1, "v": None, "s": {"a": 1, "b": None}}]
    assert (
        str(pq.read_schema(table.files()[0]).types)
        == "[DataType(int64), StructType(struct<a: int64>)]"
    )


def test_each_commit_has_a_checksum_that_is_right(path):
    ebro.write(path, ids(1))
    ebro.write(path, ids(2, 3))
    log_file(path, 1, "crc").unlink()
    ebro.write(path, ids(4))
    ebro.write(path, ids(5), mode="overwrite")
    for version in (0, 2, 3):
        checksum = json.loads(log_file(path, version, "crc").read_text())
        files = DeltaTable(path, version).files()
        assert checksum["numFiles"] == len(files)
        assert checksum["tableSizeBytes"] == sum((path / file).stat().st_size for file in files)
        assert checksum["metadata"] == actions(path, 0, "metaData")[0]


def test_an_append_does_not_read_the_file_list(path):
    for number in range(13):
        ebro.write(path, ids(number))
    for file in (log_file(path, 10, "checkpoint.parquet"), log_file(path, 3), log_file(path, 11)):
        file.write_text("not readable")
    assert ebro.write(path, ids(13)).version == 13
    assert json.loads(log_file(path, 13, "crc").read_text())["numFiles"] == 14
