"""What a table holds cannot make Ebro reach beyond it, and its text stays text."""

import json
import os
import pty
import subprocess
from contextlib import closing

import pyarrow as pa
import pytest

import ebro
import ebro.either
from ebro import DeltaTable, _native
from support import (
    EBRO,
    add,
    age,
    commit,
    field,
    files_under,
    metadata,
    protocol,
    table_of,
    table_with,
)
from tests.cloud import mocks

pytestmark = pytest.mark.on_disk

NOW = {"retain_hours": 0, "force": True, "assume_no_writers": True}
ESCAPES = "\x1b]0;title\x07\x9b2J\u202e"


def removal(uri, **more):
    return {"remove": {"path": uri, "deletionTimestamp": 1, "dataChange": True, **more}}


def lines_of(*actions):
    return "".join(json.dumps(it) + "\n" for it in actions).encode()


@pytest.mark.parametrize("lite", [False, True])
def test_a_log_cannot_have_files_outside_the_table_deleted(path, tmp_path, lite):
    victim = tmp_path / "victim.parquet"
    victim.write_text("mine")
    uris = [
        "../victim.parquet",
        "%2e%2e/victim.parquet",
        "a/../../victim.parquet",
        "up/victim.parquet",
        str(victim),
        victim.as_uri(),
    ]
    vector = {
        "storageType": "p",
        "pathOrInlineDv": victim.as_uri(),
        "sizeInBytes": 1,
        "cardinality": 1,
    }
    table = table_of(
        path, [field("id", "long")], *map(removal, uris), removal("x", deletionVector=vector)
    )
    (path / "up").symlink_to(tmp_path)
    table.vacuum(0, force=True, lite=lite, assume_no_writers=not lite)
    table.checkpoint()
    table.clean_log(0, force=True)
    assert victim.read_text() == "mine"


def test_names_and_values_cannot_have_files_written_outside_it(path, tmp_path):
    name = "../../up"
    table = table_of(path / "t", [field("id", "long"), field(name, "string")], partition_by=[name])
    table.append({"id": [1, 2, 3], name: ["../..", "..", "/"]})
    assert all(it.is_relative_to(path / "t") for it in files_under(tmp_path))
    assert table.count() == 3


def test_a_clone_copies_no_file_that_is_not_data(path, tmp_path):
    (tmp_path / "key.pem").write_text("secret")
    table = table_of(path, [field("id", "long")], add(path, "../key.pem", stats={"numRecords": 1}))
    with pytest.raises(ebro.CorruptTableError, match="key.pem"):
        table.clone(tmp_path / "copy")
    assert files_under(tmp_path / "copy") == []


@pytest.mark.parametrize(
    "uri",
    [
        "{local}",
        "file://{local}",
        "FILE:{local}",
        "http://127.0.0.1:{port}/tables/a.parquet",
        "gs://tables/a.parquet",
        "s3://127.0.0.1:{port}/a.parquet",
        "s3://tables@127.0.0.1/a.parquet",
        "s3://localhost%23/a.parquet",
        "s3://a%0d%0ab/a.parquet",
    ],
)
def test_a_remote_log_leads_to_no_local_file_and_no_other_host(s3, tmp_path, uri):
    local = add(tmp_path, "a.parquet", pa.table({"id": [1]}))
    with closing(mocks.S3()) as other:
        uri = uri.format(local=tmp_path / "a.parquet", port=other.url.rpartition(":")[2])
        vector = {
            "storageType": "p",
            "pathOrInlineDv": uri,
            "offset": 1,
            "sizeInBytes": 9,
            "cardinality": 1,
        }
        ebro.write(s3.uri, {"id": [1]}, storage_options=s3.options)
        (own,) = DeltaTable(s3.uri, storage_options=s3.options).files()
        (first,) = (it for it in s3.objects if it.endswith("0.json"))
        for action in ({"path": uri}, {"path": own, "deletionVector": vector}):
            s3.objects[first.replace("0.json", "1.json")] = mocks.Blob(
                lines_of({"add": local["add"] | action}), 0
            )
            with pytest.raises(ebro.UnsupportedFeatureError, match="the table's own"):
                DeltaTable(s3.uri, storage_options=s3.options).read_arrow()
        assert other.requests == []


