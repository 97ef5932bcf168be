"""Tables by name, in a warehouse."""

import pickle
import subprocess

import pyarrow as pa
import pytest

import ebro
from ebro import Catalog, DeltaTable, InvalidArgumentError, TableExistsError, TableNotFoundError
from support import EBRO, files_under, tuples, values

DEFINITION = {"description": "kept", "table_properties": {"owner": "sales"}}


@pytest.fixture
def catalog(path):
    return Catalog(path)


def test_namespaces_and_tables_come_and_go(catalog, path):
    assert (catalog.list_namespaces(), catalog.list_tables()) == (["default"], [])
    catalog.create_namespace("Empty")
    catalog.create_namespace("empty")
    for name in ("Orders", "sales.orders", "sales.items"):
        catalog.save_as_table(name, {"id": [1], "day": [2]}, partition_by="day")
    assert catalog.list_namespaces() == ["default", "empty", "sales"]
    assert [catalog.list_tables(it) for it in ("default", "sales")] == [
        ["orders"],
        ["items", "orders"],
    ]
    assert values(catalog.table("default.ORDERS")) == values(path / "sales.db/items") == [1]

    with pytest.raises(InvalidArgumentError, match="has the table items"):
        catalog.drop_namespace("sales")
    ebro._native.finish_background_work()
    for name in ("orders", "sales.orders", "sales.items"):
        catalog.drop_table(name)
        for call in (catalog.table, catalog.drop_table):
            with pytest.raises(TableNotFoundError):
                call(name)
    catalog.drop_namespace("sales")
    catalog.drop_namespace("empty")
    assert (catalog.list_namespaces(), files_under(path)) == (["default"], [])


@pytest.mark.on_disk
@pytest.mark.parametrize(
    "name",
    [
        "",
        ".",
        "..",
        "../out",
        "/tmp/out",
        "a/b",
        "a.b.c",
        "a.",
        "_delta_log",
        "%2e%2e",
        "a\0",
        "s3://b/t",
        "link",
        "linked.t",
    ],
)
def test_a_name_never_leaves_the_warehouse(catalog, path, tmp_path, name):
    for table in ("out", "out/t"):
        ebro.write(tmp_path / table, {"id": [1]})
    path.mkdir()
    for link in ("link", "linked.db"):
        (path / link).symlink_to(tmp_path / "out")
    before = files_under(tmp_path / "out")
    for call in (
        catalog.table,
        catalog.drop_table,
        lambda it: catalog.save_as_table(it, {"id": [2]}, "append"),
    ):
        with pytest.raises(InvalidArgumentError):
            call(name)
    assert files_under(tmp_path / "out") == before


def test_save_as_table_keeps_the_definition_unless_asked(catalog):
    catalog.save_as_table("t", {"id": [1]}, **DEFINITION)
    before = (table := catalog.table("t")).metadata
    with pytest.raises(TableExistsError):
        catalog.save_as_table("t", {"id": [2]})
    assert catalog.save_as_table("t", {"id": [2]}, "ignore").skipped
    catalog.save_as_table("t", {"id": [3]}, "overwrite")
    assert (values(table), table.metadata) == ([3], before)
    with pytest.raises(ebro.SchemaMismatchError):
        catalog.save_as_table("t", {"other": ["a"]}, "overwrite")
    catalog.save_as_table("t", {"other": ["a"]}, "overwrite", overwrite_schema=True)
    assert (tuples(table), table.metadata) == ([("a",)], before)


def test_write_to(catalog):
    writer, rows = catalog.write_to("t"), {"id": [1, 2], "day": [1, 2]}
    for call in (
        writer.replace,
        writer.append,
        writer.overwrite_partitions,
        lambda it: writer.overwrite(it, "true"),
    ):
        with pytest.raises(TableNotFoundError):
            call(rows)
    writer.create(rows, partition_by="day", **DEFINITION)
    with pytest.raises(TableExistsError):
        writer.create(rows)
    writer.append({"id": [3], "day": [3]})
    writer.overwrite_partitions({"id": [4], "day": [1]})
    writer.overwrite({"id": [5], "day": [2]}, "day = :day", params={"day": 2})
    assert values(catalog.table("t")) == [3, 4, 5]
    for call in (writer.replace, writer.create_or_replace):
        before = catalog.table("t").metadata
        call({"other": ["a"]})
        after = catalog.table("t").metadata
        assert (after.description, after.properties, after.partition_columns) == (None, {}, [])
        assert after.id != before.id


def test_names_work_wherever_paths_do(catalog):
    named = {"catalog": catalog}
    table = catalog.create_table("a.raw", pa.schema({"id": pa.int64()}))
    ebro.write("a.raw", {"id": [1]}, storage_options=named)
    ebro.follow("a.raw", "b.clean", storage_options=named)
    table.clone("copy")
    assert (
        values(DeltaTable("b.clean", storage_options=named)) == values(catalog.table("copy")) == [1]
    )
    assert values(pickle.loads(pickle.dumps(table))) == [1]
    assert table.scan_polars(version=0).collect().is_empty()


def test_a_catalog_pickles_without_its_secrets():
    options = {"aws_secret_access_key": "S3CRET", "aws_region": "eu-north-1"}
    for catalog in (Catalog("s3://b/w", options), Catalog("http://127.0.0.1:1", options, "S3CRET")):
        assert b"S3CRET" not in pickle.dumps(catalog)
        assert b"eu-north-1" in pickle.dumps(catalog)


@pytest.mark.on_disk
def test_the_command_line(path, tmp_path):
    def run(*words):
        return subprocess.check_output([EBRO, *words, "--catalog", path], text=True).split()

    (file := tmp_path / "rows.csv").write_text("id\n1\n2\n")
    run("create-namespace", "sales")
    run("write", "sales.orders", file)
    assert run("count", "sales.orders") == ["2"]
    assert [it.strip('"') for it in run("namespaces") + run("tables", "sales")] == [
        "name",
        "default",
        "sales",
        "name",
        "orders",
    ]
    run("drop-table", "sales.orders")
    run("drop-namespace", "sales")
    assert list(path.iterdir()) == []
