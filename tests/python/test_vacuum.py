"""What a vacuum deletes, and above all what it does not."""

import json
import os
import time

import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import (
    add,
    age,
    as_path,
    field,
    files_under,
    interrupted_by,
    refused,
    table_of,
    table_with,
    values,
)

NOW = {"retain_hours": 0, "force": True}


def data_files(path):
    return {str(file) for file in files_under(path) if "_delta_log" not in str(file)}


@pytest.mark.case(42)
@pytest.mark.parametrize("lite", [False, True])
def test_exactly_the_old_files_go(path, lite):
    keys = ["m n", "m~n", "2026-01-01 12:30:00", "5%20", "a+b", "é/x", None]
    table = table_with(path, {"id": range(7), "p": keys}, "p")
    old = data_files(path)
    size = sum(as_path(file).stat().st_size for file in old)
    table.overwrite({"id": range(7, 14), "p": keys})
    assert table.vacuum(lite=lite).files == []
    planned = table.vacuum(**NOW, dry_run=True, lite=lite)
    assert (table.version, data_files(path)) == (1, old | set(table.files()))

    report = table.vacuum(**NOW, lite=lite)
    assert {f"{path}/{name}" for name in report.files} == old
    assert (report.files, report.files_deleted, report.bytes_freed) == (planned.files, 7, size)
    assert (data_files(path), values(table)) == (set(table.files()), list(range(7, 14)))
    assert [it["operation"] for it in table.history(2)] == ["VACUUM END", "VACUUM START"]
    assert table.vacuum(**NOW, lite=lite).version == report.version == 3


def test_a_short_retention_needs_force(path):
    table = table_with(path, {"id": [1]}, deletedFileRetentionDuration="interval 2 days")
    table.delete("true")
    for hours in (0, 47.5):
        with refused(path, ebro.InvalidArgumentError, "less than the 48 .* force"):
            table.vacuum(hours)
    for hours in (-1, float("nan"), "0", True):
        with refused(path, ebro.InvalidArgumentError, "retain_hours"):
            table.vacuum(hours, force=True)
    assert table.vacuum(48).files == []


@pytest.mark.case(41)
@pytest.mark.on_disk
def test_age_counts_from_the_remove(path):
    table = table_with(path, {"id": [1]})
    table.append({"id": [2]})
    age(path, days=30)
    DeltaTable(path).optimize()
    assert DeltaTable(path).vacuum().files == []
    assert values(path, version=1) == [1, 2]
    age(path, days=8)
    assert DeltaTable(path).vacuum().files_deleted == 2


@pytest.mark.on_disk
@pytest.mark.parametrize("lite", [False, True])
def test_masks_and_change_files_stay_while_a_version_needs_them(path, lite):
    table = table_with(
        path, {"id": range(10)}, enableDeletionVectors=True, enableChangeDataFeed=True
    )
    table.update({"id": 20}, "id = 0")
    table.delete("id = 1")
    age(path, days=30)
    table = DeltaTable(path)
    table.update({"id": 22}, "id = 2")
    table.checkpoint()
    gone = DeltaTable(path).vacuum(lite=lite).files
    assert sum(name.endswith(".bin") for name in gone) == 1
    assert all(name.endswith(".bin") or name.startswith("_change_data/") for name in gone)
    assert values(table, version=2) == [*range(2, 10), 20]
    assert len(table.load_cdf(3)) == 2
    with pytest.raises(ebro.DeltaError, match="vacuum"):
        table.load_cdf(1)

    table.vacuum(**NOW, lite=lite)
    assert values(table) == [*range(3, 10), 20, 22]
    assert len(data_files(path)) == len(table.files()) + 1


@pytest.mark.on_disk
def test_a_longer_retention_than_the_checkpoints_is_kept(path):
    table = table_with(path, {"id": [1]})
    age(path, days=90)
    DeltaTable(path).overwrite({"id": [2]})
    age(path, days=10)
    table = DeltaTable(path)
    table.checkpoint()
    assert DeltaTable(path).vacuum(24 * 20).files == []
    assert DeltaTable(path).vacuum().files_deleted == 1


