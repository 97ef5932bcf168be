"""Every example runs: the programs in examples/, and the fenced blocks of the docs."""

import gzip
import os
import re
import subprocess
import sys
import textwrap
from datetime import UTC, date, datetime
from pathlib import Path
from types import ModuleType, SimpleNamespace

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import ebro
from documents import PAGES, Block, blocks, prose
from support import EBRO, ROOT, log_file

EXAMPLES = ROOT / "examples"
NOT_RUN_HERE = ("demo.py", "ray_jobs.py", "spark_source.py")
# Programs that another suite runs. A block may be an excerpt of one.
PROGRAMS = {
    "python": ["catalog.py", "ray_jobs.py", "spark_source.py"],
    "c": ["copy_table.c"],
    "cpp": ["cmake/main.cc"],
    "csharp": ["dotnet/Program.cs"],
}
SET_UP = re.compile(r"(\./dev (?!ebro\b)|pip install |cmake )")
UNMOCKED = re.compile(r"\b(?!s3://lake\b|file:|memory:)\w+://")

ROWS = pa.table(
    {"id": [7, 8], "item": ["tea", "mate"], "price": [3.0, 4.5], "day": [date(2026, 3, 1)] * 2}
)
CSV = "id,item,price,day\n9,cocoa,5.5,2026-03-02\n"
JSON = '{"id": 10, "item": "tea", "price": 3.5, "day": "2026-03-03"}\n'


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def with_orders(**properties):
    """The names that docs/python.md says the topic pages take for granted."""
    properties = {f"delta.{key}": value for key, value in properties.items()}
    ebro.write("orders", ROWS, table_properties=properties)
    orders = ebro.DeltaTable("orders")
    return {"ebro": ebro, "pa": pa, "pc": pc, "pl": pl, "orders": orders, "rows": ROWS}


def for_readme():
    save("more.csv", "id,item\n4,tisane\n")
    return {}


def for_python():
    save("more.csv", CSV)
    os.mkdir("scratch")
    names = with_orders()
    created = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
    os.utime(log_file("orders", 0), (created, created))
    return names | {"duckdb": duckdb}


def for_files():
    for name in ("jan.csv", "feb.csv.gz", "exports/jan.csv.gz"):
        save(name, CSV)
    save("feb.tsv", CSV.replace(",", "\t"))
    save("exports/mar.jsonl.gz", JSON)
    return {"ebro": ebro}


def for_row_changes():
    save("today.csv", CSV)
    save("events.csv", "id,price,gone\n7,,true\n9,6,false\n11,2,false\n")
    return with_orders() | {"events": ROWS.append_column("gone", [[False, True]])}


def for_change_feed():
    names = with_orders(enableChangeDataFeed=True)
    names["orders"].update({"price": 2})
    names["orders"].delete("id = 7")
    return names


def for_streams():
    ebro.write("raw", ROWS)
    ebro.write("customers", [{"id": 1, "lsn": 1}])
    save("events.jsonl", '{"id": 1, "lsn": 3, "op": "delete"}\n')
    return with_orders() | {
        "read_from": lambda position: [(ROWS, position + 2)],
        "customers": ebro.DeltaTable("customers"),
        "events": [{"id": 2, "lsn": 2, "op": "insert"}],
    }


def for_storage():
    endpoint, key, secret = (
        os.environ[f"AWS_{it}"] for it in ("ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    )
    lease = SimpleNamespace(key=key, secret=secret, until=datetime(2100, 1, 1, tzinfo=UTC))
    return with_orders() | {
        "endpoint": endpoint,
        "key": key,
        "secret": secret,
        "vault": SimpleNamespace(lease=lambda _: lease),
        "queue": [SimpleNamespace(rows=ROWS, ack=print, retry=print)],
    }


def for_upkeep():
    """A history as long as that of the sample output."""
    names = with_orders(enableDeletionVectors=True)
    names["orders"].append([{"id": 9, "customer": 4711, "country": "ES"}], schema_mode="merge")
    for price in range(63):
        names["orders"].update({"price": price}, "id = 9")
    os.makedirs("events/code=007")
    pq.write_table(ROWS, "events/code=007/part.parquet")
    return names


# Each makes a page's files, and returns its names. Any other page starts with nothing.
PREPARE = {
    "README": for_readme,
    "catalogs": with_orders,
    "change-feed": for_change_feed,
    "cli": for_files,
    "clusters": with_orders,
    "concurrency": with_orders,
    "files": for_files,
    "filters": with_orders,
    "insight": for_upkeep,
    "memory": for_python,
    "python": for_python,
    "row-changes": for_row_changes,
    "schemas": lambda: {"ebro": ebro, "pa": pa},
    "storage": for_storage,
    "streams": for_streams,
    "upkeep": for_upkeep,
    "write-modes": with_orders,
}


def is_excerpt(block):
    count = block.text.count("\n")
    for name in PROGRAMS.get(block.language, []):
        lines = (EXAMPLES / name).read_text().splitlines(keepends=True)
        runs = ("".join(lines[first : first + count]) for first in range(len(lines)))
        if block.text in map(textwrap.dedent, runs):
            return True
    return False


def is_to_run(block):
    """False for a block that something else answers for. One that nothing does is a failure."""
    if block.language == "text" or is_excerpt(block):
        return False
    assert block.language in ("python", "sh"), "neither runnable nor an excerpt of an example"
    if block.language == "sh":
        commands = re.findall(r"^ *([^#\s].*)", block.text.replace("\\\n", ""), re.M)
        set_up = [it for it in commands if SET_UP.match(it)]
        if set_up:
            assert set_up == commands, "set-up commands need a block of their own"
            return False
    assert not UNMOCKED.search(re.sub(r"  # .*", "", block.text)), "only s3://lake has a mock"
    return True


@pytest.fixture
def surroundings(tmp_path, monkeypatch, s3, configure):
    """An empty directory, the command on the path, and the mock as the only store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{EBRO.parent}")
    s3.root = "/lake"
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.options["access_key_id"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.options["secret_access_key"])


@pytest.mark.usefixtures("surroundings")
@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.stem)
def test_the_blocks_of_a_page_run(page, monkeypatch):
    assert not re.search(r"^[ >]*(```|~~~)", prose(page), re.M), "a fence is not closed"
    module = ModuleType("page")  # Dataclasses look their module up.
    monkeypatch.setitem(sys.modules, module.__name__, module)
    vars(module).update(PREPARE.get(page.stem, dict)())
    for block in blocks(page):
        print(f"{page.name}:{block.line}")
        if not is_to_run(block):
            continue
        if block.language == "python":
            exec(compile("\n" * block.line + block.text, page, "exec"), vars(module))
        else:
            script = block.text.replace("./dev ebro", "ebro")
            subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True, timeout=60)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "ebro read orders\n"),
        ("console", "$ ebro read orders\n"),
        ("cpp", "int nowhere;\n"),
        ("sh", "pip install ebro\nebro read orders\n"),
        ("sh", "ebro read gs://lake/orders\n"),
    ],
)
def test_a_block_that_nothing_would_run_is_refused(language, text):
    with pytest.raises(AssertionError):
        is_to_run(Block(1, language, text))


@pytest.mark.parametrize(
    "name", sorted(it.name for it in EXAMPLES.glob("*.py") if it.name not in NOT_RUN_HERE)
)
def test_an_example_runs(name):
    subprocess.run([sys.executable, EXAMPLES / name], check=True, timeout=300)
