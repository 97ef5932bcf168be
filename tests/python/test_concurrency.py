import json
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import (
    actions,
    commit,
    field,
    files_under,
    in_threads,
    interrupted_by,
    log_file,
    metadata,
    run_python,
    values,
)

WRITER = """
import sys, ebro
print(flush=True)
sys.stdin.read()
writer = int(sys.argv[2])
ebro.write(sys.argv[1], {"id": [writer] * 100})
"""


def in_processes(count, path):
    """Starts writers, and lets them all go at once."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, str(n)], **pipes)
        for n in range(count)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0] * count


@pytest.mark.parametrize("how", ["threads", "one handle", "processes"])
def test_ten_appenders(path, how):
    ebro.write(path, {"id": [-1]})
    table = DeltaTable(path)
    if how == "processes":
        in_processes(10, path)
    else:
        write = table.append if how == "one handle" else lambda rows: ebro.write(path, rows)
        reports = in_threads(10, lambda n: write({"id": [n] * 100}))
        assert sorted(report.version for report in reports) == list(range(1, 11))
    assert table.count() == 1001
    assert Counter(values(table)) == {-1: 1} | dict.fromkeys(range(10), 100)
    assert json.loads(log_file(path, 10, "crc").read_text())["numFiles"] == 11


def test_32_processes_race_to_create_one_table(path):
    in_processes(32, path)
    assert Counter(values(path)) == dict.fromkeys(range(32), 100)
    assert [len(actions(path, version, "metaData")) for version in range(32)] == [1] + [0] * 31
    assert len(list(path.glob("*.parquet"))) == 32


@pytest.mark.case(50)
def test_one_of_those_who_race_on_an_application_transaction_wins(path):
    reports = in_threads(8, lambda n: ebro.write(path, {"id": [n]}, app_transaction=("j", 5)))
    assert [report.skipped for report in reports].count(False) == 1
    assert len(values(path)) == len(list(path.glob("*.parquet"))) == 1


def test_racing_overwrites_leave_one_writers_rows(path):
    ebro.write(path, {"id": [-1] * 5})
    reports = in_threads(8, lambda n: ebro.write(path, {"id": [n] * 5}, mode="overwrite"))
    assert [report.rows_deleted for report in reports] == [5] * 8
    assert values(path) == [max(range(8), key=lambda n: reports[n].version)] * 5


def test_an_overwrite_that_loses_to_an_append_runs_again(path):
    ebro.write(path, {"id": [1]})
    data = interrupted_by(lambda: ebro.write(path, {"id": [2]}), {"id": [3]})
    assert ebro.write(path, data, mode="overwrite") == ebro.WriteReport(2, 1, 0, 2, 1, 2, False)
    assert values(path) == [3]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"if_version": 0}, ebro.ConflictError), ({"mode": "error"}, ebro.TableExistsError)],
)
def test_a_loser_that_may_not_go_on_takes_its_files_away(path, options, error):
    if "if_version" in options:
        ebro.write(path, {"id": [1]})
    with pytest.raises(error):
        ebro.write(
            path, interrupted_by(lambda: ebro.write(path, {"id": [2]}), {"id": [3]}), **options
        )
    assert sorted(map(str, path.glob("*.parquet"))) == sorted(DeltaTable(path).files())
    assert 3 not in values(path)


def test_a_writer_that_loses_the_creation_takes_the_winners_definition(path):
    schema = pa.schema({"p": pa.string(), "ID": pa.int32(), "more": pa.bool_()})
    ebro.write(
        path, interrupted_by(lambda: DeltaTable.create(path, schema, "p"), {"id": [1], "p": ["a"]})
    )
    table = DeltaTable(path)
    assert table.read_arrow().to_pylist() == [{"p": "a", "ID": 1, "more": None}]
    assert [str(file) for file in files_under(path) if file.suffix == ".parquet"] == table.files()


def test_an_append_fails_only_if_a_new_definition_makes_its_rows_invalid(path):
    def redefine(version, nullable):
        return lambda: commit(
            path, version, metadata([field("id", "long"), field("new", "long", nullable)])
        )

    ebro.write(path, {"id": [1]})
    assert ebro.write(path, interrupted_by(redefine(1, True), {"id": [2]})).version == 2
    with pytest.raises(
        ebro.ConstraintViolationError, match="changed the table's definition.*'new'"
    ):
        ebro.write(path, interrupted_by(redefine(3, False), {"id": [3]}))
    assert values(path) == [1, 2]


@pytest.mark.case(52)
def test_the_child_of_a_fork_can_read_and_write(path):
    code = """
        import os, sys, ebro
        ebro.write(sys.argv[1], {"id": range(600_000), "v": range(600_000)})
        table = ebro.DeltaTable(sys.argv[1])
        table.read_arrow()
        if os.fork() == 0:
            table.append(table.read_arrow())
            os._exit(0)
        print(os.wait()[1], table.count())
    """
    assert run_python(code, path).split() == ["0", "1200000"]


@pytest.mark.parametrize(
    "call", ["table.count('sqrt(id) < 0')", "table.append(table.scan_batches())"]
)
@pytest.mark.on_disk
def test_ctrl_c_stops_long_work_while_other_threads_run(path, call):
    # One file under many spellings makes work that would take minutes.
    ebro.write(path, {"id": range(1_000_000)})
    (added,) = actions(path, 0, "add")
    commit(
        path,
        1,
        *(
            {
                "add": added
                | {"path": "./" * (n % 200) + "/" * (n // 200) * (n % 200 > 0) + added["path"]}
            }
            for n in range(40_000)
        ),
    )
    code = f"""
        import os, signal, sys, threading, ebro
        signal.signal(signal.SIGINT, signal.default_int_handler)
        table = ebro.DeltaTable(sys.argv[1])
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped at", table.version)
    """
    before = files_under(path)
    assert run_python(code, path) == "stopped at 1\n"
    assert files_under(path) == before
