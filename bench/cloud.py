"""Timed work on MinIO, behind a proxy that adds 20 ms to each request."""

import functools
import multiprocessing
import os
import statistics
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import deltalake
import polars as pl

import ebro
from bench import data, log, reads, streaming, tables
from bench.fixtures import Fixture, prepare
from bench.measure import isolated
from bench.peers import duckdb_connection
from bench.tables import ORDERS
from bench.trial import CLOUD, Case, Trial
from bench.writes import bulk_writers
from tests.cloud import servers

ROOT = f"s3://{servers.BUCKET}"
FILES = 200
APPENDS = 20
WRITERS = 10


@contextmanager
def behind_proxy(scratch, *proxy_options):
    """Points every engine at a new MinIO. `direct()` reaches it without the delay."""
    before = dict(os.environ)
    with servers.running("s3", scratch.directory) as server:
        proxy = servers.Server("s3", servers.free_port())
        command = ["ebro_bench_proxy", str(proxy.port), str(server.port), scratch / "requests"]
        with servers.listening([*command, "--delay-ms=20", *proxy_options], proxy.port):
            environment = (
                servers.clean_environment() | proxy.options | {"EBRO_TEST_SERVER": str(server)}
            )
            try:
                os.environ.clear()
                os.environ.update(environment)
                yield
            finally:
                os.environ.clear()
                os.environ.update(before)


def direct():
    return servers.Server.named(os.environ["EBRO_TEST_SERVER"])


def upload(scratch, fixture):
    """Copies a local table to a new place."""
    uri = f"{ROOT}/{uuid.uuid4().hex}"
    client, local = direct().file_system(), Path(scratch / fixture)
    # A checksum that is older than its commit would not be believed.
    for file in sorted(filter(Path.is_file, local.rglob("*")), key=lambda it: it.suffix == ".crc"):
        with client.open_output_stream(
            f"{uri.removeprefix('s3://')}/{file.relative_to(local)}"
        ) as sink:
            sink.write(file.read_bytes())
    return uri


def written(uri):
    return pl.read_delta(uri, storage_options=direct().options)


def make_files(path, scratch, writer):
    tables.WRITERS[writer](
        path, tables.with_parts(ORDERS.load(scratch), FILES), partition_by=["part"]
    )


def make_commits(path, _, writer):
    rows = data.orders(100)
    tables.WRITERS[writer](path, rows)
    ebro.DeltaTable(path).alter.set_properties({"delta.checkpointInterval": 1000})
    for version in range(2, 200):
        tables.WRITERS[writer](path, rows, mode="append")
        if version == 100:
            log.checkpoint(writer, path)


def read_case(name, writer, where):
    table = Fixture(f"{FILES} files by {writer}", make_files, (writer,), (ORDERS,))

    def contender(read):
        def ready(scratch):
            uri = upload(scratch, table)
            return Trial(lambda: read(uri, where(scratch.rows)))

        return ready

    contenders = {engine: contender(read) for engine, read in reads.READERS.items()}
    return Case(f"S3: {name}, {table}", CLOUD, contenders, [table])


def bulk_write():
    def contender(write, convert=lambda rows: rows, creates=True):
        def ready(scratch):
            rows = ORDERS.load(scratch)
            source = convert(rows)
            uris = []

            def reset():
                if uris:
                    direct().file_system().delete_dir(uris[-1].removeprefix("s3://"))
                uris.append(f"{ROOT}/{uuid.uuid4().hex}")
                if not creates:
                    deltalake.DeltaTable.create(uris[-1], rows.schema)

            return Trial(lambda: write(uris[-1], source), reset, lambda _: written(uris[-1]))

        return ready

    return Case("S3: bulk write", CLOUD, bulk_writers(contender), [ORDERS])


def open_case(writer):
    table = Fixture(f"99 commits after a checkpoint by {writer}", make_commits, (writer,))

    def contender(files):
        def ready(scratch):
            uri = upload(scratch, table)
            return Trial(lambda: files(uri))

        return ready

    contenders = {engine: contender(files) for engine, files in log.OPENERS.items()}
    return Case(f"S3: open, {table}", CLOUD, contenders, [table])


def open_for_appends(engine, uri):
    """Opens a table once, and returns what appends to it."""
    if engine == "Ebro":
        return ebro.DeltaTable(uri).append
    if engine == "deltalake":
        return functools.partial(
            deltalake.write_deltalake, deltalake.DeltaTable(uri), mode="append"
        )
    name = f"t{uuid.uuid4().hex}"
    duckdb_connection().execute(f"attach '{uri}' as {name} (type delta, read_write)")
    return lambda rows: duckdb_connection().from_arrow(rows).insert_into(name)


