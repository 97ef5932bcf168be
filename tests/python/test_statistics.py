import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import actions, add, commit, field, metadata, protocol, stats, table_of, values


def write(path, data, kind=None):
    ebro.write(path, {"x": pa.array(data, kind)})
    return DeltaTable(path)


def foreign(path, kind, data, low, high):
    """A table of one file, with bounds in JSON as another writer logged them."""
    logged = f'{{"numRecords":{len(data)},"minValues":{{"x":{low}}},"maxValues":{{"x":{high}}}}}'
    return table_of(path, [field("x", kind)], add(path, "f", pa.table({"x": data}), stats=logged))


def test_what_is_logged(path):
    rows = [
        {"n": 3, "b": True, "s": {"d": dt.date(2026, 1, 2), "t": "b"}, "l": [None, 1], "p": 1},
        {"n": -1, "b": None, "s": None, "l": None, "p": 1},
    ]
    ebro.write(path, rows, partition_by="p")
    assert stats(path) == {
        "numRecords": 2,
        "minValues": {"n": -1, "s": {"d": "2026-01-02", "t": "b"}},
        "maxValues": {"n": 3, "s": {"d": "2026-01-02", "t": "b"}},
        "nullCount": {"n": 0, "b": 1, "s": {"d": 1, "t": 1}, "l": 1},
    }


@pytest.mark.parametrize(
    ("properties", "indexed"),
    [
        ({}, [f"c{n}" for n in range(32)]),
        ({"delta.dataSkippingNumIndexedCols": 1}, ["c0"]),
        ({"delta.dataSkippingStatsColumns": "C39, `c2`"}, ["c2", "c39"]),
    ],
)
def test_which_columns_are_indexed(path, properties, indexed):
    ebro.write(path, {f"c{n}": [n] for n in range(40)}, table_properties=properties)
    assert list(stats(path)["minValues"]) == indexed


@pytest.mark.case(8)
@pytest.mark.case(9)
@pytest.mark.parametrize(
    ("text", "precision", "scale"),
    [
        ("9007199254740993", 18, 0),
        ("9007199254740993.01", 20, 2),
        ("42", 2, 0),
        ("9" * 34 + ".9999", 38, 4),
    ],
)
def test_decimal_bounds_are_exact(path, text, precision, scale):
    table = write(path, [Decimal(text)], pa.decimal128(precision, scale))
    assert (
        f'"minValues":{{"x":{text}}},"maxValues":{{"x":{text}}}'
        in actions(path, 0, "add")[0]["stats"]
    )
    assert values(table, "x") == values(table, "x", f"x = {text}") == [Decimal(text)]


@pytest.mark.case(8)
def test_decimal_bounds_that_passed_through_a_double(path):
    data = pa.array([Decimal(9007199254740993)], pa.decimal128(18, 0))
    table = foreign(path, "decimal(18,0)", data, "9007199254740992.0", "9.007199254740992e15")
    assert table.count("x = 9007199254740993") == 1
    assert table.files("x > 9100000000000000") == []


@pytest.mark.case(9)
@pytest.mark.parametrize("bound", ["0E-10", '"many"', "1e99", "[1]", "NaN", "}"])
def test_odd_bounds_never_make_a_table_unreadable(path, bound):
    table = foreign(path, "decimal(2,0)", pa.array([Decimal(0)], pa.decimal128(2, 0)), bound, bound)
    assert table.count("x = 0") == 1


@pytest.mark.case(10)
@pytest.mark.parametrize(
    "condition", ["x > 9", "x != 2", "NOT x <= 2", "x IN ('NaN'::double)", "x NOT IN (2)"]
)
def test_nan_is_not_hidden_by_a_finite_maximum(tmp_path, condition):
    data = [2.0, math.nan]
    for table in (
        write(tmp_path / "ours", data),
        foreign(tmp_path / "theirs", "double", data, 2.0, 2.0),
    ):
        assert (str(values(table, "x", condition)), table.count(condition)) == ("[nan]", 1)
    assert stats(tmp_path / "ours")["maxValues"] == {}


@pytest.mark.case(11)
def test_infinity_leaves_the_statistics_valid_json(path):
    assert values(write(path, [1.0, math.inf, -math.inf]), "x", "x > 5") == [math.inf]
    assert stats(path)["numRecords"] == 3


