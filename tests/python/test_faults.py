"""When the machine runs out of something, the error is clear and the table stays as it was."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pyarrow as pa
import pytest

from ebro import DeltaTable
from support import EBRO, files_under, table_with, tuples

pytestmark = pytest.mark.on_disk

# Runs each statement under ever less of a squeeze until it succeeds, and prints the errors.
DRIVER = """
import contextlib, json, os, random, resource, subprocess, sys
import ebro, pyarrow as pa

path = sys.argv[1]
chance = random.Random(1)
texts = [chance.randbytes(20).hex() for _ in range(20_000)]
rows = pa.table({"id": range(20_000), "text": texts, "p": [0, 1, 2, 3] * 5000})
ebro.configure(threads=2)
feed = {"delta.enableChangeDataFeed": True}
for _ in range(2):
    ebro.write(path, rows, partition_by=["p"], table_properties=feed)

def state():
    files = sorted(os.path.join(it[0], name) for it in os.walk(path) for name in it[2])
    return files, ebro.DeltaTable(path).version

@contextlib.contextmanager
def capped(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)

SQUEEZE

statements = [
    lambda it: it.optimize(z_order_by=["text"]),
    lambda it: it.append(rows.slice(0, 9000)),
    lambda it: it.overwrite(rows),
    lambda it: it.update({"text": "upper(text)"}, "id % 2 = 0"),
    lambda it: it.merge_keyed(rows, ["id"]),
    lambda it: it.delete("id % 3 = 0"),
]
errors = []
for statement in statements:
    before = state()
    for level in range(99):
        try:
            with squeezed(level):
                statement(ebro.DeltaTable(path))
            break
        except (ebro.DeltaError, MemoryError) as error:
            errors.append(f"{getattr(error, 'code', 'out_of_memory')}: {error}")
            assert state() == before, errors[-1]
    assert ebro.DeltaTable(path).version == before[1] + 1
assert len(ebro.DeltaTable(path).read_arrow()) == 13_333
print(json.dumps(errors))
"""


def errors_under(squeeze, path, *wrapper, **settings):
    code = DRIVER.replace("SQUEEZE", textwrap.dedent(squeeze))
    words = [*wrapper, sys.executable, "-c", code, path]
    printed = subprocess.check_output(words, timeout=300, env=os.environ | settings)
    errors = json.loads(printed)
    assert len(errors) >= 6
    return errors


@pytest.fixture
def on_a_disk_of_its_own(path):
    path.mkdir()
    script = 'mount -t tmpfs -o size=64m none "$0" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, path]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("this needs a mount namespace")
    return wrapper


def test_a_full_disk(path, on_a_disk_of_its_own):
    squeeze = """
        @contextlib.contextmanager
        def squeezed(level):
            disk = os.statvfs(path)
            with open(path + "/../filler", "wb") as filler:
                os.unlink(filler.name)
                room = level * level * 20_000
                os.posix_fallocate(filler.fileno(), 0, disk.f_bavail * disk.f_frsize - room)
                yield
    """
    for error in errors_under(squeeze, path / "t", *on_a_disk_of_its_own):
        assert "No space left on device" in error


def test_a_directory_that_is_read_only(path, on_a_disk_of_its_own):
    squeeze = """
        @contextlib.contextmanager
        def squeezed(level):
            places = [path, path + "/p=2", path + "/_delta_log"][level : level + 1]
            for place in places:
                subprocess.run(["mount", "--bind", "--read-only", place, place], check=True)
            try:
                yield
            finally:
                for place in places:
                    subprocess.run(["umount", "--lazy", place], check=True)
    """
    for error in errors_under(squeeze, path / "t", *on_a_disk_of_its_own):
        assert error.startswith("access_denied: ")
        assert "Read-only file system" in error


def test_a_shallow_clone_of_a_read_only_table(path, tmp_path, on_a_disk_of_its_own):
    source, clone = tmp_path / "source", tmp_path / "clone"
    table_with(source, {"id": [1]})
    script = 'mount --bind --read-only "$1" "$1" && exec "$0" clone "$1" "$2" --shallow'
    words = [*on_a_disk_of_its_own, "sh", "-c", script, EBRO, source, clone]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "will not know of this clone" in said
    assert tuples(DeltaTable(clone)) == [(1,)]


def test_too_few_file_handles(path):
    squeeze = """
        def squeezed(level):
            return capped(resource.RLIMIT_NOFILE, len(os.listdir("/proc/self/fd")) - 1 + level)
    """
    for error in errors_under(squeeze, path):
        assert "Too many open files" in error


def test_a_failed_allocation(path):
    squeeze = """
        def squeezed(level):
            used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
            return capped(resource.RLIMIT_DATA, used + level * level * 300_000)
    """
    # What is freed then goes back to the system, and so cannot serve the next statement.
    plain = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_THRESHOLD_": "16384"}
    for error in errors_under(squeeze, path, **plain):
        assert error.startswith("out_of_memory")


@pytest.mark.parametrize(("least", "first", "step"), [(600, 31, 7), (600, 20, 13), (16_384, 0, 2)])
def test_one_allocation_that_fails(path, least, first, step):
    library = str(Path(EBRO).parents[1] / "lib/libfailing_new.so")
    squeeze = f"""
        import ctypes
        fail = ctypes.CDLL({library!r}).FailAllocation

        @contextlib.contextmanager
        def squeezed(level):
            fail({least}, {first} + level * {step} if level < 98 else -1)
            try:
                yield
            finally:
                fail(0, -1)
    """
    for error in errors_under(squeeze, path, LD_PRELOAD=library):
        assert error.startswith("out_of_memory")


def test_a_limit_on_the_size_of_files(path, tmp_path):
    table_with(path, {"text": ["a"]})
    before = files_under(path)
    (tmp_path / "a.csv").write_text("text\n" + os.urandom(50_000).hex("\n", 10))
    words = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", EBRO, "write", path, tmp_path / "a.csv"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert files_under(path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_in_a_write_on_the_command_line(path, number):
    table = table_with(path, {"id": [0], "text": ["a"]})
    before = files_under(path), tuples(table)
    block = pa.table({"id": range(50_000), "text": ["x" * 100] * 50_000})
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([EBRO, "write", path, "-"], **pipes) as writer:
        with pa.ipc.new_stream(writer.stdin, block.schema) as stream:
            stream.write(block)
            writer.send_signal(number)
        _, said = writer.communicate(timeout=60)
    assert (writer.returncode, b"cancelled" in said) == (130, True)
    assert (files_under(path), tuples(DeltaTable(path))) == before
