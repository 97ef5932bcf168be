"""Writes a table from ten threads, filters it, travels in time, and races Polars."""

import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa

import ebro

WRITERS, ROWS = 10, 300_000


def orders(writer: int) -> pa.Table:
    rng = np.random.default_rng(writer)
    items = pa.array(["tea", "coffee", "cocoa", "mate", "rooibos"])
    return pa.table(
        {
            "id": np.arange(writer * ROWS, (writer + 1) * ROWS),
            "customer": rng.integers(0, 100_000, ROWS),
            "item": items.take(rng.integers(0, len(items), ROWS)),
            "price": np.round(rng.random(ROWS) * 100, 2),
        }
    )


with tempfile.TemporaryDirectory() as path:
    print(f"\n1. {WRITERS} threads write to a table that does not exist yet.")
    with ThreadPoolExecutor(WRITERS) as pool:
        reports = list(pool.map(lambda writer: ebro.write(path, orders(writer)), range(WRITERS)))
    table = ebro.DeltaTable(path)
    print(f"   They got the versions {[report.version for report in reports]}.")
    print(f"   The table has {table.count():,} rows.")

    condition = "id BETWEEN 1000000 AND 1000020 AND item = 'tea'"
    print(f"\n2. Read where {condition}.")
    print(f"   Statistics leave {len(table.files(condition))} of {len(table.files())} files.")
    for row in table.read_arrow(filters=condition).to_pylist():
        print("  ", row)

    print("\n3. Travel in time.")
    for version in (0, 4, 9):
        print(f"   Version {version} had {table.count(version=version):,} rows.")

    print("\n4. Open the table and read all of it into a Polars frame, best of 7.")
    assert table.to_polars().sort("id").equals(pl.read_delta(path).sort("id"))
    ours = min(timeit.repeat(lambda: ebro.DeltaTable(path).to_polars(), number=1, repeat=7))
    theirs = min(timeit.repeat(lambda: pl.read_delta(path), number=1, repeat=7))
    print(f"   Ebro {ours * 1000:.0f} ms, Polars {theirs * 1000:.0f} ms: {theirs / ours:.1f}x.\n")