@pytest.mark.case(12)
@pytest.mark.parametrize("as_struct", [False, True])
def test_a_timestamp_maximum_is_cut_to_milliseconds(path, as_struct):
    properties = {
        "delta.checkpoint.writeStatsAsStruct": as_struct,
        "delta.checkpoint.writeStatsAsJson": not as_struct,
    }
    ebro.write(
        path, {"x": [dt.datetime(2026, 1, 1, 12, 0, 0, 800, dt.UTC)]}, table_properties=properties
    )
    assert stats(path)["maxValues"] == {"x": "2026-01-01T12:00:00.000Z"}
    for _ in range(2):
        assert DeltaTable(path).count("x > '2026-01-01 12:00:00.000300'") == 1
        assert DeltaTable(path).files("x > '2026-01-01 12:00:00.001'") == []
        DeltaTable(path).checkpoint()


@pytest.mark.case(13)
@pytest.mark.parametrize("tail", ["😀z", "a", "\x7f", "\U0010ffffa", "\U0010ffff" * 40])
def test_a_cut_string_maximum_is_not_too_small(path, tail):
    text = "q" * 32 + tail
    assert write(path, [text]).count([("x", "=", text)]) == 1
    assert stats(path)["minValues"]["x"] == "q" * 32
    assert stats(path)["maxValues"].get("x", text).encode() >= text.encode()
    assert DeltaTable(path).scan_polars().max().collect().item() == text


def test_an_older_sparks_maximum_ends_in_a_character_that_is_too_low(path):
    text = "q" * 32 + "😀"
    assert (
        foreign(path, "string", [text], '"q"', f'"{text[:32]}\ufffd"').count([("x", "=", text)])
        == 1
    )


def test_a_decimal_bound_that_saturated_an_int64(path):
    data = pa.array([Decimal(10**20)], pa.decimal128(38, 0))
    assert foreign(path, "decimal(38,0)", data, 2**63 - 1, 2**63 - 1).count(f"x = {10**20}") == 1


def test_another_writers_maximum_may_be_a_plain_prefix(path):
    prefix = '"' + "q" * 32 + '"'
    assert foreign(path, "string", ["q" * 40], prefix, prefix).count([("x", "=", "q" * 40)]) == 1


@pytest.mark.case(14)
@pytest.mark.parametrize("indexed", [1, 0])
def test_missing_statistics_keep_the_file(path, indexed):
    ebro.write(
        path, {"a": [1], "b": [7]}, table_properties={"delta.dataSkippingNumIndexedCols": indexed}
    )
    DeltaTable(path).checkpoint()
    ebro.write(path, {"a": [2], "b": [8]})
    assert values(path, "a", "b > 0") == [1, 2]
    assert list(stats(path).get("maxValues", {})) == ["a"][:indexed]


@pytest.mark.case(14)
def test_a_row_count_alone_keeps_the_file(path):
    def counted(a, b):
        return add(path, f"f{a}", pa.table({"a": [a], "b": [b]}), stats={"numRecords": 1})

    table_of(path, [field("a", "long"), field("b", "long")], counted(1, 7)).checkpoint()
    commit(path, 1, counted(2, 8))
    assert values(path, "a", "b > 0") == [1, 2]


@pytest.mark.case(15)
def test_not_null_does_not_leak_into_a_checkpoint(path):
    schema = pa.schema([pa.field("p", pa.int32(), False), pa.field("v", pa.int32(), False)])
    properties = {"delta.checkpoint.writeStatsAsStruct": True}
    table = DeltaTable.create(path, schema, "p", properties)
    table.append({"p": [1], "v": [2]})
    table.checkpoint()
    assert DeltaTable(path).count("p = 1 AND v = 2") == 1
    (added,) = pq.read_table(next(path.glob("_delta_log/*.parquet")))["add"].drop_null().to_pylist()
    assert (added["partitionValues_parsed"], added["stats_parsed"]["minValues"]) == (
        {"p": 1},
        {"v": 2},
    )


@pytest.mark.case(17)
def test_timestamp_ntz_has_no_zone(path):
    table = write(path, [dt.datetime(2026, 1, 1, 12)])
    assert "isAdjustedToUTC=false" in str(pq.ParquetFile(table.files()[0]).schema)
    assert stats(path)["minValues"] == {"x": "2026-01-01T12:00:00.000"}


def test_bounds_of_a_float_that_was_widened(path):
    changes = {"delta.typeChanges": [{"fromType": "float", "toType": "double"}]}
    logged = {"numRecords": 1, "minValues": {"x": 0.1}, "maxValues": {"x": 0.1}}
    data = pa.table({"x": pa.array([0.1], pa.float32())})
    table = table_of(
        path,
        [field("x", "double", **changes)],
        add(path, "f", data, stats=logged),
        features=["typeWidening"],
    )
    assert table.count("x = 0.1F") == 1


