"""The tables that the benchmark works on. All are seeded."""

import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def orders(rows, first_id=0):
    """Eleven columns of mixed types, cardinality and order; about 105 bytes a row."""
    rng = np.random.default_rng(first_id)
    letters = np.random.default_rng(0).integers(97, 123, (2000, 9), dtype=np.uint8)
    words = pa.array(bytes(word[: 3 + word[0] % 6]).decode() for word in letters)

    def pick(choices):
        return choices.take(rng.integers(0, len(choices), rows))

    def text(numbers):
        return pa.array(numbers).cast(pa.string())

    micros = 1_700_000_000_000_000 + first_id * 10**6 + np.cumsum(rng.integers(0, 2 * 10**6, rows))
    return pa.table(
        {
            "id": np.arange(first_id, first_id + rows),
            "created": pa.array(micros, pa.timestamp("us", "UTC")),
            "customer": rng.integers(0, 1_000_000, rows),
            "quantity": rng.integers(1, 101, rows, dtype=np.int32),
            "price": np.round(rng.random(rows) * 1000, 2),
            "score": pa.array(rng.random(rows), mask=rng.random(rows) < 0.1),
            "paid": rng.random(rows) < 0.5,
            "due": pa.array(rng.integers(18_000, 20_000, rows, dtype=np.int32), pa.date32()),
            "country": pick(words[:40]),
            "sku": pc.binary_join_element_wise("SKU", text(rng.integers(0, 10**9, rows)), "-"),
            "note": pc.binary_join_element_wise(*(pick(words) for _ in range(4)), " "),
        }
    )


def file_rows(rows):
    """Orders in the types that text can spell."""
    return rows.set_column(3, "quantity", rows["quantity"].cast(pa.int64()))


def extend_log(path, commits, files_each):
    """Adds commits of files with realistic statistics, but no data, to a table at version 0."""
    rng = np.random.default_rng(0)
    log = path / "_delta_log"
    lines = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    (model,) = (line["add"] for line in lines if "add" in line)
    for version in range(1, commits):
        actions = [{"commitInfo": {"timestamp": model["modificationTime"], "operation": "WRITE"}}]
        for index in range(files_each):
            stats = json.loads(model["stats"])
            first = (version * files_each + index) * 100
            stats["minValues"]["id"], stats["maxValues"]["id"] = first, first + 99
            name = f"part-{index:05}-{uuid.UUID(bytes=rng.bytes(16))}-c000.snappy.parquet"
            actions.append({"add": model | {"path": name, "stats": compact(stats)}})
        (log / f"{version:020}.json").write_text("\n".join(map(compact, actions)) + "\n")


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def size_of(result):
    """The bytes of rows that a call returned."""
    if hasattr(result, "estimated_size"):
        return result.estimated_size()
    return result.nbytes if isinstance(result, pa.Table) else 0


def fingerprint(result):
    """Equal for results that hold the same rows, in any order and any Arrow layout."""
    import polars as pl

    if isinstance(result, list):
        result = {"name": [name.rsplit("/", 1)[1] for name in result]}
    frame = pl.DataFrame(result)
    frame = frame.with_columns(pl.col(pl.Datetime).dt.epoch("us"))
    return [frame.columns, frame.height, str(frame.hash_rows(seed=0).sum())]
