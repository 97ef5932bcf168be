"""Types that people bring, schema merge, and `alter`."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import actions, refused, values

MAPPED = {"delta.columnMapping.mode": "name"}
WIDENING = {"delta.enableTypeWidening": True}
NOON = dt.datetime(2026, 1, 1, 12, tzinfo=dt.UTC)


def rows_of(table):
    return table.read_arrow().sort_by(table.schema.names[0]).to_pylist()


def logged_fields(path, version):
    return json.loads(actions(path, version, "metaData")[0]["schemaString"])["fields"]


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (pa.array([255], pa.uint8()), pa.int16()),
        (pa.array([2**32 - 1], pa.uint32()), pa.int64()),
        (pa.array([2**64 - 1], pa.uint64()), pa.decimal128(20, 0)),
        (pa.array(np.array([1.5], np.float16)), pa.float32()),
        (pa.array(["a", None]).dictionary_encode(), pa.string()),
        (
            pl.Series(["b"], dtype=pl.Enum(["a", "b"])).to_arrow(
                compat_level=pl.CompatLevel.newest()
            ),
            pa.string(),
        ),
        (pa.array(["a" * 20, None], pa.string_view()), pa.string()),
        (pa.array(["x", "a"], pa.large_string()).slice(1), pa.string()),
        (pa.array([b"ab"], pa.binary(2)), pa.binary()),
        (pa.array([[0, 0], [1, 2], None], pa.list_(pa.uint8(), 2)).slice(1), pa.list_(pa.int16())),
        (
            pa.array([["x"], ["a"], None], pa.large_list(pa.string_view())).slice(1),
            pa.list_(pa.string()),
        ),
        (pa.array([[1], None], pa.list_view(pa.int8())), pa.list_(pa.int8())),
        (pa.RunEndEncodedArray.from_arrays([2], [7]), pa.int64()),
        (pa.array([Decimal("1.5")], pa.decimal256(30, 1)), pa.decimal128(30, 1)),
        (pa.array([NOON], pa.timestamp("s", "Asia/Tokyo")), pa.timestamp("us", "UTC")),
        (pa.array([NOON.replace(tzinfo=None)], pa.timestamp("ns")), pa.timestamp("us")),
        (pa.array([NOON.date()], pa.date64()), pa.date32()),
        (pa.nulls(2), pa.null()),
    ],
    ids=lambda item: str(getattr(item, "type", "")),
)
def test_types_that_people_bring(path, data, kind):
    ebro.write(path, pa.table({"id": range(len(data)), "v": data}))
    found = DeltaTable(path).read_arrow()["v"]
    assert (found.type, found.to_pylist()) == (kind, data.to_pylist())


def test_pandas_indexes_and_nullable_types(path):
    frame = pd.DataFrame(
        {
            "k": ["a", "b"],
            "n": pd.array([2**60, None], "Int64"),
            "b": pd.array([True, None]),
            "c": pd.Categorical([1, 2]),
        }
    )
    ebro.write(path, frame.set_index("k", append=True))
    ebro.write(path, frame.set_index("k", drop=False).assign(n=None))
    assert DeltaTable(path).schema.names == ["k", "n", "b", "c"]
    assert values(path, "n") == [2**60, None, None, None]


def test_nanoseconds_are_dropped_only_when_asked(path):
    rows = pa.table({"t": pa.array([[-1, 1999]], pa.list_(pa.timestamp("ns")))})
    with refused(path, ebro.SchemaMismatchError, "'t.element'.*truncate_nanoseconds"):
        ebro.write(path, rows)
    ebro.write(path, rows, truncate_nanoseconds=True)
    assert DeltaTable(path).read_arrow()["t"].cast(pa.list_(pa.int64())).to_pylist() == [[-1, 1]]


@pytest.mark.parametrize("value", [dt.time(1), dt.timedelta(1)])
def test_types_that_delta_lacks_say_what_to_convert_to(path, value):
    with refused(
        path, ebro.SchemaMismatchError, "'s.v' has the type .* convert it to .*microseconds"
    ):
        ebro.write(path, [{"s": {"v": value}}])


@pytest.mark.case(19)
def test_merge_changes_nothing_but_the_new_column(path):
    schema = pa.schema(
        [("id", pa.int64()), ("p", pa.string()), ebro.column("g", "bigint", generated="id + 1")]
    )
    table = DeltaTable.create(path, schema, "p", {"k": "v"})
    before = table.metadata
    assert table.append(
        {"id": [1], "p": ["a"], "z": [True]}, schema_mode="merge"
    ).schema_changes == ("add z boolean",)
    table.append({"id": [2], "p": ["a"]}, schema_mode="merge")
    assert (table.metadata, logged_fields(path, 1)[:3]) == (before, logged_fields(path, 0))
    assert (actions(path, 2, "metaData"), values(table, "g")) == ([], [2, 3])


@pytest.mark.case(21)
@pytest.mark.parametrize("properties", [{}, MAPPED, {"delta.columnMapping.mode": "id"}])
def test_merge_adds_nested_fields(path, properties):
    ebro.write(path, [{"id": 1, "v": None, "s": {"l": [{"x": 1}]}}], table_properties=properties)
    report = ebro.write(
        path, [{"id": 2, "v": "a", "s": {"y": 3, "l": [{"z": 4, "X": 2}]}}], schema_mode="merge"
    )
    assert report.schema_changes == (
        "change v from void to string",
        "add s.l.element.z bigint",
        "add s.y bigint",
    )
    assert [row["s"] for row in rows_of(DeltaTable(path))] == [
        {"l": [{"x": 1, "z": None}], "y": None},
        {"l": [{"x": 2, "z": 4}], "y": 3},
    ]


@pytest.mark.case(21)
def test_merge_adds_a_field_beside_a_list_that_stays(path):
    ebro.write(path, [{"s": {"l": [{"x": 1}]}}])
    ebro.write(path, [{"s": {"l": [{"x": 2}], "y": 3}}], schema_mode="merge")
    assert sorted(DeltaTable(path).read_arrow()["s"].to_pylist(), key=repr) == [
        {"l": [{"x": 1}], "y": None},
        {"l": [{"x": 2}], "y": 3},
    ]


@pytest.mark.case(27)
def test_names_that_differ_only_in_case(path):
    with refused(path, ebro.SchemaMismatchError, "'AB' appears twice"):
        ebro.write(path, {"ab": [1], "AB": [2]})
    with refused(path, ebro.SchemaMismatchError, "'AB' appears twice"):
        DeltaTable.create(path, pa.schema({"ab": pa.int64(), "AB": pa.int64()}))
    ebro.write(path, {"ab": [1]})
    assert ebro.write(path, {"AB": [2]}, schema_mode="merge").schema_changes == ()
    assert values(path, "ab") == [1, 2]


def test_merge_widens_only_where_the_table_allows_it(path):
    table = DeltaTable.create(path, pa.schema({"n": pa.int32(), "l": pa.list_(pa.float32())}))
    table.append({"n": [1], "l": [[0.5]]}, schema_mode="merge")
    with refused(path, ebro.SchemaMismatchError, str(2**40)):
        table.append({"n": [2**40]}, schema_mode="merge")
    table.alter.set_properties(WIDENING)
    table.append({"n": [2**40], "l": [[0.1]]}, schema_mode="merge")
    assert rows_of(table) == [{"n": 1, "l": [0.5]}, {"n": 2**40, "l": [0.1]}]
    assert [field["metadata"]["delta.typeChanges"] for field in logged_fields(path, 3)] == [
        [{"fromType": "integer", "toType": "long"}],
        [{"fromType": "float", "toType": "double", "fieldPath": "element"}],
    ]


@pytest.fixture
def table(path):
    schema = pa.schema(
        [
            ebro.column(*c)
            for c in [
                ("id", "int"),
                ("p", "string"),
                ("s", "struct<a:int, m: map<string, smallint>>"),
            ]
        ]
    )
    table = DeltaTable.create(path, schema, "p")
    table.append(
        pa.table({"id": [1, 2], "p": ["x", "y"], "s": [{"a": 5, "m": [("k", 1)]}, None]}, schema)
    )
    return table


def test_add_move_and_comment(table):
    table.alter.add_column("unit price", "decimal(10,2)", "in euros")
    table.alter.add_column("s.b", pa.list_(pa.string()))
    table.alter.move_column("unit price", after="id")
    table.alter.move_column("s.b")
    table.alter.set_comment("ID", "the key")
    assert rows_of(table)[0] == {
        "id": 1,
        "unit price": None,
        "p": "x",
        "s": {"b": None, "a": 5, "m": [("k", 1)]},
    }
    assert table.schema.names == ["id", "unit price", "p", "s"]
    assert [field.metadata[b"comment"] for field in list(table.schema)[:2]] == [
        b"the key",
        b"in euros",
    ]
    assert (table.protocol.min_writer_version, table.history(1)[0]["operation"]) == (
        2,
        "CHANGE COLUMN",
    )


def test_rename_and_drop_keep_old_files_right(table):
    table.alter.set_properties(MAPPED)
    table.alter.rename_column("p", "part")
    table.alter.rename_column("s.a", "b")
    table.alter.drop_column("id")
    table.alter.add_column("id", "int")
    table.append({"id": [3], "part": ["x"], "s": [{"b": 6}]})
    assert (values(table), values(table, filters="part = 'x' AND s.b > 5")) == (
        [3, None, None],
        [3],
    )
    assert table.count("s.b = 5") == 1
    assert (table.protocol, values(table, version=1)) == (ebro.Protocol(2, 5, [], []), [1, 2])


def test_widen(table):
    table.alter.set_properties(WIDENING)
    table.alter.widen_column("id", "decimal(12,2)")
    table.alter.widen_column("s.m.value", "double")
    table.append({"id": [Decimal("2.5")], "p": ["x"]})
    assert values(table, filters="id > 1.5") == [2, Decimal("2.5")]
    assert table.count("s.m['k'] = 1.0") == 1


def test_constraints_and_not_null_hold_from_then_on(table, path):
    table.alter.add_constraint("Small", "id < 10")
    table.alter.set_nullable("s.a", False)
    table.alter.set_nullable("p", False)
    for row, message in (
        ({"id": 10}, "'small'.*id = 10"),
        ({"id": None}, "id = NULL"),
        ({"p": ""}, "'p'"),
        ({"s": {"a": None}}, "'s.a'"),
    ):
        with refused(path, ebro.ConstraintViolationError, message):
            table.append([{"id": 1, "p": "x"} | row])
    table.alter.drop_constraint("SMALL")
    table.alter.set_nullable("p", True)
    assert table.append([{"id": 10}]).rows_inserted == 1


def test_properties(table):
    version = table.alter.set_properties({"a": 1, "DELTA.checkpointinterval": 5}).version
    assert table.alter.set_properties({"a": 1}).version == version
    table.alter.unset_properties("a", if_version=version)
    assert table.metadata.properties == {"delta.checkpointInterval": "5"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.add_column("ID", "int"), "exists"),
        (lambda a: a.add_column("id.x", "int"), "within a struct"),
        (lambda a: a.add_column("x", "integr"), "expected a type"),
        (lambda a: a.rename_column("id", "key"), "first set the property delta.columnMapping.mode"),
        (lambda a: a.drop_column("id"), "first set the property delta.columnMapping.mode"),
        (
            lambda a: a.widen_column("id", "bigint"),
            "first set the property delta.enableTypeWidening",
        ),
        (lambda a: a.widen_column("id", "smallint"), "cannot be widened from int to smallint"),
        (lambda a: a.set_comment("idd", "x"), "did you mean 'id'"),
        (lambda a: a.set_nullable("s", False), "break the new rule.*s = NULL"),
        (lambda a: a.set_default("id", "'abc'"), "cannot be cast"),
        (lambda a: a.set_default("id", "id + 1"), "constant"),
        (lambda a: a.add_constraint("c", "id > 1"), "break the new rule.*id = 1"),
        (lambda a: a.add_constraint("c", "s.a > 0"), "s = NULL"),
        (lambda a: a.add_constraint("c", "true) OR (false"), "expected an operator"),
        (lambda a: a.drop_constraint("c"), "has no"),
        (
            lambda a: a.set_properties({"delta.enableChangeDataFed": True}),
            "did you mean 'delta.enableChangeDataFeed'",
        ),
        (lambda a: a.set_properties({"delta.constraints.c": "id > 5"}), "add or drop it as one"),
        (lambda a: a.set_properties({"delta.columnMapping.mode": "id"}), "only none to name"),
        (lambda a: a.set_properties({"delta.enableIcebergCompatV2": True}), "replace the table"),
        (lambda a: a.add_feature("deletionVector"), "did you mean 'deletionVectors'"),
        (
            lambda a: a.set_domain_metadata("delta.rowTracking", "{}"),
            "not one that users may change",
        ),
        (lambda a: a.set_comment("id", "x", if_version=0), "at version 1"),
    ],
)
def test_alterations_that_are_refused(table, path, change, message):
    with refused(path, ebro.DeltaError, message):
        change(table.alter)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.drop_column("id"), "constraint 'c'"),
        (lambda a: a.rename_column("id", "key"), "constraint 'c'"),
        (lambda a: a.widen_column("id", "bigint"), "depends on it"),
        (lambda a: a.drop_column("p"), "partition column"),
        (lambda a: a.rename_column("s", "P"), "twice"),
        (
            lambda a: a.unset_properties("delta.columnMapping.mode"),
            "cannot change from name to none",
        ),
    ],
)
def test_what_others_depend_on_stays(table, path, change, message):
    table.alter.set_properties(MAPPED | WIDENING)
    table.alter.add_constraint("c", "id > 0")
    with refused(path, ebro.DeltaError, message):
        change(table.alter)


def test_decimals_and_doubles_meet_at_the_nearest_value(path):
    prices = [Decimal(cents) / 100 for cents in range(2000)]
    table = DeltaTable.create(path, pa.schema({"d": pa.decimal128(10, 2), "f": pa.float64()}))
    table.append({"d": [float(price) for price in prices], "f": prices})
    assert table.read_arrow().to_pydict() == {"d": prices, "f": [float(p) for p in prices]}
    for bad in ({"d": [0.1 + 0.2]}, {"d": [float("nan")]}, {"f": [Decimal("0." + "1" * 30)]}):
        with refused(path, ebro.SchemaMismatchError, "exactly"):
            table.append(bad)


@pytest.mark.parametrize(
    "data",
    [
        {"a": [NOON.date(), NOON]},
        [{"a": 1.5}, {"a": True}],
        [{"a": {"b": [NOON.date()]}}, {"a": {"b": [NOON]}}],
        [{"a": pd.Timestamp("2026-01-01 00:00:00.000000001")}],
        [{"a": 2**64}],
        pd.DataFrame({"a": [NOON.date(), NOON]}),
        pd.DataFrame({"a": pd.period_range("2026-01", periods=2, freq="M")}),
    ],
)
def test_python_values_are_not_changed_on_their_way_to_arrow(path, data):
    with refused(path, ebro.SchemaMismatchError, "column 'a"):
        ebro.write(path, data)


def test_a_definition_never_rounds_or_drops_a_length(path):
    with refused(path, ebro.DeltaError, "1.9"):
        DeltaTable.create(path, pa.schema([ebro.column("a", "int", default="1.9")]))
    with pytest.raises(ebro.InvalidArgumentError, match="length"):
        ebro.column("a", "array<varchar(2)>")
    half = ebro.column("half", "int", generated="a / 2")
    table = DeltaTable.create(path, pa.schema([ebro.column("a", "double", default="0.1"), half]))
    table.append({"a": [4]})
    with refused(path, ebro.DeltaError, "1.5"):
        table.append({"a": [3]})
    assert values(table, "half") == [2]