def test_a_lite_vacuum_spares_a_table_within_a_remote_one(s3):
    options = {"storage_options": s3.options}
    for uri in (s3.uri, f"{s3.uri}/inner"):
        ebro.write(uri, {"id": [1]}, **options)
    inner = DeltaTable(f"{s3.uri}/inner", **options)
    first = min(it for it in s3.objects if it.endswith("0.json"))
    gone = removal(inner.files()[0].removeprefix(f"{s3.uri}/"))
    s3.objects[first.replace("0.json", "1.json")] = mocks.Blob(lines_of(gone), 0)
    assert DeltaTable(s3.uri, **options).vacuum(0, force=True, lite=True).files == []
    assert len(inner.read_arrow()) == 1


def test_a_vacuum_spares_what_no_writer_would_leave(path):
    (path / "photos").mkdir(parents=True)
    for name in ("thesis.txt", "photos/a.jpg", "in.csv"):
        (path / name).write_text("mine")
    ebro.write(path, {"id": [1]})
    age(path, 30)
    assert DeltaTable(path).vacuum(**NOW).files == []


@pytest.mark.parametrize(
    "name",
    [
        "data.parquet",
        "day=1/part-0.parquet",
        "_SUCCESS",
        "day=1/part-00000-3f2b8c1e-7a4d-4e0b-9c55-0d6e1f2a3b4c.c000.snappy.parquet",
    ],
)
def test_no_table_is_written_over_plain_parquet_files(path, name):
    add(path, name, pa.table({"id": [1]}))
    with pytest.raises(ebro.InvalidArgumentError, match="convert it"):
        ebro.write(path, {"id": [2]})
    with pytest.raises(ebro.InvalidArgumentError, match="convert it"):
        DeltaTable.create(path, pa.schema({"id": pa.int64()}))
    assert files_under(path) == [path / name]


def test_dropping_a_table_spares_one_within_it(tmp_path):
    for place in ("t", "t/archive"):
        ebro.write(tmp_path / place, {"id": [1]})
    before = files_under(tmp_path)
    with pytest.raises(ebro.InvalidArgumentError, match="another within it"):
        ebro.Catalog(tmp_path).drop_table("t")
    assert files_under(tmp_path) == before


def test_credentials_go_to_google_only_encrypted_or_by_leave():
    options = {"base_url": "http://store.invalid", "bearer_token": "secret"}
    with pytest.raises(ebro.InvalidArgumentError, match="allow_http"):
        DeltaTable("gs://tables/t", storage_options=options)


def test_no_secret_is_shown():
    assert "secret" not in repr(ebro.either.DeltaTable("s3://key:secret@tables/t?sig=secret"))
    options = {"proxy_url": "me:secret@proxy:1"}
    assert _native.without_secrets(b"s3://tables/t", options) == {}


def test_reports_and_errors_hold_no_control_characters(path):
    table = table_with(path, {"id": [1]})
    table.alter.set_properties({"note": ESCAPES})
    commit(path, 2, add(path, ESCAPES))
    with pytest.raises(ebro.DeltaError) as failure:
        table.read_arrow()
    for text in (str(table.diff(0, 1)), str(failure.value), str(table.verify())):
        assert r"\x1b]0;title\x07\x9b2J\u202e" in text


@pytest.mark.parametrize("form", ["table", "csv", "excel-csv", "json"])
@pytest.mark.parametrize("verb", ["read", "schema", "history", "files"])
def test_a_terminal_gets_none_in_any_format(path, verb, form):
    rows = add(path, ESCAPES, pa.table({ESCAPES: [ESCAPES]}))
    commit(
        path,
        0,
        {"commitInfo": {"operation": ESCAPES}},
        protocol(),
        metadata([field(ESCAPES, "string")]),
        rows,
    )
    screen, terminal = pty.openpty()
    subprocess.run([EBRO, verb, path, "--format", form], stdout=terminal, check=True)
    shown = os.read(screen, 4000).decode()
    assert "title" in shown
    assert shown.replace("\r\n", "").isprintable()
