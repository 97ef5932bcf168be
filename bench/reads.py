"""Timed reads, and each engine's quickest documented way to do them."""

from dataclasses import replace

import deltalake
import polars as pl
import pyarrow as pa

import ebro
from bench import data, floors, tables
from bench.peers import duckdb_connection
from bench.tables import LINEITEM, ORDERS, Rows, Table
from bench.trial import LOOKUPS, SCANS, Case, Trial


def with_ebro(path, condition, columns=None, to_polars=False):
    handle = ebro.DeltaTable(path)
    return (handle.to_polars if to_polars else handle.read_arrow)(columns, condition)


def with_polars(path, condition, columns=None, to_polars=False):
    frame = pl.scan_delta(path)
    frame = frame.filter(pl.sql_expr(condition)) if condition else frame
    frame = (frame.select(columns) if columns else frame).collect()
    return frame if to_polars else frame.to_arrow(compat_level=pl.CompatLevel.newest())


def query(source, condition, columns):
    return f"select {', '.join(columns or '*')} from {source} where {condition or 'true'}"


def with_deltalake(path, condition, columns=None, to_polars=False):
    session = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
    rows = session.execute(query("t", condition, columns))
    return pl.DataFrame(rows) if to_polars else pa.table(rows)


def with_duckdb(path, condition, columns=None, to_polars=False):
    rows = duckdb_connection().execute(query("delta_scan(?)", condition, columns), [path])
    return rows.pl() if to_polars else rows.to_arrow_table()


READERS = {
    "Ebro": with_ebro,
    "Polars": with_polars,
    "deltalake": with_deltalake,
    "DuckDB": with_duckdb,
}


def one_range(rows):
    return f"id >= {rows // 2} AND id < {rows * 51 // 100}"


def scattered(_):
    return "quantity = 7"


def one_row(rows):
    return f"id = {rows * 2 // 3}"


FULL, TO_POLARS, PROJECTED, POINT = "Full scan", "Scan to Polars", "Projected scan", "Point lookup"
FILTERS = {
    POINT: one_row,
    "Lookup by an unordered column": lambda _: "price = 123.45",
    "1% filter, one range": one_range,
    "1% filter, scattered": scattered,
}


def one_key(rows):
    return f"sku = '{data.orders(rows)['sku'][rows * 2 // 3]}'"


def read_case(work, table, where=None):
    where = where or FILTERS.get(work)

    def wanted(scratch):
        names = pa.ipc.open_file(scratch / table.rows).schema.names
        columns = ["price", names[-2]] if work == PROJECTED else None
        return where and where(table.rows.count(scratch)), columns

    def least_work(scratch):
        condition, columns = wanted(scratch)
        test = pl.sql_expr(condition) if condition else None
        return floors.seconds_to_decompress(scratch / table, test, columns)

    def contender(read):
        def prepare(scratch):
            condition, columns = wanted(scratch)
            if read is with_duckdb:
                duckdb_connection()
            return Trial(lambda: read(scratch / table, condition, columns, work == TO_POLARS))

        return prepare

    return Case(
        f"{work}, {table}",
        LOOKUPS if where else SCANS,
        {engine: contender(read) for engine, read in READERS.items()},
        [table],
        least_work,
    )


USUAL = [Table(rows, writer) for rows in tables.USUAL for writer in ("deltalake", "Ebro")]
OTHERS = [
    *(Table(LINEITEM, writer) for writer in list(tables.WRITERS)[2:-1]),
    Table(Rows("nested"), "Spark"),
    *(Table(rows) for rows in tables.OTHER_SIZES),
    Table(tables.OTHER_SIZES[1], layout=tables.ONE_FILE),
    Table(ORDERS, layout=10_000),
    Table(LINEITEM, layout=tables.PARTITIONS),
]

CASES = [
    *(read_case(work, table) for table in USUAL for work in (FULL, PROJECTED, *FILTERS)),
    *(read_case(TO_POLARS, it) for it in USUAL if it.rows.shape in ("orders", "strings")),
    *(read_case(work, table) for table in OTHERS for work in (FULL, POINT)),
    # No floor: that counts all of the key's column.
    replace(
        read_case("Lookup by an unordered key", Table(ORDERS, tables.WITH_BLOOM_FILTERS), one_key),
        least_work=lambda _: 0,
    ),
]
