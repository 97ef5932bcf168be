"""deltalake, Polars and DuckDB beside Ebro, on the same tables."""

import deltalake
import polars as pl
import pyarrow as pa
import pytest

import ebro
import generate
import upkeep
from bench.peers import duckdb_connection
from support import tuples, values

pytestmark = pytest.mark.with_peers

READERS = {
    "deltalake": lambda path: deltalake.DeltaTable(path).to_pyarrow_table(engine="datafusion"),
    "polars": lambda path: pl.read_delta(path).to_arrow(),
    "duckdb": lambda path: (
        duckdb_connection().execute("from delta_scan(?)", [path]).to_arrow_table()
    ),
}


def comparable(rows):
    """Polars has no maps, and yields lists of entries."""
    return pl.from_arrow(rows).sort("id").to_arrow()


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("seed", range(4))
def test_peers_read_every_type(path, reader, seed):
    rows = generate.table(seed, 20_000)
    ebro.write(path, rows.slice(0, 50))
    ebro.write(path, rows.slice(50))
    if seed % 2:
        ebro.DeltaTable(path).checkpoint()
    generate.assert_same(comparable(READERS[reader](str(path))), comparable(rows))


@pytest.mark.parametrize("reader", READERS)
def test_peers_read_partitions_of_every_type(path, reader):
    if reader == "polars" and "://" in str(path):
        pytest.skip(
            "on a store, Polars refuses the spaces that Spark and Ebro leave in directories"
        )
    types = {
        name: kind for name, kind in generate.FLAT_TYPES.items() if name not in ("string", "binary")
    }
    rows = generate.table(5, 6, types).append_column(
        "text", [["a b", "x/y", "5%", "é:=", "+", None]]
    )
    ebro.write(path, rows, partition_by=rows.column_names[1:])
    generate.assert_same(READERS[reader](str(path)).select(rows.column_names), rows)


@pytest.mark.parametrize("seed", range(4))
def test_ebro_reads_every_type_from_deltalake(path, seed):
    rows = generate.table(seed, 20_000)
    deltalake.write_deltalake(path, rows)
    generate.assert_same(ebro.DeltaTable(path).read_arrow(), rows)


@pytest.mark.parametrize("seed", range(3))
def test_peers_filter_rightly_by_ebros_statistics(path, seed):
    names = [
        "int",
        "long",
        "decimal18",
        "decimal38",
        "string",
        "date",
        "timestamp",
        "timestamp_ntz",
    ]
    rows = generate.table(seed, 40_000, {name: generate.FLAT_TYPES[name] for name in names})
    ebro.write(path, rows)
    frame = pl.from_arrow(rows)
    for name in names:
        for bound in {frame[name].min(), frame[name].max()} - {None}:
            expected = (frame[name] == bound).sum()
            assert (
                pl.scan_delta(str(path)).filter(pl.col(name) == bound).collect().height == expected
            ), name
            sql = f'select count(*) from delta_scan(?) where "{name}" = ?'
            assert duckdb_connection().execute(sql, [str(path), bound]).fetchone() == (expected,), (
                name
            )


def test_ebro_and_deltalake_append_in_turn_across_each_others_checkpoints(path):
    for number in range(12):
        rows = pa.table({"id": [number], "p": [f"a {number % 3}"]})
        if number % 2:
            deltalake.write_deltalake(path, rows, mode="append")
        else:
            ebro.write(path, rows, partition_by="p", app_transaction=("job", number))
        if number % 3 == 2:
            deltalake.DeltaTable(path).create_checkpoint() if number % 2 else ebro.DeltaTable(
                path
            ).checkpoint()
            for file in path.glob("_delta_log/0*"):
                if int(file.name[:20]) < number:
                    file.unlink()
        assert (
            values(path)
            == sorted(READERS["deltalake"](path)["id"].to_pylist())
            == list(range(number + 1))
        )
    assert deltalake.DeltaTable(path).transaction_version("job") == 10
    assert ebro.write(path, rows, app_transaction=("job", 10)).skipped


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("partition_by", [None, "p"])
def test_peers_read_after_each_kind_of_upkeep(path, reader, partition_by):
    for step, table in upkeep.each_step(path, partition_by):
        if step == "shallow clone" and reader != "deltalake":
            continue  # They take an absolute path for a relative one.
        theirs, ours = READERS[reader](table.location), table.read_arrow()
        assert tuples(theirs.select(ours.column_names)) == tuples(ours), step
