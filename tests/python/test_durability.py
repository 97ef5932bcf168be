"""Many processes, other writers, and kill -9."""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import ebro
from ebro import DeltaTable
from support import run_python, table_with, values

APPENDER = """
import sys
engine, path, first = sys.argv[1], sys.argv[2], int(sys.argv[3])
import pyarrow as pa
if engine == "ebro":
    import ebro
    append = ebro.DeltaTable(path).append
else:
    import deltalake
    append = lambda rows: deltalake.write_deltalake(path, rows, mode="append")
print(flush=True)
sys.stdin.read()
for n in range(first, first + 10):
    try:
        append(pa.table({"id": [n]}))
        print(n)
    except Exception as error:
        if type(error).__name__ != "CommitFailedError":
            raise
"""


def acknowledged_appends(path, engines):
    """Each process makes ten, all at once. Returns the ids of those that succeeded, by process."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", APPENDER, engine, path, str(10 * n)], **pipes)
        for n, engine in enumerate(engines)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    ids = [[int(line) for line in writer.stdout] for writer in writers]
    assert [writer.wait(600) for writer in writers] == [0] * len(writers)
    return ids


@pytest.fixture
def start(path):
    if not str(path).startswith(("/", "s3:")):
        pytest.skip("too slow for this emulator")
    ebro.write(path, {"id": [-1]})


def test_32_processes_make_ten_appends_each(path, start):
    acknowledged_appends(path, ["ebro"] * 32)
    assert (values(path), DeltaTable(path).version) == (list(range(-1, 320)), 320)


@pytest.mark.with_peers
def test_deltalake_can_write_at_the_same_time(path, start):
    ids = acknowledged_appends(path, ["ebro", "deltalake"] * 4)
    assert all(len(own) == 10 for own in ids[::2])
    assert any(ids[1::2])
    assert values(path) == sorted([-1, *itertools.chain(*ids)])


def work_until_killed(path, number, acknowledgements):
    """Each step adds 1 to the counter's ten rows, or appends ten rows of an id of its own."""
    table = DeltaTable(path)
    for step in itertools.count(1000 * number + 1):
        if step % 2:
            table.append({"id": [step] * 10, "n": [0] * 10}, commit_metadata={"step": step})
        else:
            merge = table.merge({"id": [0]}, "t.id = s.id", commit_metadata={"step": step})
            merge.when_matched_update({"n": "t.n + 1"}).execute()
        os.write(acknowledgements, b"%d\n" % step)


def kill_writers(path, count, seed):
    """Forks two writers at a time, and kills each at a random moment. Prints what they had done."""
    chance = random.Random(seed)
    DeltaTable(path).append(
        {"id": [0]}, dry_run=True
    )  # So that no child spends its life importing.
    longest = 0.03 if path.startswith("/") else 0.25
    for pair in range(count // 2):
        children = []
        for number in (2 * pair, 2 * pair + 1):
            if (child := os.fork()) == 0:
                try:
                    work_until_killed(path, number, sys.stdout.fileno())
                finally:
                    os._exit(1)
            children.append(child)
        for child in children:
            time.sleep(chance.uniform(0, longest))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL


def test_200_kills_lose_nothing_that_was_acknowledged(path, masks):
    table = table_with(
        path, {"id": [0] * 10 + [-1] * 30, "n": [0] * 40}, enableDeletionVectors=masks
    )
    kills = 200 if str(path).startswith("/") else 20
    code = f"""
        import sys
        sys.path += {json.dumps(sys.path)}
        from test_durability import kill_writers
        kill_writers(sys.argv[1], {kills}, {int(masks)})
    """
    acknowledged = Counter(map(int, run_python(code, path).split()))
    logged = Counter(entry["step"] for entry in table.history()[:-1])
    assert acknowledged
    assert acknowledged <= logged
    assert max(logged.values()) == 1
    merges = sum(step % 2 == 0 for step in logged)
    assert values(table, "n", "id = 0") == [merges] * 10
    assert Counter(values(table, filters="id > 0")) == {step: 10 for step in logged if step % 2}