@pytest.mark.on_disk
def test_a_writer_in_flight_keeps_its_files(path, configure):
    configure(memory_limit=1 << 20)
    table = table_with(path, {"id": [-1]}, targetFileSize=10_000)
    staged = []

    def rival():
        staged.extend(data_files(path))
        assert DeltaTable(path).vacuum(**NOW).files == []

    table.append(interrupted_by(rival, {"id": range(200_000)}))
    assert len(staged) > 1
    assert table.count("id % 2 = 0") == 100_000


def test_an_open_transaction_keeps_its_files(path):
    table = table_with(path, {"id": [1]})
    with table.transaction() as txn:
        txn.append({"id": [2]})
        assert table.vacuum(**NOW).files == []
    assert values(table) == [1, 2]


@pytest.mark.on_disk
def test_strays_go_after_a_week_or_when_no_one_writes(path):
    table = table_with(path, {"id": [1]})
    for name, days in (("old.parquet", 8), ("new.parquet", 6)):
        (path / name).write_text("x")
        os.utime(path / name, (time.time() - days * 86_400,) * 2)
    assert table.vacuum(**NOW, lite=True).files == []
    assert table.vacuum(**NOW).files == ["old.parquet"]
    assert table.vacuum(assume_no_writers=True).files == []
    assert table.vacuum(**NOW, assume_no_writers=True).files == ["new.parquet"]


@pytest.mark.on_disk
def test_nothing_outside_the_table_or_hidden_in_it_goes(path, tmp_path):
    table_with(path, {"id": [1]})
    ebro.write(path / "nested", {"id": [2]})
    outside = tmp_path / "outside"
    for file in (outside / "a", path / "_SUCCESS", path / ".git/HEAD", path / "_checkpoints/0"):
        file.parent.mkdir(exist_ok=True)
        file.write_text("x")
    (path / "link").symlink_to(outside)
    (path / "linked.parquet").symlink_to(outside / "a")
    age(tmp_path, days=30)
    assert DeltaTable(path).vacuum(**NOW, assume_no_writers=True).files == []


@pytest.mark.case(7)
@pytest.mark.on_disk
@pytest.mark.parametrize("lite", [False, True])
@pytest.mark.parametrize("spelling", ["file://{}/a.parquet", "{}/a.parquet", "../other/a.parquet"])
def test_another_tables_file_is_never_deleted(path, tmp_path, spelling, lite):
    other = tmp_path / "other"
    theirs = add(other, "a.parquet", pa.table({"id": [1]}), uri=spelling.format(other))
    table = table_of(path, [field("id", "long")], theirs)
    assert values(table) == [1]
    table.append({"id": [2]})
    assert table.optimize().files_removed == 2
    assert table.vacuum(**NOW, lite=lite).files_deleted == 1
    assert (values(table), (other / "a.parquet").exists()) == ([1, 2], True)


@pytest.mark.on_disk
def test_a_live_file_stays_however_the_log_spells_it(path, tmp_path):
    (tmp_path / "alias").symlink_to(path)
    spellings = [
        f"file:{path}/0.parquet",
        "./1.parquet",
        "x/../2.parquet",
        f"{tmp_path}/alias/3.parquet",
    ]
    (path / "x").mkdir(parents=True)
    files = [
        add(path, f"{i}.parquet", pa.table({"id": [i]}), uri=it) for i, it in enumerate(spellings)
    ]
    table_of(path, [field("id", "long")], *files)
    age(path, days=30)
    for name in (path, tmp_path / "alias"):
        assert DeltaTable(name).vacuum(**NOW).files == []
    assert values(path) == [0, 1, 2, 3]


@pytest.mark.on_disk
def test_emptied_directories_go(path):
    table = table_with(path, {"id": [1, 2, 3], "_a": [1, 1, 2], "b": [1, 2, 1]}, ["_a", "b"])
    (path / "mine").mkdir()
    table.delete("id > 1")
    assert table.vacuum(**NOW).directories_removed == 3
    assert sorted(it.name for it in path.rglob("*") if it.is_dir()) == [
        "_a=1",
        "_delta_log",
        "b=1",
        "mine",
    ]


def test_a_table_with_an_unknown_feature_is_left_alone(path):
    table = table_with(path, {"id": [1]})
    table.overwrite({"id": [2]})
    newer = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["future"]}
    (as_path(path) / f"_delta_log/{2:020}.json").write_text(json.dumps({"protocol": newer}))
    for call in (table.vacuum, table.clean_log):
        with refused(path, ebro.UnsupportedFeatureError, "future"):
            call(**NOW)
