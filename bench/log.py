"""Timed work on the log: small appends, opening, history and checkpoints."""

import subprocess
import sys
from pathlib import Path

import deltalake
import polars as pl

import ebro
from bench import data
from bench.fixtures import Fixture
from bench.peers import duckdb_connection
from bench.trial import LOG, PROCESS, Case, Trial
from bench.writes import duckdb_insert

APPENDS = 100
COMMITS = 2000


def make_appended(path, _, commits, writer):
    for _ in range(commits):
        (ebro.write if writer == "Ebro" else deltalake.write_deltalake)(
            path, data.orders(100), mode="append"
        )


def appended(commits, writer="deltalake"):
    return Fixture(f"appended {commits} by {writer}", make_appended, (commits, writer))


def checkpoint(writer, path):
    if writer == "Ebro":
        return ebro.DeltaTable(path).checkpoint()
    return deltalake.DeltaTable(path).create_checkpoint()


def make_log(path, _, files, writer):
    deltalake.write_deltalake(path, data.orders(100))
    data.extend_log(Path(path), COMMITS, files // COMMITS)
    if writer:
        checkpoint(writer, path)
    for file in Path(path).glob("_delta_log/*.crc"):
        file.unlink()


def long_log(files, writer=None):
    name = f"{files:,} files" + (f" with a checkpoint by {writer}" if writer else "")
    return Fixture(name, make_log, (files, writer))


def append_case(name, before, count):
    """`count` appends to a table of `before` commits that the same engine made. Each opens it."""

    def contender(append, writer="deltalake", convert=lambda rows: rows):
        def prepare(scratch):
            rows = convert(data.orders(100))

            def run():
                for _ in range(count):
                    append(scratch / "out", rows)

            return Trial(
                run, lambda: scratch.fresh(appended(before, writer)), scratch.written, count
            )

        return prepare

    contenders = {
        "Ebro": contender(ebro.write, "Ebro"),
        "deltalake": contender(lambda p, rows: deltalake.write_deltalake(p, rows, mode="append")),
        "Polars": contender(
            lambda p, frame: frame.write_delta(p, mode="append"), convert=pl.from_arrow
        ),
        "DuckDB": contender(duckdb_insert),
    }
    return Case(name, LOG, contenders, [appended(before, it) for it in ("Ebro", "deltalake")])


def files_by_duckdb(path):
    files = duckdb_connection().execute("select data_file from delta_list_files(?)", [path])
    return files.to_arrow_table()[0].to_pylist()


# Opening includes listing the files, which deltalake does as it opens.
OPENERS = {
    "Ebro": lambda path: ebro.DeltaTable(path).files(),
    "deltalake": lambda path: deltalake.DeltaTable(path).file_uris(),
    "DuckDB": files_by_duckdb,
}


def open_case(table):
    def contender(files):
        return lambda scratch: Trial(lambda: files(scratch / table))

    return Case(f"Open, {table}", LOG, {it: contender(OPENERS[it]) for it in OPENERS}, [table])


def history_case(table):
    def contender(opened):
        return lambda scratch: Trial(
            lambda: list(opened(scratch / table).history()),
            result=lambda commits: {
                it: [commit[it] for commit in commits] for it in ("version", "operation")
            },
        )

    contenders = {
        "Ebro": contender(ebro.DeltaTable),
        "deltalake": contender(lambda path: deltalake.DeltaTable(path, without_files=True)),
    }
    return Case(f"History, {table}", LOG, contenders, [table])


def checkpoint_case(table):
    def files(path):
        actions = pl.scan_parquet(f"{path}/_delta_log/*.checkpoint.parquet")
        return actions.select(pl.col("add").struct["path"]).drop_nulls().collect()

    def contender(writer):
        return lambda scratch: Trial(
            lambda: checkpoint(writer, scratch / "out"),
            lambda: scratch.fresh(table),
            lambda _: files(scratch / "out"),
        )

    contenders = {it: contender(it) for it in ("Ebro", "deltalake")}
    return Case(f"Checkpoint, {table}", LOG, contenders, [table])


def count_case(table):
    def contender(*words):
        return lambda scratch: Trial(
            lambda: {"rows": [int(subprocess.check_output([*words, scratch / table]))]}
        )

    def one_liner(module, count):
        return contender(sys.executable, "-c", f"import sys, {module} as m; print({count})")

    contenders = {
        "Ebro": contender("ebro", "count"),
        "deltalake": one_liner("deltalake", "m.DeltaTable(sys.argv[1]).count()"),
        "Polars": one_liner("polars", "m.scan_delta(sys.argv[1]).select(m.len()).collect().item()"),
    }
    return Case("Count, as a whole process", PROCESS, contenders, [table])


CASES = [
    append_case("100-row append, the 1st", 1, 1),
    append_case("100-row append, the 1,901st to 2,000th", COMMITS + 1 - APPENDS, APPENDS),
    open_case(appended(1)),
    *(open_case(long_log(200_000, it)) for it in (None, "deltalake", "Ebro")),
    *(open_case(long_log(1_000_000, it)) for it in (None, "deltalake")),
    *map(history_case, [long_log(200_000), appended(COMMITS + 1 - APPENDS)]),
    *(checkpoint_case(long_log(it)) for it in (200_000, 1_000_000)),
    count_case(appended(1)),
]
