"""Timed deletes, updates and upserts of 1% of the rows, and reading what they leave."""

import itertools
from dataclasses import replace

import deltalake
import numpy as np
import polars as pl
import pyarrow as pa

import ebro
from bench import data, floors, reads, tables
from bench.fixtures import Fixture
from bench.tables import ORDERS, Table
from bench.trial import FEATURES, FEEDS, MASKING, REWRITING, Case, Trial

VECTORS = "enableDeletionVectors"


def condition(spread, rows):
    return (reads.scattered if spread == "scattered" else reads.one_range)(len(rows))


def upserts(spread, rows):
    """New values in every column. Of the scattered keys, a tenth are new."""
    count = len(rows) // 100
    if spread == "scattered":
        keys = np.random.default_rng(1).choice(len(rows) * 10 // 9, count, replace=False)
    else:
        keys = np.arange(len(rows) // 2, len(rows) // 2 + count)
    return rows.slice(0, count).take(np.arange(count)).set_column(0, "id", pa.array(keys))


def deltalake_upsert(table, source):
    # Streaming the source would keep deltalake from pruning by its keys.
    merge = table.merge(source, "t.id = s.id", "s", "t", streamed_exec=False)
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


STATEMENTS = {
    "Delete": (condition, lambda t, where: t.delete(where), lambda t, where: t.delete(where)),
    "Update": (
        condition,
        lambda t, where: t.update({"price": "price * 1.1"}, where),
        lambda t, where: t.update({"price": "price * 1.1"}, predicate=where),
    ),
    "Upsert": (upserts, lambda t, source: t.merge_keyed(source, "id"), deltalake_upsert),
}


def change_case(masks, statement, spread, plain):
    """deltalake writes no deletion vectors, so it always rewrites, the same files."""
    argument, ours, theirs = STATEMENTS[statement]
    own = replace(plain, feature=VECTORS) if masks else plain
    reads_all = (statement, spread) == ("Update" if masks else "Delete", "scattered")

    def contender(engine, change, table):
        def prepare(scratch):
            given = argument(spread, plain.rows.load(scratch))
            return Trial(
                lambda: change(engine.DeltaTable(scratch / "out"), given),
                lambda: scratch.fresh(table),
                scratch.written,
            )

        return prepare

    contenders = {
        "Ebro": contender(ebro, ours, own),
        "deltalake": contender(deltalake, theirs, plain),
    }
    return Case(
        f"{statement} by {'masking' if masks else 'rewriting'}, {spread}, {plain}",
        MASKING if masks else REWRITING,
        contenders,
        [own],
        lambda scratch: floors.seconds_to_decompress(scratch / plain) if reads_all else 0,
        f"{statement}, {spread}, {plain}",
    )


def feed_case(name, writer, first):
    table = Fixture(f"changes by {writer}", make_changes, (writer,), (ORDERS,))

    def contender(read):
        return lambda scratch: Trial(lambda: read(scratch / table), result=comparable)

    def comparable(feed):
        # The two take a commit's time from different places.
        frame = pl.DataFrame(feed).drop("_commit_timestamp")
        return frame.cast({"_commit_version": pl.Int64})

    contenders = {
        "Ebro": contender(lambda path: ebro.DeltaTable(path).load_cdf(first)),
        "deltalake": contender(lambda path: pa.table(deltalake.DeltaTable(path).load_cdf(first))),
    }
    return Case(f"Change feed, {name}, by {writer}", FEEDS, contenders, [table])


def make_changes(path, scratch, writer):
    """A bulk write, and then each statement once, with the change feed on."""
    engine = ebro if writer == "Ebro" else deltalake
    feed = {"delta.enableChangeDataFeed": "true"}
    if engine is ebro:
        ebro.write(path, ORDERS.load(scratch), table_properties=feed)
    else:
        deltalake.write_deltalake(path, ORDERS.load(scratch), configuration=feed)
    for argument, ours, theirs in reversed(STATEMENTS.values()):
        (ours if engine is ebro else theirs)(
            engine.DeltaTable(path), argument("scattered", ORDERS.load(scratch))
        )


def tracked_append(name, count):
    def contender(tracks):
        def prepare(scratch):
            rows = data.orders(count) if count else ORDERS.load(scratch)

            def reset():
                scratch.fresh()
                properties = {"delta.enableRowTracking": tracks}
                ebro.write(scratch / "out", rows.slice(0, 1), table_properties=properties)

            return Trial(lambda: ebro.write(scratch / "out", rows), reset, scratch.written)

        return prepare

    contenders = {"Ebro": contender(tracks=True), "plain": contender(tracks=False)}
    return Case(f"{name} with row tracking", FEATURES, contenders, [ORDERS])


def masked_scan(output, writer):
    """The plain scan reads the same files before any row was masked."""
    table = Table(ORDERS, writer, feature=VECTORS)

    def contender(version):
        def prepare(scratch):
            scratch.fresh(table)
            ebro.DeltaTable(scratch / "out").delete(reads.scattered(scratch.rows))

            def read():
                handle = ebro.DeltaTable(scratch / "out", version)
                return handle.read_arrow() if output == "Arrow" else handle.to_polars()

            live = pl.col("quantity") != 7
            return Trial(
                read, result=lambda rows: pl.DataFrame(rows).filter(live) if version == 1 else rows
            )

        return prepare

    contenders = {"Ebro": contender(2), "plain": contender(1)}
    name = f"Scan to {output} with 1% masked, orders by {writer}"
    return Case(name, FEATURES, contenders, [table])


WRITERS = ["deltalake", "Ebro"]
TABLES = [*map(Table, tables.USUAL), Table(ORDERS, "Ebro")]

CASES = [
    *itertools.starmap(
        change_case,
        itertools.product([False, True], STATEMENTS, ["scattered", "clustered"], TABLES),
    ),
    *(
        change_case(masks, statement, "scattered", Table(rows))
        for rows in tables.OTHER_SIZES
        for masks, statement in [(False, "Upsert"), (True, "Upsert")]
    ),
    *(feed_case(name, w, first) for name, first in [("changes", 1), ("whole", 0)] for w in WRITERS),
    tracked_append("Bulk append", None),
    tracked_append("100-row append", 100),
    *itertools.starmap(masked_scan, itertools.product(["Arrow", "Polars"], WRITERS)),
]
