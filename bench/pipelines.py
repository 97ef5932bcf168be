"""Timed typed rows, following, change events and lazy frames, beside the same jobs by hand."""

import dataclasses
import datetime as dt
import statistics
import subprocess
import sys
import time

import deltalake
import numpy as np
import polars as pl
import pyarrow as pa

import ebro
from bench import data, floors
from bench.fixtures import Fixture
from bench.log import appended
from bench.tables import ORDERS, Table
from bench.trial import FEEDS, LAZY, Case, Trial

OBJECTS = 1_000_000
COMMITS = 1000
EVENTS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Order:
    id: int
    created: dt.datetime
    quantity: int
    price: float
    score: float | None
    paid: bool
    sku: str


def some_orders():
    names = [it.name for it in dataclasses.fields(Order)]
    return [Order(*row) for row in pl.from_arrow(data.orders(OBJECTS).select(names)).iter_rows()]


def write_by_hand(path, orders):
    deltalake.write_deltalake(path, pa.Table.from_pylist(list(map(dataclasses.asdict, orders))))


def read_by_hand(path):
    return [Order(**row) for row in deltalake.DeltaTable(path).to_pyarrow_table().to_pylist()]


def object_cases():
    def writer(write):
        def prepare(scratch):
            orders = some_orders()
            return Trial(lambda: write(scratch / "out", orders), scratch.fresh, scratch.written)

        return prepare

    def reader(write, read):
        def prepare(scratch):
            scratch.fresh()
            write(scratch / "out", some_orders())
            return Trial(
                lambda: read(scratch / "out"),
                result=lambda it: pa.Table.from_pylist(list(map(vars, it))),
            )

        return prepare

    writers = {"Ebro": writer(ebro.write), "deltalake": writer(write_by_hand)}
    readers = {
        "Ebro": reader(ebro.write, lambda path: ebro.DeltaTable(path).read(Order)),
        "deltalake": reader(write_by_hand, read_by_hand),
    }
    return [
        Case("Write a million objects", FEEDS, writers),
        Case("Read a million objects", FEEDS, readers),
    ]


def make_commits(path, _):
    feed = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake(path, data.orders(100), configuration=feed)
    table = deltalake.DeltaTable(path)
    for index in range(1, COMMITS):
        deltalake.write_deltalake(table, data.orders(100, index * 100), mode="append")


def follow_by_hand(source_path, target_path, step):
    """The feed is how deltalake tells new rows from compacted ones."""
    source = deltalake.DeltaTable(source_path)
    target = (
        deltalake.DeltaTable(target_path)
        if deltalake.DeltaTable.is_deltatable(target_path)
        else None
    )
    done = target and target.transaction_version("job")
    for first in range(0 if done is None else done + 1, source.version() + 1, step):
        last = min(first + step - 1, source.version())
        rows = pa.table(source.load_cdf(first, last)).drop_columns(
            ["_change_type", "_commit_version", "_commit_timestamp"]
        )
        place = deltalake.CommitProperties(app_transactions=[deltalake.Transaction("job", last)])
        deltalake.write_deltalake(
            target or target_path, rows, mode="append", commit_properties=place
        )
        target = target or deltalake.DeltaTable(target_path)


def follow_case(name, step):
    def contender(follow):
        return lambda scratch: Trial(
            lambda: follow(scratch / "small commits", scratch / "out"),
            scratch.fresh,
            scratch.written,
        )

    contenders = {
        "Ebro": contender(lambda *paths: ebro.follow(*paths, starting_version=0, max_files=step)),
        "deltalake": contender(lambda *paths: follow_by_hand(*paths, step)),
    }
    return Case(
        f"Follow {COMMITS:,} small commits, {name}",
        FEEDS,
        contenders,
        [Fixture("small commits", make_commits)],
    )


