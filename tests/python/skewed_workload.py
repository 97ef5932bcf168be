"""Seeded tables with skewed values, and operations on them that are checked against a model.

Run it as `python skewed_workload.py STEP SEED WRITER DIRECTORY`. Each step has a process of its
own, so that no step reuses the memory of another. It prints how far that process grew.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import ebro
from memory_probe import measure_growth_mb

MEMORY_LIMIT = 96 << 20
DECODED_BYTES = 200 << 20


def choose_long_rows(random, row_count, long_count):
    """They are scattered, or all together."""
    if random.random() < 0.5:
        return random.choice(row_count, long_count, replace=False)
    return np.arange(long_count) + random.integers(0, row_count - long_count + 1)


def make_strings(random, row_count):
    """A dictionary of short entries and a few long ones, which take nearly all of the bytes."""
    length = int(random.choice([15_000, 50_000, 200_000]))
    entries = [f"{it}" + "x" * length for it in range(random.choice([1, 20]))]
    long_entry_count = len(entries)
    entries += [f"short {it}" for it in range(random.choice([1, 20_000]))]
    indices = random.integers(long_entry_count, len(entries), row_count)
    long_rows = choose_long_rows(random, row_count, DECODED_BYTES // length)
    indices[long_rows] = random.integers(0, long_entry_count, len(long_rows))
    is_null = random.random(row_count) < random.choice([0, 0.5])
    is_null[long_rows] = False
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32(), mask=is_null), entries)


def make_lists(random, row_count):
    """Mostly empty."""
    lengths = random.integers(0, 2, row_count)
    lengths[choose_long_rows(random, row_count, 100)] = 20_000
    offsets = np.append(0, lengths.cumsum()).astype("i4")
    return pa.ListArray.from_arrays(offsets, pa.array(np.arange(offsets[-1]) % 7))


def make_table(seed):
    random = np.random.default_rng(seed)
    row_count = 15_000 if seed % 3 == 0 else 60_000
    columns = {
        "id": np.arange(row_count),
        "text": make_strings(random, row_count),
        "items": make_lists(random, row_count),
    }
    if seed % 3 == 0:
        sparse = pa.array(random.random(row_count), mask=random.random(row_count) < 0.9)
        columns |= {f"c{it}": sparse for it in range(600)}
    return pa.table(columns)


def summarize(rows):
    """The id and the two lengths of each row."""
    text = rows["text"]
    if pa.types.is_dictionary(text.type):
        text = text.chunk(0)
        text_lengths = pc.binary_length(text.dictionary).take(text.indices)
    else:
        text_lengths = pc.binary_length(text)
    columns = [rows["id"], text_lengths.fill_null(-1), pc.list_value_length(rows["items"])]
    return np.array([np.asarray(it) for it in columns])


def scan(path):
    summary = np.hstack([summarize(it) for it in ebro.DeltaTable(path).scan_batches()])
    return summary[:, summary[0].argsort()]


def write_with_deltalake(path, rows):
    import deltalake

    schema = rows.schema.set(1, pa.field("text", pa.string()))
    batches = (it.cast(schema) for it in rows.to_batches(100))
    deltalake.write_deltalake(path, pa.RecordBatchReader.from_batches(schema, batches))


def run_step(step, seed, writer, directory):
    ebro.configure(memory_limit=MEMORY_LIMIT)
    path, rows = directory / "table", make_table(seed)
    expected = summarize(rows)
    ids = expected[0]
    if step == "write" and writer == "deltalake":
        return write_with_deltalake(path, rows) or 0
    if step == "write":
        properties = {"delta.enableDeletionVectors": seed % 2 == 0}
        return measure_growth_mb(lambda: ebro.write(path, rows, table_properties=properties))[0]
    if step == "scan":
        growth_mb, actual = measure_growth_mb(lambda: scan(path))
        np.testing.assert_array_equal(actual, expected)
        return growth_mb

    table = ebro.DeltaTable(path)
    moved = rows.set_column(0, "id", pa.array(ids + 100))
    operation, expected = {
        "delete": (lambda: table.delete("id % 1000 = 1"), expected[:, ids % 1000 != 1]),
        "update": (
            lambda: table.update({"text": "concat(text, '!')"}, "id % 3 = 0"),
            expected + np.outer([0, 1, 0], (ids % 3 == 0) & (expected[1] >= 0)),
        ),
        "merge": (
            lambda: table.merge_keyed(moved, "id"),
            np.hstack([expected[:, :100], summarize(moved)]),
        ),
    }[step]
    version = table.version
    growth_mb, _ = measure_growth_mb(operation)
    np.testing.assert_array_equal(scan(path), expected)
    table.restore(version)
    return growth_mb


if __name__ == "__main__":
    print(run_step(sys.argv[1], int(sys.argv[2]), sys.argv[3], Path(sys.argv[4])))
