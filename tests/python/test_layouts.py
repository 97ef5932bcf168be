"""The ways in which files are laid out must not show in what is read or rewritten."""

import math
import random
from decimal import Decimal

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable
from support import (
    PEAK_MIB,
    add,
    assert_statistics_hold,
    field,
    run_python,
    table_of,
    tuples,
    values,
)

pytestmark = pytest.mark.on_disk
ID = [field("id", "long")]


def nested_rows(count):
    rng = random.Random(count)

    def maybe(value):
        return value if rng.random() < 0.8 else None

    def several(make):
        return maybe([make(it) for it in range(rng.randrange(4))])

    schema = {
        "id": pa.int64(),
        "grid": pa.list_(pa.list_(pa.float64())),
        "traits": pa.map_(pa.string(), pa.string()),
        "place": pa.struct({"height": pa.float64(), "tags": pa.list_(pa.string())}),
    }
    rows = [
        {
            "id": row,
            "grid": several(lambda _: several(lambda _: maybe(rng.random()))),
            "traits": several(lambda it: (str(it), maybe(str(rng.random())))),
            "place": maybe({"height": maybe(rng.random()), "tags": several(str)}),
        }
        for row in range(count)
    ]
    return pa.Table.from_pylist(rows, pa.schema(schema))


def codecs(table):
    (file,) = table.files()
    group = pq.read_metadata(file).row_group(0)
    return [group.column(it).compression for it in range(group.num_columns)]


@pytest.mark.parametrize("write", [ebro.write, deltalake.write_deltalake])
def test_nested_rows_are_picked_from_any_page(path, write):
    write(path, rows := nested_rows(50_000))
    table, expected = DeltaTable(path), rows.to_pylist()
    assert table.read_arrow(filters="id = 33333").to_pylist() == expected[33333:33334]
    assert table.read_arrow(filters="id % 7 = 1").to_pylist() == expected[1::7]
    table.alter.set_properties({"delta.enableDeletionVectors": True})
    table.delete("id % 100 = 0")
    assert table.read_arrow().to_pylist() == [it for it in expected if it["id"] % 100]


def test_another_writers_nested_and_float_chunks_are_copied(path):
    deltalake.write_deltalake(path, rows := nested_rows(3000))
    table = DeltaTable(path)
    table.update({"id": "-1"}, "id = 0")
    assert codecs(table) == ["ZSTD"] + ["SNAPPY"] * 5
    expected = [(-1, *tuples(rows)[0][1:]), *tuples(rows)[1:]]
    assert tuples(table) == tuples(pq.read_table(table.files()[0])) == expected
    assert_statistics_hold(path, 1)


def test_a_chunk_whose_bounds_hide_a_nan_is_not_copied(path):
    deltalake.write_deltalake(path, pa.table({"id": [1, 2], "x": [2.0, math.nan], "y": [1.0, 2.0]}))
    table = DeltaTable(path)
    table.update({"id": "3"}, "id = 1")
    assert (codecs(table), values(table, filters="x > 9")) == (["ZSTD", "ZSTD", "SNAPPY"], [2])


@pytest.mark.parametrize("threads", [1, 16])
def test_tiny_files_of_many_rows_keep_their_order_among_large_ones(path, configure, threads):
    configure(threads=threads, memory_limit=32 << 20)
    count = 0
    for rows, is_large in [(3, 0), (400_000, 0), (5, 0), (40_000, 1), (1, 0), (300_000, 0)] * 2:
        noise = [random.random() for _ in range(rows)] if is_large else pa.nulls(rows, pa.float64())
        ebro.write(path, pa.table({"id": pa.arange(count, count + rows), "noise": noise}))
        count += rows
    read = pa.table(DeltaTable(path).scan_batches(["id"]))["id"]
    assert read.combine_chunks() == pa.arange(0, count)


def test_a_file_that_changes_under_its_name_is_read_anew(path):
    def columns(start):
        return pa.table({f"c{it}": pa.arange(start, start + 2000) for it in range(100)})

    fields = [field(name, "long") for name in columns(0).column_names]
    table = table_of(path, fields, add(path, "f.parquet", columns(0)))
    assert values(table, "c0", "c0 = 5") == [5]
    add(path, "f.parquet", columns(10_000))
    assert (values(table, "c0", "c0 = 5"), values(table, "c0", "c0 = 10005")) == ([], [10_005])


def test_one_changed_bit_in_a_page_is_an_error_that_names_the_file(path):
    rng = random.Random(0)
    ebro.write(path, {"id": [rng.getrandbits(64) - 2**63 for _ in range(1000)]})
    (file,) = path.glob("*.parquet")
    assert len(pq.read_table(file, page_checksum_verification=True)) == 1000
    damaged = bytearray(file.read_bytes())
    damaged[4000] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(ebro.CorruptTableError, match=f"{file.name}.*checksum"):
        DeltaTable(path).read_arrow()


def test_the_last_word_counts_in_a_commit_that_is_parsed_in_parts(path):
    model = add(path, "f.parquet", pa.table({"id": [1]}))["add"]
    adds = [{"add": model | {"path": f"{it:0200}"}} for it in range(20_000)]
    removes = [{"remove": {"path": f"{it:0200}", "dataChange": True}} for it in range(1, 20_000)]
    assert [it[-200:] for it in table_of(path, ID, *adds, *removes).files()] == [f"{0:0200}"]


@pytest.mark.parametrize("has_index", [False, True])
def test_a_parquet_file_is_loaded_whatever_its_pages(path, tmp_path, has_index):
    rows, file = nested_rows(5000), tmp_path / "rows.parquet"
    pq.write_table(rows, file, 2000, data_page_size=500, write_page_index=has_index)
    ebro.write(path, file)
    assert tuples(DeltaTable(path)) == tuples(rows)


def test_a_parquet_file_whose_usual_string_is_its_longest_is_loaded(path, tmp_path):
    entries = pa.array(["x" * 4000, *map(str, range(10_000))])
    indices = pa.concat_arrays([pa.arange(0, 10_001), pa.repeat(0, 600_000)])
    rows = pa.table({"text": pa.DictionaryArray.from_arrays(indices, entries)})
    pq.write_table(rows, file := tmp_path / "rows.parquet")
    assert ebro.write(path, file).rows_inserted == 610_001


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_decimals_of_every_stored_width(path, use_dictionary):
    def samples(digits):
        most = 10**digits - 1
        return [Decimal(it) for it in (most, -most, 0, -1, most // 7, -most // 3)]

    rows = pa.table({f"d{it}": pa.array(samples(it), pa.decimal128(it)) for it in range(1, 39)})
    path.mkdir()
    pq.write_table(rows, path / "part.parquet", use_dictionary=use_dictionary)
    ebro.convert(path)
    assert DeltaTable(path).read_arrow() == rows


def test_one_long_string_does_not_make_every_row_take_its_memory(path):
    deltalake.write_deltalake(path, pa.table({"text": ["x" * 10_000] + [""] * 200_000}))
    code = f"""
        import sys, pyarrow, ebro
        table, before = ebro.DeltaTable(sys.argv[1]), {PEAK_MIB}
        print(len(table.read_arrow()), {PEAK_MIB} - before)
    """
    rows, more_mib = map(int, run_python(code, path).split())
    assert rows == 200_001
    assert more_mib < 100  # By the dictionary's mean length, the rows would take 1 GB.
