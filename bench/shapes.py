"""Rows of many shapes. All are seeded, and have an ascending `id`, a `quantity` and a `price`."""

import subprocess
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import data


def with_common_columns(make):
    def make_all(rows):
        common = data.orders(rows).select(["id", "quantity", "price"])
        own = make(np.random.default_rng(1), rows)
        return pa.table(dict(zip(common.column_names, common.columns, strict=True)) | own)

    return make_all


def random_text(rng, lengths, alphabet):
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    letters = np.frombuffer(alphabet, np.uint8)[
        rng.integers(0, len(alphabet), offsets[-1], np.uint8)
    ]
    return pa.StringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(letters))


def words(rng, count, vocabulary):
    known = random_text(rng, rng.integers(3, 11, vocabulary), b"etaoinshrdlucmfwypvbgk")
    return known.take(rng.zipf(1.2, count) % vocabulary)


def lists(rng, rows, longest, elements):
    """One in twenty is null."""
    is_null = rng.random(rows) < 0.05
    lengths = rng.integers(0, longest + 1, rows) * ~is_null
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, elements(lengths.sum()), mask=pa.array(is_null))


def lineitem(_, rows):
    with tempfile.TemporaryDirectory() as directory:
        scale = f"--scale-factor={max(0.01, rows / 5_900_000):.3f}"
        command = ["tpchgen-cli", "parquet", scale, "--tables=lineitem", "-q", "-o", directory]
        subprocess.run(command, check=True)
        table = pq.read_table(f"{directory}/lineitem.parquet").slice(0, rows)
    return {
        name: column.cast(pa.string()) if pa.types.is_string_view(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def wide(rng, rows):
    kinds = [
        lambda: rng.integers(0, 10 ** rng.integers(1, 10), rows),
        lambda: np.round(rng.normal(50, 20, rows), 3),
        lambda: rng.integers(0, 1000, rows, dtype=np.int32),
        lambda: words(rng, rows, 200),
        lambda: rng.random(rows, dtype=np.float32),
    ]
    return {f"c{index}": kinds[index % len(kinds)]() for index in range(497)}


def strings(rng, rows):
    def sentences(longest):
        return pc.binary_join(lists(rng, rows, longest, lambda it: words(rng, it, 20_000)), " ")

    return {
        "token": random_text(rng, np.full(rows, 32), b"0123456789abcdef"),
        "url": pc.binary_join_element_wise(
            "https://example.com",
            words(rng, rows, 500),
            random_text(rng, rng.integers(5, 40, rows), b"abcdefghijklmnopqrstuvwxyz0123456789-"),
            "/",
        ),
        "title": sentences(12),
        "body": sentences(120),
    }


def nulls(rng, rows):
    def sparse(values, share):
        return pc.if_else(rng.random(rows) < share, values, None)

    kinds = [
        lambda: pa.array(rng.integers(0, 10**9, rows)),
        lambda: pa.array(rng.random(rows)),
        lambda: words(rng, rows, 5000),
        lambda: pa.array(rng.random(rows) < 0.5),
    ]
    return {f"c{it}": sparse(kinds[it % 4](), (0.1, 0.01, 0.001)[it % 3]) for it in range(24)}


def decimals(rng, rows):
    def column(precision, scale, digits):
        unscaled = pa.array(rng.integers(-(10**digits) // 10, 10**digits, rows))
        return unscaled.cast(pa.decimal128(38, 0)).view(pa.decimal128(precision, scale))

    types = [(5, 2, 3), (9, 2, 7), (12, 4, 9), (18, 6, 14), (20, 0, 12), (28, 10, 16), (38, 18, 18)]
    return {f"d{precision}": column(precision, *rest) for precision, *rest in types}


def nested(rng, rows):
    def lines(count):
        fields = {"item": rng.integers(0, 50_000, count), "amount": np.round(rng.random(count), 2)}
        return pa.StructArray.from_arrays(list(map(pa.array, fields.values())), list(fields))

    place = [pa.array(rng.random(rows)), pa.array(rng.random(rows)), words(rng, rows, 1000)]
    sizes = rng.integers(0, 5, rows)
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    keys = pa.array(["colour", "size", "brand", "origin"]).take(
        np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
    )
    return {
        "readings": lists(rng, rows, 10, lambda it: pa.array(rng.integers(0, 10_000, it))),
        "tags": lists(rng, rows, 4, lambda it: words(rng, it, 300)),
        "place": pa.StructArray.from_arrays(
            place, ["lat", "lon", "city"], mask=pa.array(rng.random(rows) < 0.1)
        ),
        "traits": pa.MapArray.from_arrays(offsets, keys, words(rng, len(keys), 2000)),
        "lines": lists(rng, rows, 4, lines),
    }


# The usual rows of each, as a share of the orders'. That is 200 to 650 MB in memory.
SHAPES = {
    "orders": (data.orders, 1),
    "lineitem": (with_common_columns(lineitem), 1 / 4),
    "wide": (with_common_columns(wide), 1 / 100),
    "strings": (with_common_columns(strings), 1 / 15),
    "nulls": (with_common_columns(nulls), 1 / 3),
    "decimals": (with_common_columns(decimals), 1 / 3),
    "nested": (with_common_columns(nested), 1 / 6),
}
