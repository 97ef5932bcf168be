"""A file into a table, and that into another, exactly once although both jobs crash.

Run it with `./dev python examples/pipeline.py`.
"""

import contextlib
import itertools
import json
import tempfile
from pathlib import Path

import polars as pl

import ebro

crashes = itertools.cycle([False, False, True])


def maybe_crash():
    if next(crashes):
        raise RuntimeError("crashed")


def load(file, raw):
    """The checkpoint is how far the file has been read."""
    sink = ebro.DeltaSink(raw, "load")
    batch_id, position = sink.last_checkpoint() or (-1, 0)
    with open(file, "rb") as lines:
        lines.seek(position)
        while rows := [json.loads(line) for line in lines.readlines(2000)]:
            batch_id += 1
            sink.write(rows, batch_id, checkpoint=lines.tell())
            maybe_crash()


def with_totals(rows):
    maybe_crash()
    return pl.from_arrow(rows).with_columns(total=pl.col("quantity") * pl.col("price"))


def until_done(job):
    attempts = 0
    while True:
        attempts += 1
        with contextlib.suppress(RuntimeError):
            job()
            return attempts


with tempfile.TemporaryDirectory() as directory:
    file, raw, priced = (Path(directory, name) for name in ("orders.jsonl", "raw", "priced"))
    file.write_text(
        "".join(json.dumps({"id": n, "quantity": n % 5, "price": 3}) + "\n" for n in range(500))
    )

    print("Loading took", until_done(lambda: load(file, raw)), "runs")
    runs = until_done(lambda: ebro.follow(raw, priced, "price", with_totals, max_files=1))
    print("Pricing took", runs, "runs")

    ids = ebro.DeltaTable(priced).to_polars()["id"]
    assert ids.sort().to_list() == list(range(500))
    print("Each of", len(ids), "orders is there once")
