"""What the machine needs for the parts of some work that no engine can leave out."""

import functools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

CORES = len(os.sched_getaffinity(0))
ROUND_TRIP = 0.02


def least_seconds(work, runs=3):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@functools.cache
def seconds_to_copy_a_byte():
    """On every core, into memory that is already in use."""
    size = 128 << 20
    pairs = [(np.ones(size, np.uint8), np.ones(size, np.uint8)) for _ in range(CORES)]
    with ThreadPoolExecutor(CORES) as pool:
        seconds = least_seconds(lambda: list(pool.map(lambda it: np.copyto(*it), pairs)), 5)
    return seconds / (size * CORES)


def seconds_to_store(path, size):
    """One file, written and synced."""
    block = memoryview(os.urandom(1 << 20))

    def store():
        with open(path, "wb", buffering=0) as file:
            for done in range(0, size, len(block)):
                file.write(block[: size - done])
            os.fsync(file.fileno())

    seconds = []
    for _ in range(2):
        seconds.append(least_seconds(store, 1))
        os.unlink(path)
    return min(seconds)


def matching_rows(files, condition):
    """Their positions in each file."""
    scan = pl.scan_parquet(files, include_file_paths="file", hive_partitioning=False)
    numbered = scan.with_columns(row=pl.int_range(pl.len()).over("file"))
    return dict(numbered.filter(condition).group_by("file").agg("row").collect().iter_rows())


def seconds_to_decompress(path, condition=None, columns=None):
    """The pages that hold a wanted value, and all of a tested column that is in no order."""
    files = sorted(map(str, Path(path).rglob("*.parquet")))
    names = columns or list(pl.read_parquet_schema(files[0]))
    if condition is None:
        whole, rows = names, {}
    else:
        tested = condition.meta.root_names()
        whole, rows = [it for it in tested if it != "id"], matching_rows(files, condition)
    words = [f"--threads={CORES}", *(["--whole", *whole] if whole else []), "--sought", *names]
    lines = "".join(f"{it}\t{' '.join(map(str, rows.get(it, [])))}\n" for it in files)
    return float(subprocess.check_output(["ebro_bench_floor", *words], input=lines, text=True))


def floor_of(case, ours, scratch):
    """The slower of the processor and the store, which may overlap."""
    working = ours.result_bytes * seconds_to_copy_a_byte() + case.least_work(scratch)
    if ours.requests:
        return max(working, ROUND_TRIP)
    waiting = seconds_to_store(scratch / "floor", ours.stored_bytes) if ours.stored_bytes else 0
    return max(working, waiting)
