"""The same work through Ebro's C++, Python and command-line interfaces."""

import functools
import os
import shutil
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow.parquet as pq

import ebro
from bench import changes, cloud, data, fixtures, pipelines, writes

RUNS = 3
HEADER = "\n| {} (ms) | C++ | Python | Command line |\n|---|--:|--:|--:|"


@dataclass
class Work:
    """`native` is its name in native.cc and an argument. The others get the table's path."""

    name: str
    native: tuple[str, object]
    python: Callable[[str], object]
    command: list[object]  # Without the table, which comes second.


def opened(method, *args, **options):
    return lambda path: getattr(ebro.DeltaTable(path), method)(*args, **options)


@contextmanager
def native_process(command=("ebro_bench",)):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:

        def ask(name, argument, path):
            print(name, path, argument, sep="\t", file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer == "done\n", answer

        yield ask


def median_ms(work, prepare):
    times = []
    for _ in range(RUNS + 1):
        path = prepare()
        started = time.perf_counter()
        work(path)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 1000


def report_work(work, size, ask, prepare):
    """`prepare` yields the table for one run."""

    def command(path):
        words = ["ebro", work.command[0], path, *map(str, work.command[1:])]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)

    ways = (functools.partial(ask, *work.native), work.python, command)
    times = [median_ms(way, prepare) for way in ways]
    cells = " | ".join(f"{ms:.{1 if ms < 100 else 0}f}" for ms in times)
    print(f"| {work.name}{size} | {cells} |", flush=True)


def reads(rows):
    point = f"id = {rows // 2}"
    return [
        Work("Scan", ("scan", ""), opened("read_arrow"), ["read", "--format", "arrow"]),
        Work(
            "Point lookup",
            ("lookup", point),
            opened("read_arrow", filters=point),
            ["read", "--where", point],
        ),
    ]


def write(name, orders, file):
    return Work(name, ("write", ""), lambda path: ebro.write(path, orders), ["write", file])


def statements(upserts):
    some = "quantity = 7"
    return [
        Work("Delete 1%", ("delete", some), opened("delete", some), ["delete", "--where", some]),
        Work(
            "Update 1%",
            ("update", some),
            opened("update", {"price": "price * 1.1"}, some),
            ["update", "--set", "price = price * 1.1", "--where", some],
        ),
        Work(
            "Upsert 1%",
            ("upsert", upserts),
            opened("merge_keyed", upserts, "id"),
            ["merge", upserts, "--keys", "id"],
        ),
        Work(
            "Z-order",
            ("z-order", ""),
            opened("optimize", ["customer", "due"]),
            ["optimize", "--z-order-by", "customer,due"],
        ),
        Work("Deep verify", ("verify", ""), opened("verify", deep=True), ["verify", "--deep"]),
    ]


def pipeline(events, target):
    return [
        Work(
            "Apply 1/6 as events",
            ("events", events),
            opened("apply_changes", events, "id", "created", "gone"),
            [
                "apply-changes",
                events,
                "--keys",
                "id",
                "--sequence-by",
                "created",
                "--delete-when",
                "gone",
            ],
        ),
        Work(
            "Follow", ("follow", target), lambda path: ebro.follow(path, target), ["follow", target]
        ),
    ]


def make_lived_in(path, orders):
    """Ten appends, a checkpoint, a rewrite of one of the files, and rows masked in all."""
    size = len(orders) // 10
    properties = {"delta.enableChangeDataFeed": True, "delta.enableDeletionVectors": True}
    for index in range(10):
        ebro.write(path, orders.slice(index * size, size), table_properties=properties)
    table = ebro.DeltaTable(path)
    table.checkpoint()
    table.update({"price": "price + 1"}, f"id < {size}")
    table.delete("id % 100 = 57")


