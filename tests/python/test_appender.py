import threading
import time

import numpy as np
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import in_threads, run_python, values

SCHEMA = pa.schema([pa.field("id", pa.int64(), nullable=False), ("note", pa.string())])


@pytest.fixture
def table(path):
    return DeltaTable.create(path, SCHEMA)


def test_batches_share_a_commit_and_learn_its_version(table):
    with table.appender(max_delay=60) as appender:
        futures = in_threads(8, lambda n: appender.append({"id": [n]}))
        assert (table.version, any(future.done() for future in futures)) == (0, False)
    assert [future.result(0) for future in futures] == [1] * 8
    assert values(table) == list(range(8))
    with pytest.raises(ebro.InvalidArgumentError, match="closed"):
        appender.append({"id": [9]})


def test_a_batch_is_committed_after_the_delay_without_a_flush(table):
    appender = table.appender(max_delay=0.01)
    assert [appender.append({"id": [n]}).result(60) for n in range(3)] == [1, 2, 3]


def test_a_bad_batch_fails_alone(table):
    appender = table.appender(max_delay=60)
    ids = [[0], [1], [2, None], [3], [4]]
    futures = [appender.append({"id": pa.array(them, pa.int64())}) for them in ids]
    futures += [
        appender.append({"id": [5], "nots": ["a"]}),
        appender.append({"id": [6], "note": ["a"]}),
    ]
    with pytest.raises(ebro.ConstraintViolationError):
        appender.flush()
    failures = {
        n: type(future.exception(0)) for n, future in enumerate(futures) if future.exception(0)
    }
    assert failures == {2: ebro.ConstraintViolationError, 5: ebro.SchemaMismatchError}
    assert values(table) == [0, 1, 3, 4, 6]
    appender.close()


def test_the_caller_may_reuse_its_memory(table):
    ids = np.zeros(100, np.int64)
    with table.appender(max_delay=60) as appender:
        for n in range(3):
            ids[:] = n
            appender.append(pa.table({"id": ids}))
    assert values(table) == sorted([0, 1, 2] * 100)


def test_a_futures_callback_may_append(table):
    appender = table.appender(max_delay=0)
    finished = threading.Event()
    appender.append({"id": [0]}).add_done_callback(
        lambda _: (appender.append({"id": [1]}), appender.close(), finished.set())
    )
    assert finished.wait(60)
    assert values(table) == [0, 1]


def test_what_waits_is_committed_at_exit_and_not_by_a_forked_child(table, path):
    code = """
        import os, sys, ebro
        appender = ebro.DeltaTable(sys.argv[1]).appender(max_delay=600)
        appender.append({"id": [1]})
        if os.fork() == 0:
            try:
                appender.append({"id": [2]})
            except ebro.InvalidArgumentError as error:
                print(error)
        else:
            print(os.wait()[1])
    """
    assert run_python(code, path).endswith("belongs to the parent process; start another\n0\n")
    assert values(table) == [1]


@pytest.mark.parametrize(
    "ending",
    [
        "atexit.register(append)",
        "multiprocessing.get_context('fork').Process(target=append).start()",
    ],
)
def test_no_way_of_ending_drops_rows(table, path, ending):
    code = f"""
        import atexit, multiprocessing, sys, pyarrow, ebro
        rows = pyarrow.table({{"id": [1]}})
        def append():
            ebro.DeltaTable(sys.argv[1]).appender(max_delay=600).append(rows)
        {ending}
    """
    run_python(code, path)
    assert values(table) == [1]


def test_a_slow_store_holds_the_caller_back(s3):
    table = DeltaTable.create(s3.uri, SCHEMA, storage_options=s3.options)
    opened = threading.Event()
    s3.meddle = lambda request, serve: opened.wait(60) and serve(request)
    taken = []
    with table.appender(max_delay=0, max_buffered_bytes=50_000) as appender:
        feeder = threading.Thread(
            target=lambda: taken.extend(appender.append({"id": [n] * 1000}) for n in range(30))
        )
        feeder.start()
        time.sleep(0.3)
        held = len(taken)
        opened.set()
        feeder.join()
    assert held <= 6
    assert table.count() == 30_000


@pytest.mark.on_disk
@pytest.mark.parametrize("library", ["pandas", "polars", "duckdb", "pydantic"])
def test_rows_are_taken_while_another_thread_imports_a_library(path, library):
    code = """
        import dataclasses, sys, threading, time, ebro, pyarrow

        @dataclasses.dataclass
        class Row:
            id: int

        path, library = sys.argv[1:]
        table = ebro.DeltaTable.create(path, pyarrow.schema([("id", "int64")]))
        assert library not in sys.modules
        has_begun = threading.Event()

        def hold_up(event, arguments):
            if event == "import" and library in sys.modules and not has_begun.is_set():
                has_begun.set()
                time.sleep(0.5)

        sys.addaudithook(hold_up)
        (importer := threading.Thread(target=__import__, args=[library])).start()
        has_begun.wait()
        with table.appender() as appender:
            appender.append([Row(1)])
        importer.join()
    """
    run_python(code, path, library)
    assert values(DeltaTable(path)) == [1]
