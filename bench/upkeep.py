"""Timed compaction, ordering, checkpoints, vacuums, restores and conversions."""

import json
import os
import shutil
import time
from pathlib import Path

import deltalake

import ebro
from bench import data, streaming, tables
from bench.fixtures import Fixture
from bench.measure import isolated, peak_memory
from bench.tables import ORDERS, Table
from bench.trial import COMPACTION, ORDERING, UPKEEP, Case, Trial

VACUUMED = 20_000


def make_removed_files(path, _):
    """One live file, and many that were removed a month ago."""
    deltalake.write_deltalake(path, data.orders(100))
    then = int(time.time()) - 30 * 86_400
    with Path(path, f"_delta_log/{1:020}.json").open("w") as commit:
        for index in range(VACUUMED):
            file = Path(path, f"part-{index:06}-c000.snappy.parquet")
            file.write_bytes(b"PAR1")
            os.utime(file, (then, then))
            removed = {"path": file.name, "deletionTimestamp": then * 1000, "dataChange": True}
            commit.write(json.dumps({"remove": removed | {"size": 4}}) + "\n")


def case(name, kind, table, ours, theirs, result=None):
    def contender(engine, work):
        return lambda scratch: Trial(
            lambda: work(engine.DeltaTable(scratch / "out")),
            lambda: scratch.fresh(table, linked=result is None),
            (lambda _: result(scratch / "out")) if result else scratch.written,
        )

    contenders = {"Ebro": contender(ebro, ours), "deltalake": contender(deltalake, theirs)}
    return Case(name, kind, contenders, [table])


def files_left(path):
    return {"name": [file.name for file in Path(path).glob("*.parquet")]}


def convert_case(table):
    def contender(convert):
        def prepare(scratch):
            def reset():
                scratch.fresh(table)
                shutil.rmtree(scratch / "out/_delta_log")

            return Trial(lambda: convert(scratch / "out"), reset, scratch.written)

        return prepare

    contenders = {
        "Ebro": contender(ebro.convert),
        "deltalake": contender(deltalake.convert_to_deltalake),
    }
    return Case(f"Convert, {table}", UPKEEP, contenders, [table])


def cluster(path, budget):
    ebro.configure(memory_limit=budget)
    table = ebro.DeltaTable(path)
    table.alter.cluster_by(["customer", "due"])
    rows, before, started = table.count(), peak_memory(), time.perf_counter()
    assert table.optimize().files_added > 0
    assert table.count() == rows
    return time.perf_counter() - started, peak_memory() - before


def report_clustering(scratch, budget=500_000_000):
    path = scratch / "streamed"
    isolated(streaming.stream_in, path, 4 * budget, 0)
    seconds, peak = isolated(cluster, path, budget)
    print(
        f"\nClustering {4 * budget / 1e9:g} GB of rows with a budget of {budget / 1e6:.0f} MB took "
        f"{seconds:.0f} s, and the process grew by {peak / 1e6:.0f} MB."
    )
    shutil.rmtree(path)


def z_order_case(table):
    columns = ["quantity", "price"]
    return case(
        f"Z-order, {table}",
        ORDERING,
        table,
        lambda t: t.optimize(columns),
        lambda t: t.optimize.z_order(columns),
    )


SMALL_FILES = [*(Table(it, layout=100) for it in tables.USUAL), Table(ORDERS, layout=10_000)]

CASES = [
    *(
        case(
            f"Compact, {it}", COMPACTION, it, lambda t: t.optimize(), lambda t: t.optimize.compact()
        )
        for it in SMALL_FILES
    ),
    *(z_order_case(Table(it)) for it in tables.USUAL),
    case(
        f"Vacuum {VACUUMED:,} files",
        UPKEEP,
        Fixture("removed files", make_removed_files),
        lambda t: t.vacuum(),
        lambda t: t.vacuum(dry_run=False, full=True),
        files_left,
    ),
    case(
        "Restore, dropping 9,999 files",
        UPKEEP,
        SMALL_FILES[-1],
        lambda t: t.restore(0),
        lambda t: t.restore(0),
    ),
    convert_case(SMALL_FILES[0]),
]