def events(count, rows):
    """Shuffled. A tenth of the keys are new, a tenth are deletes, and `created` orders them."""
    rng = np.random.default_rng(2)
    changed = data.orders(count, first_id=10 * rows)
    moments = pa.array(2 * 10**15 + rng.permutation(count), changed["created"].type)
    changed = changed.set_column(
        0, "id", pa.array(rng.integers(0, rows * 10 // 9, count))
    ).set_column(1, "created", moments)
    return changed.append_column("gone", pa.array(rng.random(count) < 0.1))


def apply_by_hand(path, changes):
    """The deletes go to a second table, though not in the same commit."""
    latest = (
        pl.from_arrow(changes)
        .lazy()
        .filter(pl.col("created") == pl.col("created").max().over("id"))
    )
    if deltalake.DeltaTable.is_deltatable(graves := f"{path}/_deleted"):
        known = pl.scan_delta(graves).group_by("id").agg(deleted=pl.col("created").max())
        later = pl.col("deleted").is_null() | (pl.col("created") > pl.col("deleted"))
        latest = latest.join(known, "id", "left").filter(later).drop("deleted")
    latest = latest.collect()
    deltalake.write_deltalake(graves, latest.filter("gone").select("id", "created"), mode="append")
    merge = deltalake.DeltaTable(path).merge(latest, "t.id = s.id", "s", "t", streamed_exec=False)
    merge = merge.when_matched_delete("s.gone AND s.created > t.created")
    merge = merge.when_matched_update_all("s.created > t.created", except_cols=["gone"])
    merge.when_not_matched_insert_all("NOT s.gone", except_cols=["gone"]).execute()


def changes_case(name, table, rows):
    def contender(apply):
        def prepare(scratch):
            changes = events(EVENTS, rows(scratch))
            return Trial(
                lambda: apply(scratch / "out", changes),
                lambda: scratch.fresh(table),
                scratch.written,
            )

        return prepare

    contenders = {
        "Ebro": contender(
            lambda path, it: ebro.DeltaTable(path).apply_changes(it, "id", "created", "gone")
        ),
        "deltalake": contender(apply_by_hand),
    }
    return Case(f"Apply a million events to {name}", FEEDS, contenders, [table])


def aggregate_case(name, writer, where):
    table = Table(ORDERS, writer)
    columns = ["country", "quantity", "price"]

    def aggregate(chosen):
        groups = chosen.group_by("country")
        return groups.agg(pl.col("quantity").sum(), pl.col("price").max()).collect()

    def contender(scan):
        return lambda scratch: Trial(
            lambda: aggregate(scan(scratch / table).filter(where(scratch.rows)))
        )

    def least_work(scratch):
        path, condition = scratch / table, where(scratch.rows)
        chosen = pl.scan_delta(path).filter(condition).select(columns).collect().lazy()
        grouping = floors.least_seconds(lambda: aggregate(chosen))
        return grouping + floors.seconds_to_decompress(path, condition, columns)

    contenders = {
        "Ebro": contender(lambda path: ebro.DeltaTable(path).scan_polars()),
        "Polars": contender(pl.scan_delta),
    }
    return Case(f"Lazy aggregate, {name}, {table}", LAZY, contenders, [table], least_work)


def report_import(_):
    def seconds(code):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        return time.perf_counter() - started

    programs = ["", "import ebro", "import deltalake", "import ebro, pyarrow"]
    rounds = [[seconds(it) for it in programs] for _ in range(21)]
    bare, ours, theirs, both = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"\n`import ebro` took {(ours - bare) * 1000:.0f} ms, and `import deltalake` "
        f"{(theirs - bare) * 1000:.0f}. PyArrow, imported when first needed, adds "
        f"{(both - ours) * 1000:.0f}."
    )


FILTERS = {
    "10% scattered": lambda rows: pl.col("quantity") <= 10,
    "10% in one range": lambda rows: pl.col("id").is_between(rows // 2, rows * 6 // 10),
    "half the rows": lambda rows: pl.col("paid"),
}

CASES = [
    *object_cases(),
    follow_case("in one batch", COMMITS),
    follow_case("ten to a batch", 10),
    changes_case("100 rows", appended(1), lambda scratch: EVENTS // 2),
    changes_case("6 million rows", Table(ORDERS), lambda scratch: scratch.rows),
    *(
        aggregate_case(name, writer, where)
        for name, where in FILTERS.items()
        for writer in ("deltalake", "Ebro")
    ),
]
