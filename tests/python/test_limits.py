"""Past a limit of docs/limits.md, the refusal is clear, and needs little memory and time."""

import json
import resource
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from support import (
    EBRO,
    add,
    commit,
    field,
    log_file,
    metadata,
    protocol,
    run_python,
    table_of,
    table_with,
    tuples,
)

pytestmark = pytest.mark.on_disk

# Seconds of a processor, which a busy machine does not add to.
CAPS = {resource.RLIMIT_CPU: 20, resource.RLIMIT_DATA: 3 << 30}


def refusal(*words):
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    words = [EBRO, *map(str, words), "--threads=2"]
    done = subprocess.run(words, preexec_fn=cap, capture_output=True, text=True, timeout=300)
    assert (done.returncode, len(done.stderr) < 2000) == (1, True), done.stderr[:2000]
    return done.stderr


def refusal_in_python(path, call):
    code = f"""
        import functools, operator, resource, sys, ebro, pyarrow as pa, pyarrow.compute as pc
        for kind, most in {CAPS}.items():
            resource.setrlimit(kind, (most, most))
        path = sys.argv[1]
        try:
            {call}
        except ebro.DeltaError as error:
            print(error)
    """
    return run_python(code, path)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("'NOT ' * 100_000 + 'true'", "nests more than 200 deep"),
        ("'abs(' * 100_000 + 'id' + ')' * 100_000", "nests more than 200 deep"),
        ("'id' + ' + 1' * 100_000", "nests more than 200 deep"),
        ("'(' * 100_000 + 'id' + ' + 1)' * 100_000", "nests more than 200 deep"),
        ("'cast(id AS ' + 'array<' * 100_000", "nests more than 200 deep"),
        ("'nullif(' * 60 + 'id' + ', 1)' * 60", "more than 200000 parts"),
        ("'id IN (' + '1,' * 50_000_000", "more than 2,100,000 words"),
        ("functools.reduce(operator.or_, [pc.field('id') == 1] * 10_001)", "more than 10000 deep"),
        ("'/* ' * 500_000", "expected a value"),
    ],
)
def test_an_expression(path, where, message):
    ebro.write(path, {"id": [1]})
    assert message in refusal_in_python(path, f"ebro.DeltaTable(path).count({where})")


def nested(depth):
    kind = "long"
    for _ in range(depth):
        kind = {"type": "array", "elementType": kind, "containsNull": True}
    return kind


def test_the_nesting_of_a_schema(path):
    assert table_of(path, [field("a", nested(99))]).count() == 0
    commit(path, 0, protocol(), metadata([field("a", nested(101))]))
    assert "nest more than 100 deep" in refusal("count", path)
    deep = "functools.reduce(lambda it, _: pa.list_(it), range(101), pa.int8())"
    call = f"ebro.DeltaTable.create(path + '2', pa.schema({{'a': {deep}}}))"
    assert "Recursion level" in refusal_in_python(path, call)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda: "[" * 1_000_000 + "]" * 1_000_000, "nests more than 400 deep"),
        (lambda: "[" + "0," * 5_000_000 + "0]", "more than 4,000,000 values"),
        (lambda: '"' + "x" * (256 << 20) + '"', "longer than 256 MiB"),
    ],
    ids=["nesting", "values", "length"],
)
def test_a_line_of_the_log(path, value, message):
    table_of(path, [field("id", "long")])
    log_file(path, 1).write_text('{"txn":{"appId":"a","version":1,"more":' + value() + "}}\n")
    assert message in (said := refusal("count", path))
    assert log_file(path, 1).name in said
    log_file(path, 1).unlink()


def test_no_commit_is_written_that_could_not_be_read(path):
    ebro.write(path, {"id": [1]})
    call = "ebro.write(path, {'id': [2]}, commit_metadata={'a': 'x' * (256 << 20)})"
    assert "more than 256 MiB" in refusal_in_python(path, call)
    assert ebro.DeltaTable(path).version == 0


def test_columns(path, tmp_path):
    names = [f"c{it}" for it in range(32_769)]
    message = "more than 32,768 columns"
    commit(path, 0, protocol(), metadata([field(it, "long") for it in names]))
    assert message in refusal("count", path)
    (tmp_path / "a.csv").write_text(",".join(names) + "\n" + "1," * 32_768 + "1\n")
    assert message in refusal("write", tmp_path / "new", tmp_path / "a.csv")
    (tmp_path / "a.json").write_text(json.dumps(dict.fromkeys(names, 1)))
    assert "10000" in refusal("write", tmp_path / "new", tmp_path / "a.json").replace(",", "")
    call = "ebro.write(path + '2', pa.table({str(it): [1] for it in range(40_000)}))"
    assert message in refusal_in_python(path, call)


def test_10000_columns_are_ordinary(path):
    rows = pa.table({f"c{it}": [it] for it in range(10_000)})
    table = table_with(path, rows, **{"columnMapping.mode": "name"})
    table.append(
        rows.select(rows.column_names[::-1]).append_column("z", [[1]]), schema_mode="merge"
    )
    assert [it[-2:] for it in tuples(table)] == [(9999, 1), (9999, None)]


def test_a_record_of_a_file(path, tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,a\n2," + "x" * (600 << 20))
    assert "256" in refusal("write", path, tmp_path / "a.csv")
    (tmp_path / "a.csv").unlink()
    (tmp_path / "a.json").write_text('{"a":' * 100_000 + "1" + "}" * 100_000)
    assert "deep" in refusal("write", path, tmp_path / "a.json")


def test_the_nesting_of_a_variant(path):
    assert "deep" in refusal_in_python(path, "ebro.variant_from_json(['[' * 10**5 + ']' * 10**5])")


@pytest.mark.parametrize("codec", ["none", "snappy", "zstd", "gzip"])
def test_the_size_that_a_page_claims(path, codec):
    # Enough rows that the page's size takes four bytes, in which it can claim 128 MiB.
    rows = pa.table({"id": pa.repeat(0, 140_000)})
    options = {"compression": codec, "use_dictionary": False, "max_rows_per_page": 1 << 20}
    options |= {"data_page_size": 1 << 22}
    table_of(path, [field("id", "long")], add(path, "a.parquet", rows, write=options))
    content = bytearray((path / "a.parquet").read_bytes())
    content[7:11] = b"\xfe\xff\xff\x7f"
    (path / "a.parquet").write_bytes(content)
    assert "claims more bytes than it can hold" in refusal("read", path)


def test_the_sizes_that_a_footer_and_a_log_claim(path):
    vector = {"storageType": "p", "pathOrInlineDv": "a.parquet", "offset": 1, "cardinality": 1}
    masked = add(
        path, "a.parquet", pa.table({"id": [1]}), deletionVector=vector | {"sizeInBytes": 2**31 - 1}
    )
    table_of(path, [field("id", "long")], masked, features=["deletionVectors"])
    assert "a.parquet is too short" in refusal("read", path)
    pq.write_table(pa.table({"id": [1]}), path / "a.parquet")
    with (path / "a.parquet").open("ab") as file:
        file.write(b"\xff\xff\xff\xffPAR1")
    assert "its footer is larger than itself" in refusal("read", path)
