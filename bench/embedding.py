"""The C interface and C# beside C++, and tables by name beside tables by path."""

import contextlib
import functools
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

import ebro
from bench import data, fixtures, report
from bench.interfaces import native_process
from bench.tables import ORDERS, Table
from tests.dotnet.programs import built
from tests.unity import server as unity

RUNS = 21


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report_languages(scratch):
    """They take turns, so that the machine's moods reach all alike."""
    fixtures.prepare([table := Table(ORDERS, "Ebro")], scratch)
    commands = {"C++": ["ebro_bench"], "C": ["ebro_bench_c"]}
    if shutil.which("dotnet"):
        commands["C#"] = built("bench/dotnet/Bench")
    print(
        f"\n| Languages (ms; target: within 3%) | {' | '.join(commands)} |\n|---|"
        + "--:|" * len(commands)
    )
    with contextlib.ExitStack() as stack:
        asks = [stack.enter_context(native_process(it)) for it in commands.values()]
        for name, work in (("Scan", "drain"), ("Scan into a write", "copy")):
            times = [[] for _ in asks]
            for _ in range(RUNS + 1):
                for ask, taken in zip(asks, times, strict=True):
                    scratch.fresh()
                    taken.append(
                        seconds(functools.partial(ask, work, scratch / "out", scratch / table))
                    )
            first, *rest = (statistics.median(it[1:]) * 1000 for it in times)
            others = " | ".join(f"{it:.0f} ({it / first - 1:+.1%})" for it in rest)
            print(f"| {name} | {first:.0f} | {others} |")


def time_catalog(place, directory):
    """`place` is a catalog, or None for a table by its path."""
    rows, name = data.orders(100), "orders" if place else f"{directory}/orders"
    pq.write_table(rows, file := f"{directory}/rows.parquet")
    if place:
        (catalog := ebro.Catalog(place)).create_namespace("default")
        append = functools.partial(catalog.save_as_table, name, rows, "append")
    else:
        append = functools.partial(ebro.write, name, rows)

    def command(verb, *words):
        where = ["--catalog", place] if place else []
        return lambda: subprocess.check_output(["ebro", verb, name, *words, *where])

    opened = catalog.table if place else ebro.DeltaTable
    works = [append, lambda: opened(name).count(), command("write", file), command("count")]
    times = [statistics.median(seconds(work) for _ in range(RUNS)) for work in works]
    assert opened(name).count() == 2 * RUNS * len(rows)
    return map(report.ms, times)


def report_catalogs(scratch):
    """None of the peers writes catalog-managed tables."""
    with (
        tempfile.TemporaryDirectory(dir=scratch.directory) as home,
        contextlib.ExitStack() as stack,
    ):
        places = {"By path": None, "In a warehouse": f"{home}/warehouse"}
        if unity.JARS.parent.exists():
            port = stack.enter_context(unity.running(Path(home)))
            places["Managed by Unity Catalog"] = f"http://127.0.0.1:{port}"
        lines = [[name, *time_catalog(place, home)] for name, place in places.items()]
    columns = ["100 rows (ms)", "Append, Python", "Count, Python", "`ebro write`", "`ebro count`"]
    print("\n" + report.table(columns, lines), end="")
