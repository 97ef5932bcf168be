"""Row groups are skipped by the Bloom filters that other writers left, and never wrongly."""

import math
import random

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import add, field, look_up_each_value, table_of, values

GROUP = 2048


def by_deltalake(path, rows):
    filtered = deltalake.BloomFilterProperties(True, fpp=0.001, ndv=GROUP)
    properties = deltalake.WriterProperties(
        max_row_group_size=GROUP,
        default_column_properties=deltalake.ColumnProperties(bloom_filter_properties=filtered),
    )
    deltalake.write_deltalake(path, rows, writer_properties=properties)
    return DeltaTable(path)


def by_duckdb(path, rows):
    path.mkdir(exist_ok=True)
    with duckdb.connect() as connection:
        connection.register("t", rows).execute(
            f"copy t to ? (format parquet, row_group_size {GROUP})", [str(path / "f.parquet")]
        )
    ebro.convert(path)
    return DeltaTable(path)


def filtered(rows):
    """PyArrow's options for filters on every column."""
    filters = {name: {"ndv": GROUP, "fpp": 0.001} for name in rows.column_names}
    return {"row_group_size": GROUP, "bloom_filter_options": filters}


def by_pyarrow(path, rows):
    path.mkdir(exist_ok=True)
    pq.write_table(rows, path / "f.parquet", **filtered(rows))
    ebro.convert(path)
    return DeltaTable(path)


def interleaved(groups=4):
    """The keys of each group span those of all the others."""
    keys = [(row % GROUP) * groups + row // GROUP for row in range(groups * GROUP)]
    return pa.table({"id": range(len(keys)), "k": keys})


def skipped(table, condition):
    return table.explain(condition).skipped.row_groups


@pytest.mark.parametrize("write", [by_deltalake, by_duckdb, by_pyarrow])
@pytest.mark.parametrize("name", [it for it in generate.FLAT_TYPES if it != "boolean"])
def test_every_stored_value_is_found(tmp_path, write, name):
    rng, kind = random.Random(name), generate.FLAT_TYPES[name]
    pools = [[generate.value(rng, kind, nulls=0.1) for _ in range(12)] for _ in range(4)]
    column = pa.array([it for pool in pools for it in rng.choices(pool, k=GROUP)], kind)
    table = write(tmp_path, pa.table({"id": range(len(column)), "k": column}))
    share = look_up_each_value(table, "k", GROUP)
    # DuckDB makes no filter for the widest decimals.
    assert share > 0.9 or (write, name) == (by_duckdb, "decimal38")


@pytest.mark.parametrize(
    ("condition", "groups"),
    [
        ("k = 401", 3),
        ("401 <=> k", 3),
        ("NOT (k <> 401)", 3),
        ("k IN (401, 802, NULL)", 2),
        ("k = 401 OR k = 803", 2),
        ("k = 401 OR id = 5", 2),
        ("k = 401 AND k = 802", 4),
        ("k <> 401", 0),
        ("k NOT IN (401, 802)", 0),
        ("NOT (k <=> 401)", 0),
        ("k <= 401", 0),
        ("k + 1 = 402", 0),
        ("CAST(k AS DOUBLE) = 401", 0),
    ],
)
def test_only_equality_is_decided(tmp_path, condition, groups):
    table = by_deltalake(tmp_path / "filtered", interleaved())
    ebro.write(tmp_path / "plain", interleaved())
    assert values(table, filters=condition) == values(tmp_path / "plain", filters=condition)
    assert skipped(table, condition) == groups


def test_zeros_and_nans_are_found_in_any_spelling(tmp_path):
    table = by_pyarrow(tmp_path, pa.table({"k": [-1, -0.0, -math.nan, 1]}))
    for condition in (
        "k = 0",
        "k = CAST('NaN' AS DOUBLE)",
        "k IN (0, 0.5)",
        "k IN (CAST('NaN' AS DOUBLE), 0.5)",
    ):
        assert table.count(condition) == 1
    assert skipped(table, "k = 0.5") == 1


def test_a_field_of_a_struct_has_its_own(tmp_path):
    rows = interleaved()
    table = by_deltalake(tmp_path, rows.set_column(1, "s", rows.to_struct_array()))
    assert (values(table, filters="s.k = 401"), skipped(table, "s.k = 401")) == ([GROUP + 100], 3)


@pytest.mark.parametrize(
    ("stored", "wider"),
    [
        (pa.int32(), "long"),
        (pa.int32(), "double"),
        (pa.int32(), "decimal(12,2)"),
        (pa.float32(), "double"),
        (pa.decimal128(7, 2), "decimal(9,4)"),
    ],
)
def test_values_are_found_after_widening(tmp_path, stored, wider):
    rows = pa.table({"k": pa.array([1.0, 7.0, 9.0]).cast(stored)})
    file = add(tmp_path, "f", rows, write=filtered(rows))
    table = table_of(tmp_path, [field("k", wider)], file, features=["typeWidening"])
    assert table.count("k = 7") == 1


def test_changes_reach_their_rows(tmp_path):
    table = by_deltalake(tmp_path, interleaved())
    table.merge_keyed({"id": [-1, -2], "k": [401, -5]}, "k")
    assert values(table, filters="k IN (401, -5)") == [-2, -1]
    table.delete("k = 802")
    assert table.count() == 4 * GROUP


@pytest.mark.parametrize(
    "damage", [b"\0" * 8, b"\xff" * 20, b"\x15\xc0\xff\xff\x7f", b"\x15\x02", b"\x15\xc0"]
)
def test_a_filter_whose_header_is_not_understood_is_passed_over(tmp_path, damage):
    table = by_pyarrow(tmp_path, interleaved())
    with (tmp_path / "f.parquet").open("r+b") as file:
        footer = pq.read_metadata(file)
        for group in range(footer.num_row_groups):
            file.seek(footer.row_group(group).column(1).bloom_filter_offset)
            file.write(damage)
    assert (values(table, filters="k = 401"), skipped(table, "k = 401")) == ([GROUP + 100], 0)


def test_filters_of_an_unknown_writer_are_passed_over(tmp_path):
    table, file = by_pyarrow(tmp_path, interleaved()), tmp_path / "f.parquet"
    assert skipped(table, "k = 401") == 3
    file.write_bytes(file.read_bytes().replace(b"parquet-cpp-arrow", b"parquet-go-arrow "))
    assert skipped(table, "k = 401") == 0