def upkeep(clone):
    none = ["--retain-hours", 0, "--force"]
    vectors = "deletionVectors"
    return [
        Work(
            "Change feed",
            ("changes", ""),
            opened("load_cdf", 10),
            ["changes", "--from-version", 10, "--format", "arrow"],
        ),
        Work("Compact", ("compact", ""), opened("optimize"), ["optimize"]),
        Work("Purge", ("purge", ""), opened("purge"), ["purge"]),
        Work(
            "Drop a feature",
            ("drop-feature", vectors),
            opened("drop_feature", vectors),
            ["drop-feature", vectors],
        ),
        Work("Vacuum", ("vacuum", ""), opened("vacuum", 0, force=True), ["vacuum", *none]),
        Work("Checkpoint", ("checkpoint", ""), opened("checkpoint"), ["checkpoint"]),
        Work(
            "Clean the log",
            ("clean-log", ""),
            opened("clean_log", 0, force=True),
            ["clean-log", *none],
        ),
        Work(
            "Compact the log",
            ("compact-log", ""),
            opened("compact_log", 0),
            ["compact-log", "--from-version", 0],
        ),
        Work("Restore", ("restore", 9), opened("restore", 9), ["restore", "--version", 9]),
        Work("Revert", ("revert", 11), opened("revert", 11), ["revert", 11]),
        Work("Deep clone", ("clone", clone), opened("clone", clone), ["clone", clone]),
        Work(
            "Shallow clone",
            ("shallow", clone),
            opened("clone", clone, shallow=True),
            ["clone", clone, "--shallow"],
        ),
        Work("Diff", ("diff", 9), opened("diff", 9, keys="id"), ["diff", 9, "--keys", "id"]),
        Work(
            "Explain",
            ("explain", "id = 7"),
            opened("explain", "id = 7"),
            ["explain", "--where", "id = 7"],
        ),
        Work("Doctor", ("doctor", ""), opened("doctor"), ["doctor"]),
    ]


def linked_copy(scratch, model):
    """A path for one run: empty, or with hard links to the files of a table."""
    for name in ("linked", "clone"):
        shutil.rmtree(scratch / name, ignore_errors=True)
    if model:
        shutil.copytree(scratch / model, scratch / "linked", copy_function=os.link)
    subprocess.run(["sync", "-f", scratch.directory], check=True)
    return scratch / "linked"


def report_size(scratch, rows, ask):
    orders = data.orders(rows)
    source, upserts = scratch / "source.parquet", scratch / "upserts.parquet"
    pq.write_table(orders, source)
    pq.write_table(changes.upserts("scattered", orders), upserts)
    pq.write_table(pipelines.events(rows // 6, rows), events := scratch / "events.parquet")
    ebro.write(scratch / "plain", orders)
    make_lived_in(scratch / "lived in", orders)
    shutil.copytree(scratch / "plain", scratch / "no log", ignore=shutil.ignore_patterns("_*"))
    ask("load", "", scratch / "plain")
    by_model = {
        None: [write("Write", orders, source)],
        "plain": [*reads(rows), *statements(upserts), *pipeline(events, scratch / "clone")],
        "lived in": upkeep(scratch / "clone"),
        "no log": [Work("Convert", ("convert", ""), ebro.convert, ["convert"])],
    }
    for model, works in by_model.items():
        for work in works:
            report_work(
                work, f", {rows:,} rows", ask, functools.partial(linked_copy, scratch, model)
            )
    for model in filter(None, by_model):
        shutil.rmtree(scratch / model)


def report_text(scratch, ask):
    fixtures.prepare(writes.FILES.values(), scratch)
    for kind, fixture in writes.FILES.items():
        file = scratch / fixture
        work = Work(
            f"{kind} into a new table",
            ("ingest", file),
            functools.partial(ebro.write, data=file),
            ["write", file],
        )
        report_work(work, "", ask, functools.partial(linked_copy, scratch, None))


def report(scratch):
    print(HEADER.format("Interfaces"))
    with native_process() as ask:
        for rows in (100, scratch.rows):
            report_size(scratch, rows, ask)
        report_text(scratch, ask)


def report_cloud(scratch):
    def new_uri():
        return f"{cloud.ROOT}/{uuid.uuid4().hex}"

    print(HEADER.format("Interfaces on S3"))
    source = scratch / "source.parquet"
    listing = Work("Open and list files", ("files", ""), opened("files"), ["files"])
    with cloud.behind_proxy(scratch), native_process() as ask:
        for rows in (100, scratch.rows):
            orders, table = data.orders(rows), new_uri()
            pq.write_table(orders, source)
            ebro.write(table, orders)
            ask("load", "", table)
            size = f", {rows:,} rows"
            for work in (listing, *reads(rows)):
                report_work(work, size, ask, lambda table=table: table)
            report_work(write("Write", orders, source), size, ask, new_uri)
