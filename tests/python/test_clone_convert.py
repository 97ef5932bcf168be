"""New tables from other tables, and from directories of Parquet files."""

import datetime as dt
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import as_path, files_under, refused, table_with, tuples, values


@pytest.fixture
def source(path):
    rows = {"id": range(8), "p": ["m n", "5%"] * 4}
    table = table_with(path, rows, "p", enableDeletionVectors=True, enableRowTracking=True)
    table.update({"id": 10}, "id = 0", app_transaction=("job", 3))
    table.alter.add_constraint("small", "id < 100")
    return table


@pytest.mark.parametrize("shallow", [False, True])
def test_a_clone_goes_its_own_way(source, path, shallow):
    target, rows = path.parent / "the clone", tuples(source)
    planned = source.clone(target, shallow=shallow, dry_run=True)
    assert files_under(target) == []
    report = source.clone(target, shallow=shallow)
    assert (report.rows, report.files, report.bytes) == (8, planned.files, planned.bytes)
    assert report.bytes_copied == (0 if shallow else report.bytes)
    clone = DeltaTable(target)
    assert (clone.version, tuples(clone), clone.protocol) == (0, rows, source.protocol)
    assert clone.metadata.id != source.metadata.id
    assert (set(clone.files()) == set(source.files())) == shallow
    assert clone.append({"id": [11]}, app_transaction=("job", 3)).skipped
    with pytest.raises(ebro.ConstraintViolationError):
        clone.append({"id": [100]})

    before = files_under(path)
    clone.delete("id = 1")
    clone.append({"id": [12], "p": ["5%"]})
    assert len(set(clone.read_arrow(row_ids=True)["_row_id"].to_pylist())) == 8
    clone.optimize()
    clone.vacuum(0, force=True, assume_no_writers=True)
    assert (files_under(path), tuples(source)) == (before, rows)
    assert values(clone) == [2, 3, 4, 5, 6, 7, 10, 12]
    assert clone.verify(deep=True).problems == []


@pytest.mark.on_disk
def test_a_deep_clone_of_a_shallow_one_needs_neither(source, path, tmp_path):
    source.clone(tmp_path / "shallow", shallow=True)
    DeltaTable(tmp_path / "shallow").clone(tmp_path / "deep")
    rows = tuples(source)
    shutil.rmtree(path)
    shutil.rmtree(tmp_path / "shallow")
    assert tuples(DeltaTable(tmp_path / "deep")) == rows


def test_an_earlier_version_goes_to_another_store(source, path, tmp_path):
    target = f"memory://{tmp_path.name}"
    with pytest.raises(ebro.InvalidArgumentError, match="deep"):
        source.clone(target, shallow=True)
    source.clone(target, 0)
    assert values(target) == list(range(8))
    with refused(path, ebro.TableExistsError, "another path"):
        DeltaTable(target).clone(path)


@pytest.mark.parametrize("shallow", [False, True])
def test_a_missing_file_leaves_no_clone(source, path, shallow):
    as_path(source.files()[-1]).unlink()
    with refused(path.parent / "clone", ebro.DeltaError, r"\.parquet"):
        source.clone(path.parent / "clone", shallow=shallow)


def test_a_clone_goes_only_where_nothing_is(source, path):
    put(path.parent, "mine/notes/a", {"id": [1]})
    with refused(path.parent / "mine", ebro.InvalidArgumentError, "already holds notes/a"):
        source.clone(path.parent / "mine")


def put(path, name, rows, **options):
    file = as_path(path) / name
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(rows), file, **options)


def test_files_of_every_type_stay_as_they_are(path):
    rows = generate.table(3, 3000)
    put(path, "a.parquet", rows.slice(0, 1000), row_group_size=300)
    put(path, "more/b c+d", rows.slice(1000), compression="zstd")
    for name in ("_SUCCESS", ".a.parquet.crc"):
        (as_path(path) / name).write_text("x")
    before = files_under(path)
    assert ebro.convert(path, dry_run=True).rows == 3000
    assert files_under(path) == before
    assert ebro.convert(path).files == 2
    table = DeltaTable(path)
    generate.assert_same(table.read_arrow(), rows)
    assert len(table.files("id = 7")) == 1
    assert table.verify(deep=True).problems == []
    with refused(path, ebro.TableExistsError, "already"):
        ebro.convert(path)