@pytest.mark.parametrize(
    ("condition", "files"),
    [
        ("id = 15", 1),
        ("id IN (5, 25, 99)", 2),
        ("id BETWEEN 10 AND 19 OR p = 2", 2),
        ("NOT (id < 20)", 1),
        ("id > 9.5", 2),
        ("id IS NULL OR id = NULL", 0),
        ("s LIKE 'k1%'", 1),
        ("n.day < DATE '2021-01-01'", 1),
        ("year(n.day) = 2022", 1),
        ("p % 2 = 0", 2),
        ("p NOT IN (0, 1)", 1),
        ("id + 0 = 15", 3),
    ],
)
def test_files_are_pruned(path, condition, files):
    rows = [
        {"id": n, "p": n // 10, "s": f"k{n:02}", "n": {"day": dt.date(2020 + n // 10, 1, 1)}}
        for n in range(30)
    ]
    ebro.write(path, rows, partition_by="p")
    assert len(DeltaTable(path).files(condition)) == files


def test_pruned_pages_are_never_read(path):
    ebro.write(path, {"id": range(100_000), "v": pa.compute.random(100_000)})
    (name,) = DeltaTable(path).files()
    with open(name, "r+b") as file:
        file.seek(pq.read_metadata(name).row_group(0).column(1).data_page_offset)
        file.write(b"\xff" * 100)
    assert values(path, "id", "id = 99999 AND v >= 0") == [99_999]
    with pytest.raises(ebro.CorruptTableError, match="column 'v'"):
        DeltaTable(path).read_arrow()


def random_condition(rng, rows, params, depth=0):
    if depth < 2 and rng.random() < 0.5:
        left, right = (random_condition(rng, rows, params, depth + 1) for _ in range(2))
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])
    name = rng.choice([*generate.FLAT_TYPES, "id", "struct.a", "struct.b.c"])
    column = rows.flatten().flatten()[name]

    def literal():
        key = f"v{len(params)}"
        fresh = pa.scalar(generate.value(rng, column.type), column.type)
        params[key] = rng.choice([column[rng.randrange(len(column))]] * 3 + [fresh])
        return ":" + key

    forms = [
        lambda: f"{name} {rng.choice(['=', '!=', '<', '<=', '>', '>=', '<=>'])} {literal()}",
        lambda: f"{literal()} {rng.choice(['<', '>='])} {name}",
        lambda: f"{name} {rng.choice(['IN', 'NOT IN'])} ({literal()}, {literal()})",
        lambda: f"{name} BETWEEN {literal()} AND {literal()}",
        lambda: f"{name} IS {rng.choice(['', 'NOT'])} NULL",
        lambda: f"string LIKE '{rng.choice(['q' * 33, 'a', 'é', 'qq_'])}%'",
        lambda: f"int > {rng.uniform(-9, 9):.1f} AND date >= CAST(timestamp AS DATE)",
    ]
    return rng.choices(forms, [6, 2, 3, 2, 2, 1, 1])[0]()


@pytest.mark.parametrize("seed", range(8))
def test_a_pruned_scan_equals_an_unpruned_one(path, tmp_path, seed):
    rng = random.Random(seed)
    types = generate.FLAT_TYPES | {"struct": generate.NESTED_TYPES["struct"]}
    if seed % 2:
        rows = generate.table(seed, 40_000, types)
        for start in (0, 100, 3000):
            ebro.write(
                path, rows.slice(start, {0: 100, 100: 2900}.get(start)), partition_by="boolean"
            )
    else:
        # Another writer, with many row groups and with pages that differ from column to column.
        rows = generate.table(seed, 3000, types)
        ebro.write(tmp_path / "twin", rows.slice(0, 0))
        layout = {
            "row_group_size": 700,
            "data_page_size": 256,
            "write_batch_size": 37,
            "write_page_index": True,
        }
        definition = [
            {kind: actions(tmp_path / "twin", 0, kind)[0]} for kind in ("protocol", "metaData")
        ]
        commit(path, 0, *definition, add(path, "f", rows, write=layout))
    table = DeltaTable(path)
    everything = table.read_arrow().sort_by("id")
    columns = ["id", *rng.sample(list(types), 3)]
    for _ in range(60):
        params = {}
        condition = random_condition(rng, rows, params)
        expected = values(table, "id", f"if({condition}, true, false)", params=params)
        found = table.read_arrow(columns, condition, params=params)
        generate.assert_same(found, everything.select(columns).take(pa.array(expected, pa.int64())))


def test_count_uses_the_log_only_where_it_is_exact(path):
    commit(
        path,
        0,
        protocol(),
        metadata([field("id", "long"), field("p", "long")], ["p"]),
        add(path, "absent", stats={"numRecords": 5}, partitionValues={"p": "1"}),
        add(path, "no-stats", pa.table({"id": [1, 2]}), partitionValues={"p": "2"}),
    )
    table = DeltaTable(path)
    assert (table.count(), table.count("p = 1"), table.count("p = 2 AND id > 1")) == (7, 5, 1)
