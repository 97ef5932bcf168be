"""Ray and Spark beside their own ways to Delta tables, and a job's driver."""

import functools
import importlib.util
import json
import logging
import subprocess
import sys
from pathlib import Path

import deltalake
import pyarrow as pa

import ebro
from bench import changes, fixtures, report, tables
from bench.embedding import seconds
from bench.measure import peak_memory, time_trial
from bench.tables import LINEITEM, ORDERS, Table
from bench.trial import Trial
from ebro import jobs

TASKS = 1000


def race(scratch, name, *trials):
    ours, theirs = (time_trial(it, scratch, 3) for it in trials)
    assert ours.fingerprint == theirs.fingerprint, name
    return [name, report.times(theirs.seconds / ours.seconds), *map(report.timed, (ours, theirs))]


def changing(scratch, model, *calls):
    reset = functools.partial(scratch.fresh, model)
    return [Trial(functools.partial(it, scratch / "out"), reset, scratch.written) for it in calls]


def report_ray(scratch):
    if not importlib.util.find_spec("ray"):
        print("\nRay is not installed; `./dev test --ray` does that.")
        return
    import ray

    def reading(read, table):
        return Trial(
            lambda: read(scratch / table).materialize(),
            result=lambda rows: pa.concat_tables(ray.get(rows.to_arrow_refs())),
        )

    written, small = [Table(ORDERS), Table(ORDERS, "Ebro")], Table(ORDERS, layout=100)
    fixtures.prepare([*written, small], scratch)
    ray.init(include_dashboard=False, _node_ip_address="127.0.0.1", logging_level="ERROR")
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    readers = (ebro.ray.read_delta, ray.data.read_delta)
    races = {f"Read {it}": [reading(read, it) for read in readers] for it in written}
    rows = ebro.ray.read_delta(scratch / written[1]).materialize()
    source = changes.upserts("scattered", ORDERS.load(scratch))
    races["Write"] = changing(
        scratch, None, functools.partial(ebro.ray.write_delta, rows), rows.write_delta
    )
    races["Compact 100 files; the peer is deltalake without Ray"] = changing(
        scratch, small, ebro.ray.optimize, lambda it: deltalake.DeltaTable(it).optimize.compact()
    )
    races["Upsert 1%; the same peer"] = changing(
        scratch,
        written[0],
        lambda it: ebro.ray.merge_keyed(ray.data.from_arrow(source), it, "id"),
        lambda it: changes.deltalake_upsert(deltalake.DeltaTable(it), source),
    )
    lines = [race(scratch, name, *trials) for name, trials in races.items()]
    print("\n" + report.table(["Ray (ms)", "Ratio", "Ebro", "Ray Data's own"], lines), end="")
    ray.shutdown()


def report_spark(scratch):
    if not (table := Table(LINEITEM, "Spark")).is_available:
        print("\nSpark is not installed; `./dev test --spark` does that.")
        return
    import ebro.spark

    fixtures.prepare([table], scratch)
    ebro.spark.register(spark := tables.spark_session())
    rows = spark.read.format("delta").load(scratch / table).cache()

    def total(source):
        frame = spark.read.format(source).load(scratch / table)
        return frame.selectExpr("sum(hash(*)) AS total").toArrow()

    sources = ("ebro", "delta")
    races = {
        "Read and hash lineitem": [Trial(functools.partial(total, it)) for it in sources],
        "Write it": changing(
            scratch, None, *(rows.write.format(it).mode("append").save for it in sources)
        ),
    }
    lines = [race(scratch, name, *trials) for name, trials in races.items()]
    print("\n" + report.table(["Spark (ms)", "Ratio", "Ebro", "Delta Spark"], lines), end="")
    spark.stop()


def results_like(result, path, files):
    """A real result of one file, repeated under other names. Only a result's first file is real."""
    header, line = result.decode().splitlines()
    name, each = json.loads(line)["add"]["path"], files // TASKS
    for part in range(TASKS):
        lines = [line.replace(name, f"{part}-{it}-{name}") for it in range(each)]
        (path / f"{part}-0-{name}").hardlink_to(path / name)
        yield "\n".join([header.replace("part 00000000", f"part {part:08}"), *lines, ""]).encode()


def drive(step, path, files):
    """In a process of its own, for its peak memory."""
    table, rows = jobs.Table(path), pa.table({"id": [1], "n": [2]})
    if step == "Commit":
        job = table.plan_write(rows.schema, ebro.WritePlan())
        print(f"| One task of one row | {seconds(lambda: job.write(0, rows)) * 1000:.1f} ms | |")
        results = list(results_like(job.write(0, rows), path, files))
        taken = seconds(lambda: job.commit(results))
    else:
        taken = seconds(lambda: table.plan_scan(TASKS))
    print(f"| {step} {files:,} files | {taken:.1f} s | {peak_memory() / 1e6:.0f} |")


def report_driver(scratch):
    print("\n| A job's driver (target: 10 s and 1 GB) | Time | Peak MB |\n|---|--:|--:|")
    scratch.fresh()
    for step in ("Commit", "Plan a scan of"):
        subprocess.run([sys.executable, "-m", __name__, step, scratch / "out"], check=True)


if __name__ == "__main__":
    drive(sys.argv[1], Path(sys.argv[2]), 1_000_000)
