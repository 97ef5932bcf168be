"""Ctrl-C while a store, a catalog or a pipe does not respond."""

import signal
import subprocess
import sys
import threading
import time

import pytest

import ebro
from ebro import _native
from support import EBRO, values

CALLS = {
    "open": ("ebro.DeltaTable(uri, storage_options=options)", lambda it: True),
    "scan": ("table().read_arrow()", lambda it: it.key.endswith(".parquet")),
    "polars": ("table().to_polars()", lambda it: it.key.endswith(".parquet")),
    "copy": ("table().append(table().scan_batches())", lambda it: it.key.endswith(".parquet")),
    "upload": ("table().append({'id': [3]})", lambda it: it.key.endswith(".parquet")),
    "delete": ("table().delete('id = 1')", lambda it: it.method == "PUT"),
    "commit": ("table().append({'id': [3]})", lambda it: it.is_commit),
    "catalog": ("ebro.Catalog(url).list_namespaces()", lambda it: True),
}


def interrupt_while_blocked(s3, is_first_blocked, command):
    """The store responds to nothing from one request on, until the process has ended."""
    _native.finish_background_work()  # So that every request is the new process's.
    blocked, released = threading.Event(), threading.Event()

    def block(request, serve):
        if blocked.is_set() or is_first_blocked(request):
            blocked.set()
            released.wait()
            return None
        return serve(request)

    serve_normally, s3.meddle = s3.meddle, block
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert blocked.wait(60)
            process.send_signal(signal.SIGINT)
            # Shorter than the timeout of one request.
            return process.communicate(timeout=15)[1], process.returncode
        finally:
            process.kill()
            s3.meddle = serve_normally
            released.set()


@pytest.mark.parametrize("name", CALLS)
def test_python_raises_keyboard_interrupt(s3, name):
    call, is_first_blocked = CALLS[name]
    ebro.write(s3.uri, {"id": [1, 2]}, storage_options=s3.options)
    code = f"""if True:
        import signal, ebro
        signal.signal(signal.SIGINT, signal.default_int_handler)
        uri, options, url = {s3.uri!r}, {s3.options!r}, {s3.url!r}
        def table():
            return ebro.DeltaTable(uri, storage_options=options)
        {call}
    """
    errors, _ = interrupt_while_blocked(s3, is_first_blocked, [sys.executable, "-c", code])
    assert "KeyboardInterrupt" in errors
    assert ("may or may not have been committed" in errors) == (name == "commit")
    assert values(ebro.DeltaTable(s3.uri, storage_options=s3.options)) == [1, 2]


def test_the_command_says_that_a_commit_is_in_doubt(s3):
    ebro.write(s3.uri, {"id": [1, 2]}, storage_options=s3.options)
    options = [f"--storage-option={name}={value}" for name, value in s3.options.items()]
    command = [EBRO, "delete", s3.uri, "--where", "id = 1", *options]
    errors, status = interrupt_while_blocked(s3, lambda it: it.is_commit, command)
    assert (status, "may or may not have been committed" in errors) == (130, True)


def test_the_command_stops_while_standard_input_is_idle(tmp_path):
    command = [EBRO, "write", tmp_path / "t", "-", "--format", "csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"id\n" + b"1\n" * 500_000)  # More than the pipe holds.
        process.stdin.flush()
        time.sleep(0.2)  # For it to read the rest, and wait.
        process.send_signal(signal.SIGINT)
        assert process.wait(15) == 130
    assert not (tmp_path / "t").exists()
