"""Streaming a table that is much larger than the memory that it may take."""

import shutil
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import ebro
from bench import data
from bench.measure import isolated, peak_memory

BATCH_ROWS = 100_000
SIZE = 5 * 10**9


def stream_in(path, size, partitions):
    model = data.orders(BATCH_ROWS)
    count = size // model.nbytes + 1
    if partitions:
        model = model.append_column("part", pa.array(model["customer"].to_numpy() % partitions))

    def batches():
        # Each is a copy, so that holding on to batches would show.
        for index in range(count):
            copy = pa.Table.from_batches(
                b.copy_to(pa.default_cpu_memory_manager()) for b in model.to_batches()
            )
            yield copy.set_column(0, "id", pc.add(copy["id"], index * BATCH_ROWS))

    started = time.perf_counter()
    report = ebro.write(path, batches(), partition_by="part" if partitions else None)
    assert report.rows_inserted == count * BATCH_ROWS
    return time.perf_counter() - started, peak_memory()


def stream_out(path):
    started = time.perf_counter()
    table = ebro.DeltaTable(path)
    total = sum(pc.sum(batch["id"]).as_py() for batch in table.scan_batches())
    assert total == table.count() * (table.count() - 1) // 2
    return time.perf_counter() - started, peak_memory()


def upsert(path, seed):
    """The keys lie all over the table, so every file changes."""
    table = ebro.DeltaTable(path)
    keys = np.random.default_rng(seed).choice(table.count(), 1000, replace=False)
    source = data.orders(1000, first_id=1).set_column(0, "id", pa.array(keys))
    started = time.perf_counter()
    assert table.merge_keyed(source, "id").rows_updated == 1000
    return time.perf_counter() - started, peak_memory()


def report_upsert(scratch, rows=100_000_000):
    print(
        f"\n| Upsert 1,000 rows into {rows:,} (target: under 1 GB) | Seconds | Peak MB |"
        "\n|---|--:|--:|"
    )
    path = scratch / "streamed"
    isolated(stream_in, path, (rows // BATCH_ROWS - 1) * data.orders(BATCH_ROWS).nbytes, 0)
    for seed, name in enumerate(["By rewriting", "By masking"]):
        seconds, peak = isolated(upsert, path, seed)
        print(f"| {name} | {seconds:.1f} | {peak / 1e6:.0f} |", flush=True)
        ebro.DeltaTable(path).alter.set_properties({"delta.enableDeletionVectors": True})
    shutil.rmtree(path)


def report(scratch, size=SIZE):
    print("\n| Streaming (target: under 512 MB) | Seconds | Peak MB |\n|---|--:|--:|")
    for partitions in (0, 10_000):
        layout = f", {partitions:,} partitions" if partitions else ""
        path = scratch / "streamed"
        for verb, work in (
            ("in", (stream_in, path, size, partitions)),
            ("out", (stream_out, path)),
        ):
            seconds, peak = isolated(*work)
            print(
                f"| {size / 1e9:g} GB {verb}{layout} | {seconds:.1f} | {peak / 1e6:.0f} |",
                flush=True,
            )
        shutil.rmtree(path)
