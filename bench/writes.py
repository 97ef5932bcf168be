"""Timed writes, and each engine's quickest documented way to do them."""

import functools

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import ebro
from bench import data, tables
from bench.fixtures import Fixture
from bench.peers import duckdb_connection
from bench.tables import LINEITEM, ORDERS, Table
from bench.trial import FEATURES, WRITES, Case, Trial

ISO_TIME = "%Y-%m-%dT%H:%M:%S%.6fZ"


def duckdb_insert(path, rows):
    """DuckDB appends to a table that exists."""
    connection = duckdb_connection()
    connection.execute(f"attach '{path}' as target (type delta, read_write)")
    connection.from_arrow(rows).insert_into("target")
    connection.execute("detach target")


def bulk_writers(contender):
    return {
        "Ebro": contender(ebro.write),
        "deltalake": contender(deltalake.write_deltalake),
        "Polars": contender(lambda path, frame: frame.lazy().sink_delta(path), pl.from_arrow),
        "DuckDB": contender(duckdb_insert, creates=False),
    }


def bulk_write(given):
    def contender(write, convert=lambda rows: rows, creates=True):
        def prepare(scratch):
            rows = given.load(scratch)
            source = convert(rows)

            def reset():
                scratch.fresh()
                if not creates:
                    deltalake.DeltaTable.create(scratch / "out", rows.schema)

            return Trial(lambda: write(scratch / "out", source), reset, scratch.written)

        return prepare

    contenders = bulk_writers(contender)
    if given.shape == "nested":
        del contenders["DuckDB"]  # It fails on the statistics of a map.
    return Case(f"Bulk write, {given}", WRITES, contenders, [given])


def overwrite():
    def contender(write):
        def prepare(scratch):
            rows = ORDERS.load(scratch)
            return Trial(
                lambda: write(scratch / "out", rows, mode="overwrite"),
                lambda: scratch.fresh(Table(ORDERS)),
                scratch.written,
            )

        return prepare

    contenders = {"Ebro": contender(ebro.write), "deltalake": contender(deltalake.write_deltalake)}
    return Case("Overwrite, orders", WRITES, contenders, [Table(ORDERS)])


def partitioned_write(given, order, add_parts):
    def contender(write):
        def prepare(scratch):
            rows = add_parts(given.load(scratch))
            return Trial(
                lambda: write(scratch / "out", rows, partition_by=["part"]),
                scratch.fresh,
                scratch.written,
            )

        return prepare

    contenders = {"Ebro": contender(ebro.write), "deltalake": contender(deltalake.write_deltalake)}
    return Case(f"Write {order}, {given}", WRITES, contenders, [given])


def checked_write():
    """The plain write is given the column that the other one generates."""

    def contender(checked):
        def prepare(scratch):
            rows = ORDERS.load(scratch)
            whole = rows.append_column("total", pc.multiply(rows["price"], rows["quantity"]))

            def reset():
                scratch.fresh()
                total = ebro.column(
                    "total", pa.float64(), generated="price * quantity" if checked else None
                )
                table = ebro.DeltaTable.create(scratch / "out", rows.schema.append(total))
                if checked:
                    table.alter.add_constraint("sane", "quantity > 0 AND price >= 0")

            source = rows if checked else whole
            return Trial(lambda: ebro.write(scratch / "out", source), reset, scratch.written)

        return prepare

    contenders = {"Ebro": contender(checked=True), "plain": contender(checked=False)}
    return Case("Constraint and generated column", FEATURES, contenders, [ORDERS])


def make_file(path, scratch, kind):
    rows = data.file_rows(ORDERS.load(scratch).slice(0, scratch.rows // 3))
    frame = pl.from_arrow(rows)
    if kind == "Parquet":
        pq.write_table(rows, path)
    elif kind == "CSV":
        frame.write_csv(path, datetime_format=ISO_TIME)
    else:
        frame.with_columns(pl.col("created").dt.to_string(ISO_TIME)).write_ndjson(path)


FILES = {
    kind: Fixture(f"orders.{ending}", make_file, (kind,), (ORDERS,))
    for kind, ending in {"CSV": "csv", "JSON Lines": "jsonl", "Parquet": "parquet"}.items()
}


def file_case(kind, exists):
    """The peers are always told the types. For a new table, Ebro infers them."""

    def contender(load):
        def prepare(scratch):
            schema = data.file_rows(data.orders(1)).schema

            def reset():
                scratch.fresh()
                if exists:
                    deltalake.DeltaTable.create(scratch / "out", schema)

            return Trial(
                lambda: load(scratch / "out", scratch / FILES[kind], schema), reset, scratch.written
            )

        return prepare

    def with_polars(path, source, schema):
        scan = {"CSV": pl.scan_csv, "Parquet": pl.scan_parquet}.get(kind, pl.scan_ndjson)
        scan(source, schema=pl.Schema(schema)).sink_delta(path, mode="append")

    def with_duckdb(path, source, schema):
        connection = duckdb_connection()
        empty = connection.from_arrow(schema.empty_table())
        columns = dict(zip(empty.columns, map(str, empty.types), strict=True))
        read = functools.partial(connection.read_csv, header=True, auto_detect=False)
        read_text = functools.partial(
            read if kind == "CSV" else connection.read_json, columns=columns
        )
        rows = (connection.read_parquet if kind == "Parquet" else read_text)(source)
        deltalake.write_deltalake(path, rows.to_arrow_reader(), mode="append")

    contenders = {
        "Ebro": contender(lambda path, source, _: ebro.write(path, source)),
        "Polars": contender(with_polars),
        "DuckDB": contender(with_duckdb),
    }
    name = f"{kind} into {'an empty' if exists else 'a new'} table"
    return Case(name, WRITES, contenders, [FILES[kind]])


CASES = [
    *map(bulk_write, [*tables.USUAL, *tables.OTHER_SIZES]),
    overwrite(),
    partitioned_write(
        ORDERS,
        "1,000 partitions in no order",
        lambda rows: rows.append_column("part", pc.divide(rows["customer"], 1000)),
    ),
    partitioned_write(LINEITEM, tables.PARTITIONS, lambda rows: tables.with_parts(rows, 10_000)),
    checked_write(),
    *(file_case(kind, exists=False) for kind in FILES),
    file_case("CSV", exists=True),
]
