"""Lets tests that look into a table's directory run on a store."""

import fnmatch
import functools
import os
import sys
from pathlib import PurePosixPath
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from tests.cloud.servers import Server


@functools.cache
def server():
    """The one that the tests run on; None for the disk."""
    name = os.environ.get("EBRO_TEST_SERVER")
    return name and Server.named(name)


@functools.cache
def client():
    return server().file_system()


class RemotePath(str):
    """As much of `pathlib.Path` as makes sense for objects. A test that needs more is skipped."""

    @property
    def key(self):
        return self.split("://")[1]

    def __getattr__(self, name):
        if name in ("name", "suffix", "stem"):
            return getattr(PurePosixPath(self.key), name)
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.skip(f"needs Path.{name}")

    def __fspath__(self):
        return str(self)

    def __truediv__(self, name):
        return RemotePath(name if "://" in str(name) else f"{self}/{name}")

    @property
    def parent(self):
        return RemotePath(self.rsplit("/", 1)[0])

    def mkdir(self, **_):
        """A store has no directories to make."""

    def stat(self):
        return SimpleNamespace(st_size=client().get_file_info(self.key).size)

    def exists(self):
        return client().get_file_info(self.key).type != fs.FileType.NotFound

    def is_file(self):
        return client().get_file_info(self.key).is_file

    def read_bytes(self):
        with client().open_input_file(self.key) as source:
            return source.read()

    def write_bytes(self, content):
        with client().open_output_stream(self.key, compression=None) as sink:
            sink.write(content)

    def read_text(self):
        return self.read_bytes().decode()

    def write_text(self, text):
        self.write_bytes(text.encode())

    def unlink(self):
        client().delete_file(self.key)

    def rglob(self, pattern, recursive=True):
        found = client().get_file_info(fs.FileSelector(self.key, True, recursive))
        return iter(
            [
                RemotePath(f"{server().scheme}://{info.path}")
                for info in found
                if info.is_file and fnmatch.fnmatchcase(info.base_name, pattern)
            ]
        )

    def glob(self, pattern):
        directory, _, name = pattern.rpartition("/")
        if "*" in directory:
            pytest.skip("needs a glob of directories")
        return (self / directory if directory else self).rglob(name, recursive=False)


def skip_tests_that_take_it_for_a_file():
    def watch(event, arguments):
        is_file_call = event == "open" or event.startswith(("os.", "shutil.", "pathlib."))
        if is_file_call and any(str(it).startswith(f"{server().scheme}:/") for it in arguments[:2]):
            pytest.skip(f"needs {event} on a local file")

    sys.addaudithook(watch)


def keep_pyarrow_on_the_server():
    """Given a URI, it would go to the provider itself."""

    def fetched(source):
        return pa.BufferReader(RemotePath(source).read_bytes()) if "://" in str(source) else source

    def through_client(read):
        def call(source, **options):
            if isinstance(source, list):
                return pa.concat_tables(read(fetched(it), **options) for it in source)
            return read(fetched(source), **options)

        return call

    def write_table(rows, where, write=pq.write_table, **options):
        if "://" not in str(where):
            return write(rows, where, **options)
        write(rows, content := pa.BufferOutputStream(), **options)
        return RemotePath(where).write_bytes(content.getvalue())

    for name in ("read_table", "read_metadata", "read_schema", "ParquetFile"):
        setattr(pq, name, through_client(getattr(pq, name)))
    pq.write_table = write_table