def test_hive_directories_become_partitions(path):
    put(path, "day=2026-01-01/code=007/n=1/city=San%20Jos%C3%A9/a.parquet", {"id": [1]})
    put(path, "day=2026-01-02/code=12/n=-2/city=a%2Fb/a.parquet", {"id": [2], "new": [0.5]})
    put(path, "day=__HIVE_DEFAULT_PARTITION__/code=9/n=3/city=/a.parquet", {"id": [3]})
    ebro.convert(path, {"n": "smallint"})
    table = DeltaTable(path)
    assert table.metadata.partition_columns == ["day", "code", "n", "city"]
    assert table.schema.field("n").type == pa.int16()
    assert tuples(table) == [
        (1, None, dt.date(2026, 1, 1), "007", 1, "San José"),
        (2, 0.5, dt.date(2026, 1, 2), "12", -2, "a/b"),
        (3, None, None, "9", 3, None),
    ]
    table.delete("id = 1")
    assert table.vacuum(0, force=True).files_deleted == 1


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({}, "no Parquet files"),
        ({"a": {"id": [1]}, "b": {"id": ["x"]}}, "b: 'id' is string here and bigint"),
        ({"p=1/a": {"id": [1]}, "b": {"id": [2]}}, "all files must agree"),
        ({"a": {"at": pa.array([1], pa.timestamp("ns"))}}, r"timestamp\[ns\]"),
        ({"a": {"took": pa.array([5], pa.duration("s"))}}, "'took' is a duration"),
        ({"a": {"id": [1]}, "notes.csv": None}, "must be Parquet.*notes.csv"),
        ({"a": {"id": [1]}, "_spark_metadata/0": None}, "_spark_metadata"),
        ({"a": {"id": [1]}, "t/_delta_log/0.json": None}, "t/_delta_log"),
    ],
)
def test_convert_refusals(path, files, why):
    for name, rows in files.items():
        put(path, name, rows or {"x": [1]})
        if rows is None:
            (as_path(path) / name).write_text("id\n1\n" * 10)
    with refused(path, ebro.DeltaError, why):
        ebro.convert(path)


def test_a_part_of_a_table_is_not_converted(path):
    table_with(path, {"id": [1], "a": [1], "b": [2]}, ["a", "b"])
    with refused(path, ebro.InvalidArgumentError, "part of the table"):
        ebro.convert(path / "a=1/b=2")


@pytest.mark.on_disk
def test_a_link_is_not_passed_over(path, tmp_path):
    put(path, "p=1/a.parquet", {"id": [1]})
    put(tmp_path, "elsewhere/a.parquet", {"id": [2]})
    (path / "p=2").symlink_to(tmp_path / "elsewhere")
    with refused(path, ebro.InvalidArgumentError, "p=2 is a symbolic link"):
        ebro.convert(path)


def test_a_shallow_clone_outlives_a_vacuum_of_its_source(path, masks):
    source = table_with(path / "source", {"id": [1, 2, 3]}, enableDeletionVectors=masks)
    source.delete("id = 1")
    source.clone(path / "clone", shallow=True)
    source.overwrite({"id": [4]})
    source.vacuum(0, force=True)
    assert values(path / "clone") == [2, 3]
    catalog = ebro.Catalog(path)
    with pytest.raises(ebro.InvalidArgumentError, match="has a shallow clone"):
        catalog.drop_table("source")
    catalog.drop_table("clone")
    assert len(source.vacuum(0, force=True).files) == 1 + masks
    assert not [it for it in files_under(path) if "_ebro_clones" in str(it)]


@pytest.mark.on_disk
def test_a_vacuum_spares_the_files_of_a_clone_that_is_yet_to_commit(path):
    source = table_with(path / "source", {"id": [1]})
    (path / "clone").mkdir()
    (path / "clone/_delta_log").symlink_to("nowhere")  # The commit fails.
    with pytest.raises(ebro.DeltaError):
        source.clone(path / "clone", shallow=True)
    source.overwrite({"id": [2]})
    assert source.vacuum(0, force=True).files == []
    assert len(source.vacuum(0, force=True, assume_no_writers=True).files) == 1
    assert not [it for it in files_under(path) if "_ebro_clones" in str(it)]


@pytest.mark.on_disk
def test_no_shallow_clone_is_made_if_its_record_fails(path):
    source = table_with(path / "source", {"id": [1]})
    (path / "source/_ebro_clones").write_text("in the way")
    with refused(path, ebro.DeltaError, "_ebro_clones"):
        source.clone(path / "clone", shallow=True)
