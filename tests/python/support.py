"""What tests share: the outside test data, and logs that are written or read by hand."""

import json
import operator
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from threading import Barrier
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import _native
from tests.cloud.remote_path import RemotePath

ROOT = Path(__file__).parents[2]
EBRO = ROOT / "build/release/bin/ebro"


def shared(name):
    """A directory of the outside test data. Without it the test skips, or under CI fails."""
    directory = Path(os.environ.get("EBRO_TEST_DATA", ROOT.parent / "shared")) / name
    if not directory.is_dir():
        reason = f"{directory} is missing; set EBRO_TEST_DATA to the directory that holds {name}"
        if os.environ.get("CI") == "true":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason, allow_module_level=True)
    return directory


def as_path(path):
    """For looking at a table's files, wherever they are, once Ebro has written them all."""
    if "://" not in str(path):
        return Path(path)
    _native.finish_background_work()
    return RemotePath(path)


def log_file(path, version, suffix="json"):
    return as_path(path) / "_delta_log" / f"{version:020}.{suffix}"


def actions(path, version, kind):
    lines = map(json.loads, log_file(path, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def stats(path, version=0):
    """The statistics of the only file that a version added."""
    (add,) = actions(path, version, "add")
    return json.loads(add["stats"], parse_constant=pytest.fail)


def commit(path, version, *lines):
    file = log_file(path, version)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


def field(name, kind, nullable=True, **metadata):
    return {"name": name, "type": kind, "nullable": nullable, "metadata": metadata}


def metadata(fields, partition_by=(), properties=None):
    return {
        "metaData": {
            "id": "5fba94ed-9794-4965-ba6e-6ee3c0d22af9",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": list(partition_by),
            "configuration": properties or {},
        }
    }


def protocol(reader_features=None, writer_features=None):
    if reader_features is None and writer_features is None:
        return {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    readers = list(reader_features or [])
    return {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": readers,
            "writerFeatures": readers + list(writer_features or []),
        }
    }


def add(path, name, rows=None, *, uri=None, stats=None, write=None, **more):
    """An add action. With `rows`, its file is written too, by PyArrow with the options `write`."""
    file = as_path(path) / name
    if rows is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows, file, **(write or {}))
    action = {
        "path": uri or name,
        "partitionValues": {},
        "size": file.stat().st_size if file.exists() else 1,
        "modificationTime": 0,
        "dataChange": True,
        **more,
    }
    if stats is not None:
        action["stats"] = stats if isinstance(stats, str) else json.dumps(stats)
    return {"add": action}


def table_of(path, fields, *lines, features=None, **definition):
    """A table whose log is written by hand."""
    commit(path, 0, protocol(features), metadata(fields, **definition), *lines)
    return ebro.DeltaTable(path)


def values(table, column="id", filters=None, **options):
    """One column of a table or path, sorted."""
    handle = table if isinstance(table, ebro.DeltaTable) else ebro.DeltaTable(table)
    found = handle.read_arrow([column], filters, **options)[0].to_pylist()
    return sorted(found, key=lambda value: (value is None, value))


def files_under(path):
    return sorted(file for file in as_path(path).rglob("*") if file.is_file())


def age(path, days):
    """Moves all that has happened under a directory into the past. Open the table anew after it."""
    millis = round(days * 86_400_000)
    times = re.compile(r'("(?:deletionTimestamp|timestamp|inCommitTimestamp(?:Opt)?)":)(\d+)')
    for file in files_under(path):
        modified = file.stat().st_mtime_ns - millis * 1_000_000
        if file.suffix in (".json", ".crc"):
            file.write_text(times.sub(lambda it: f"{it[1]}{int(it[2]) - millis}", file.read_text()))
        os.utime(file, ns=(modified, modified))


@contextmanager
def refused(path, error, match):
    """Expects an error that leaves every file of the table as it was."""
    before = files_under(path)
    with pytest.raises(error, match=match):
        yield
    assert files_under(path) == before


# For code given to `run_python`: the most memory that its process has had.
PEAK_MIB = """(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)"""


def run_python(code, *args):
    """Runs code in a new process, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout


def replay_feed(rows, feed):
    """Applies a change feed to a Counter of rows as text, and returns what is left in it."""
    signs = {"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}
    for row in feed.drop_columns(["_commit_version", "_commit_timestamp"]).to_pylist():
        # One conformance table has made-up types, for rows that it never held.
        sign = signs.get(row.pop("_change_type"), 0)
        rows[repr(row)] += sign
    assert min(rows.values(), default=0) >= 0
    return +rows


def assert_statistics_hold(path, first_version=0):
    """Checks what the log says of every file added since a version, by reading it with PyArrow."""

    def check(logged, rows, test):
        for name, value in logged.items():
            if isinstance(value, dict):
                check(
                    value, pa.table(rows[name].flatten(), [f.name for f in rows[name].type]), test
                )
            else:
                assert test(rows[name], value), (name, value)

    def bounds(extreme, holds):
        def test(column, value):
            if pa.types.is_temporal(column.type):
                return True  # The log has them in milliseconds.
            actual = extreme(column).as_py()
            if pa.types.is_floating(column.type):
                value = pa.scalar(float(value), column.type).as_py()
                assert not pc.any(pc.is_nan(column)).as_py()
            return holds(value, actual) if isinstance(value, str) else value == actual

        return test

    for version in range(first_version, ebro.DeltaTable(path).version + 1):
        for added in actions(path, version, "add"):
            rows = pq.ParquetFile(as_path(path) / unquote(added["path"])).read()
            logged = json.loads(added["stats"], parse_float=Decimal)
            assert logged["numRecords"] == rows.num_rows
            check(logged["nullCount"], rows, lambda column, count: column.null_count == count)
            check(logged["minValues"], rows, bounds(pc.min, operator.le))
            check(logged["maxValues"], rows, bounds(pc.max, operator.ge))


def look_up_each_value(table, name, group_rows):
    """Checks the counts, and gives the share that is skipped of the row groups without a match."""
    stored = table.read_arrow([name])[0]
    groups = [stored.slice(it, group_rows) for it in range(0, len(stored), group_rows)]
    skipped = needless = 0
    for value in pc.unique(stored).drop_null():
        counts = [pc.sum(pc.equal(it, value), min_count=0).as_py() for it in groups]
        if any(counts):  # To PyArrow, a NaN equals nothing.
            assert table.count(pc.field(name) == value) == sum(counts), value
            skipped += table.explain(pc.field(name) == value).skipped.row_groups
            needless += counts.count(0)
    return skipped / needless


def in_threads(count, work):
    start = Barrier(count)

    def run(index):
        start.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def interrupted_by(rival, rows):
    """A stream of `rows`, during which another writer gets in first."""
    rows = pa.table(rows)

    def batches():
        yield from rows.to_batches()
        rival()

    return pa.RecordBatchReader.from_batches(rows.schema, batches())


def table_with(path, data, partition_by=None, **properties):
    """A new table of some rows. Properties are named without their "delta."."""
    prefixed = {f"delta.{key}": value for key, value in properties.items()}
    ebro.write(path, data, partition_by=partition_by, table_properties=prefixed)
    return ebro.DeltaTable(path)


def tuples(rows):
    """The rows of a table, or of Arrow's, as tuples in an order of their own."""
    rows = rows if isinstance(rows, pa.Table) else rows.read_arrow()
    return sorted((tuple(row.values()) for row in rows.to_pylist()), key=repr)


def counts(report):
    return report.rows_inserted, report.rows_updated, report.rows_deleted
