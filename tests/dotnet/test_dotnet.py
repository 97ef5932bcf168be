"""The C# binding. Program.cs does the work, and this checks what it leaves."""

import collections
import subprocess

import pytest

from ebro import DeltaTable
from support import table_with, values
from tests.cloud import servers
from tests.dotnet.programs import built


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program, rows = built("tests/dotnet/Tests"), tmp_path_factory.mktemp("rows")
    table_with(rows, {"id": list(range(1001)), "writer": [it // 100 for it in range(1001)]})

    def run(scenario, path, options):
        words = [*program, scenario, rows, path, *(f"{k}={v}" for k, v in options.items())]
        subprocess.run(words, check=True, env=servers.clean_environment(), timeout=120)
        return DeltaTable(path, storage_options=options)

    return run


def test_two_appends_to_a_new_path_and_merges_on_azurite(run):
    with servers.running("az") as server:
        table = run("append-and-merge", f"{server.root}/new", server.options)
        assert values(table) == [*range(4, 25)]
        assert values(table, filters="writer = 77") == [15, 16, 17]


def test_ten_appenders_on_minio(run):
    with servers.running("s3") as server:
        table = run("ten-appenders", f"{server.root}/new", server.options)
        assert collections.Counter(values(table, "writer")) == {
            **dict.fromkeys(range(10), 100),
            10: 1,
        }


def test_save_modes_and_exceptions(run, tmp_path):
    table = run("misuse", tmp_path / "table", {})
    assert (values(table), table.metadata.description) == ([0, 1, 7], None)


def test_the_example(tmp_path):
    table_with(tmp_path / "from", {"id": [1, 2]})
    words = [*built("examples/dotnet/Example"), tmp_path / "from", tmp_path / "to"]
    assert subprocess.check_output(words, text=True) == "Inserted 2 rows and updated 0.\n"
