"""Three tables in a row, whose jobs are killed again and again."""

import itertools
import multiprocessing
import random
import threading
import time

import pytest

import ebro
from ebro import DeltaTable
from support import table_with, tuples

KILLS = 100


def doubled(rows):
    return {"id": rows["id"], "twice": [2 * n for n in rows["id"].to_pylist()]}


def run_job(source, target, transform, ready):
    doubled(DeltaTable(source).read_arrow(limit=0))
    ready.send(None)
    ebro.follow(source, target, transform=transform, wait=True, poll_interval=0.001, max_files=2)


def test_every_row_arrives_exactly_once(path):
    if not str(path).startswith(("/", "s3:")):
        pytest.skip("too slow for this emulator")
    raw, clean, final = (str(path.parent / name) for name in ("raw", "clean", "final"))
    source = table_with(raw, {"id": [0], "part": [0]}, "part")
    jobs = [(raw, clean, doubled), (clean, final, None)]
    ebro.follow(raw, clean, transform=doubled)
    rng, is_over, written = random.Random(0), threading.Event(), [0]

    def feed():
        for step in itertools.count(1):
            ids = [3 * step + part for part in range(3)]
            source.append({"id": ids, "part": range(3)})
            written.extend(ids)
            if step % 10 == 0:
                DeltaTable(rng.choice([raw, clean])).optimize()
            if is_over.wait(0.02):
                return

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ebro", "pyarrow", "pandas", __name__])

    def start(job):
        ours, theirs = context.Pipe()
        process = context.Process(target=run_job, args=(*job, theirs))
        process.start()
        assert ours.poll(120)
        return process

    (feeder := threading.Thread(target=feed)).start()
    running = [start(job) for job in jobs]
    try:
        for _ in range(KILLS):
            time.sleep(rng.random() * 0.1)
            victim = rng.randrange(2)
            assert running[victim].is_alive()
            running[victim].kill()
            running[victim].join()
            running[victim] = start(jobs[victim])
        assert feeder.is_alive()
    finally:
        is_over.set()
        feeder.join()
        for process in running:
            process.kill()
            process.join()

    assert DeltaTable(final).version > KILLS // 4
    for source_path, target_path, transform in jobs:
        ebro.follow(source_path, target_path, transform=transform)
    assert tuples(DeltaTable(final)) == sorted(((n, 2 * n) for n in written), key=repr)
    assert any(it["operation"] == "OPTIMIZE" for it in source.history())
