"""First inputs for the fuzzers, from the tables that the tests write."""

import ast
import hashlib
import io
import json
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import ebro
import ebro.jobs

ROOT = Path(__file__).parents[2]
SUITES = ["features", "files", "filters", "log", "partitions", "schemas", "statistics", "variant"]
LARGEST = 24_000
MOST = 150  # For each target.


def without_checksums(file):
    """A fuzzer cannot get a changed page past its checksum, and seldom past its codec."""
    rows = pq.read_table(file, partitioning=None).slice(0, 60)
    deltas = {it.name: "DELTA_BINARY_PACKED" for it in rows.schema if pa.types.is_integer(it.type)}
    for options in (
        {"write_page_index": True, "max_rows_per_page": 16},
        {"use_dictionary": False, "data_page_version": "2.0"},
        {
            "use_dictionary": False,
            "column_encoding": deltas,
        },
    ):
        written = io.BytesIO()
        pq.write_table(rows, written, compression="none", store_schema=False, **options)
        yield written.getvalue()


def from_action(kind, action):
    if kind == "metaData":
        yield "schema", action["schemaString"]
    if kind == "add":
        yield "path", action["path"]
        yield "statistics", action.get("stats") or ""
        for value in action["partitionValues"].values():
            yield "partition_value", value or ""
        if vector := action.get("deletionVector"):
            yield "deletion_vector", vector["pathOrInlineDv"]


def from_file(file):
    content = file.read_bytes()
    if file.name == f"{0:020}.json":
        later = (file.with_name(f"{1:020}.{it}") for it in ("json", "crc"))
        yield "log", b"\0".join([content, *(it.read_bytes() for it in later if it.exists())])
    if file.suffix == ".parquet":
        target = "checkpoint" if ".checkpoint." in file.name else "parquet"
        yield target, content
        yield from ((target, it) for it in without_checksums(file))
    elif ".checkpoint." in file.name:
        yield "checkpoint", content
    elif file.suffix == ".bin":
        yield "deletion_vector", content[5 : 5 + int.from_bytes(content[1:5])]
    elif file.parent.name == "_delta_log":
        yield "snappy", pa.compress(content, "snappy", asbytes=True)
        for line in content.splitlines():
            for kind, action in json.loads(line).items():
                yield from from_action(kind, action)
    elif file.suffix in (".csv", ".tsv", ".json", ".jsonl"):
        yield "text", content


def texts_in(suite):
    nodes = ast.walk(ast.parse((ROOT / f"tests/python/test_{suite}.py").read_text()))
    return [it.value for it in nodes if isinstance(it, ast.Constant) and isinstance(it.value, str)]


def from_the_api(path):
    # The columns of the tests of filters, and those that the target has in their place.
    kinds = {"id": "bigint", "n": "int", "x": "double", "d": "decimal", "s": "string"}
    kinds |= {"t": "timestamp", "r": "struct", "l": "array", "m": "map"}
    for text in texts_in("filters"):
        words = re.split(r"\b", text)
        yield "expression", "".join(f"c_{kinds[it]}" if it in kinds else it for it in words)
    for kind in ("tinyint", "smallint", "float", "wide", "binary", "boolean", "date", "ntz"):
        yield "expression", f"c_{kind} IS NULL OR cast(c_{kind} AS string) IN ('1', :p)"
    yield "expression", " OR ".join(f"c_int={n} AND c_tinyint<{n % 3}" for n in range(66))
    yield "expression", "WHEN MATCHED AND s.a THEN UPDATE SET a = s.a + 1, b.c = DEFAULT"
    for text in ['{"a":[1,-2.50,1e300,null,true],"b":{"c":"text"}}', *texts_in("variant")]:
        with suppress(ebro.DeltaError):
            (value,) = ebro.variant_from_json([text]).to_pylist()
            yield "variant", text
            yield "variant", bytes([len(value["metadata"])]) + value["metadata"] + value["value"]
    for where in ("c_int > 1", [("c_string", "in", ["a"])], pc.field("c_int") == 1):
        yield "plan", ebro.WritePlan("overwrite", replace_where=where).to_json()
    ebro.write(path, {"id": [1]})
    yield "plan", json.dumps(ebro.DeltaSource(path).offset)
    table = ebro.jobs.Table(path)
    _, tasks = table.plan_scan(1)
    yield "plan", tasks[0][0]
    job = table.plan_write(pa.schema({"id": pa.int64()}), ebro.WritePlan())
    yield "plan", job.write(0, {"id": [2]})


def everything(directory):
    suites = [f"tests/python/test_{it}.py" for it in SUITES]
    words = [sys.executable, "-m", "pytest", f"--basetemp={directory}/tests", *suites]
    subprocess.run(words, cwd=ROOT, check=True)
    yield from from_the_api(directory / "table")
    for file in sorted([*directory.rglob("*"), *(ROOT / "tests/stored").rglob("*")]):
        # Some tests write files that are damaged on purpose.
        with suppress(Exception):
            if file.is_file() and file.stat().st_size <= LARGEST:
                yield from from_file(file)


def write(corpus):
    seeds = {}
    with tempfile.TemporaryDirectory() as directory:
        for target, seed in everything(Path(directory)):
            content = seed.encode(errors="replace") if isinstance(seed, str) else seed
            if len(content) <= LARGEST:
                seeds.setdefault(target, {})[hashlib.sha1(content).hexdigest()] = content
    for target, by_name in seeds.items():
        (corpus / target).mkdir(parents=True)
        for name in sorted(by_name)[: MOST * 4 if target == "expression" else MOST]:
            (corpus / target / name).write_bytes(by_name[name])