def append_case():
    def contender(engine):
        def ready(scratch):
            rows = data.orders(100)
            opened = {}

            def reset():
                opened["uri"] = upload(scratch, log.appended(1))
                opened["append"] = open_for_appends(engine, opened["uri"])

            def run():
                for _ in range(APPENDS):
                    opened["append"](rows)

            return Trial(run, reset, lambda _: written(opened["uri"]), APPENDS)

        return ready

    contenders = {engine: contender(engine) for engine in ("Ebro", "deltalake", "DuckDB")}
    return Case(
        f"S3: append on an open handle, mean of {APPENDS}",
        CLOUD,
        contenders,
        [log.appended(1)],
    )


def append_among_others(engine, uri, start, results):
    append, rows, failures = open_for_appends(engine, uri), data.orders(100), 0
    start.wait()
    started = time.monotonic()
    for _ in range(APPENDS):
        try:
            append(rows)
        except Exception:
            failures += 1
    results.put((started, time.monotonic(), failures))


def report_writers(scratch):
    prepare([log.appended(1)], scratch)
    with behind_proxy(scratch):
        race_writers(scratch)


def race_writers(scratch):
    columns = "Commits a second | Failed | Acknowledged, yet lost | Requests a commit"
    print(f"\n| S3: {WRITERS} processes append {APPENDS} times each | {columns} |")
    print("|---|--:|--:|--:|--:|")
    context = multiprocessing.get_context("spawn")
    for engine in ("Ebro", "deltalake", "DuckDB"):
        uri = upload(scratch, log.appended(1))
        start, results = context.Barrier(WRITERS + 1), context.Queue()
        writers = [
            context.Process(target=append_among_others, args=(engine, uri, start, results))
            for _ in range(WRITERS)
        ]
        for writer in writers:
            writer.start()
        start.wait()
        before = scratch.requests()
        starts, ends, failures = zip(*(results.get() for _ in writers), strict=True)
        for writer in writers:
            writer.join()
        requests, commits = scratch.requests() - before, WRITERS * APPENDS - sum(failures)
        lost = 1 + commits - written(uri).height // 100
        rate, cost = commits / (max(ends) - min(starts)), requests / commits
        print(f"| {engine} | {rate:.1f} | {sum(failures)} | {lost} | {cost:.0f} |", flush=True)


def feed_appender(uri, seconds):
    """Returns how long each batch took from when it was due until it was durable."""
    rows, waits = data.orders(100), []
    started = time.monotonic()
    with ebro.DeltaTable(uri).appender() as appender:
        for index in range(50 * seconds):
            due = started + index / 50
            time.sleep(max(0, due - time.monotonic()))
            appender.append(rows).add_done_callback(
                lambda _, due=due: waits.append(time.monotonic() - due)
            )
    return waits


def report_appender(scratch, seconds=20):
    prepare([log.appended(1)], scratch)
    with behind_proxy(scratch):
        uri = upload(scratch, log.appended(1))
        waits = isolated(feed_appender, uri, seconds)
        assert written(uri).height == 100 * (1 + 50 * seconds)
        commits = ebro.DeltaTable(uri).version
    print(
        f"\nS3: an appender took 50 batches a second for {seconds} s in {commits} commits. A batch "
        f"was durable after {statistics.median(waits) * 1000:.0f} ms (median), and "
        f"{max(waits) * 1000:.0f} at most."
    )


def report_slow_upload(scratch, size=streaming.SIZE):
    rate = 40e6
    with behind_proxy(scratch, f"--upload-bytes-per-second={rate}"):
        seconds, peak = isolated(streaming.stream_in, f"{ROOT}/streamed", size, 0)
    print(
        f"\nS3: {size / 1e9:g} GB of rows through a link of {rate / 1e6:g} MB/s took "
        f"{seconds:.0f} s and {peak / 1e6:.0f} MB (target: under 512 MB)."
    )


CASES = [
    *(
        read_case(name, writer, where)
        for name, where in [
            ("full scan", lambda rows: None),
            ("point lookup", reads.one_row),
        ]
        for writer in ("deltalake", "Ebro")
    ),
    bulk_write(),
    *map(open_case, ("deltalake", "Ebro")),
    append_case(),
]
