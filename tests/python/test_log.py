import datetime as dt
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable
from support import (
    add,
    as_path,
    commit,
    field,
    log_file,
    metadata,
    protocol,
    refused,
    table_of,
    values,
)

ID = [field("id", "long")]


def grow(path, versions, **properties):
    """A table whose version n adds the id n."""
    for number in range(versions):
        ebro.write(
            path,
            {"id": [number]},
            table_properties={f"delta.{k}": v for k, v in properties.items()},
        )
    return DeltaTable(path)


def clean_before(path, version):
    for file in path.glob("_delta_log/0*"):
        if int(file.name[:20]) < version:
            file.unlink()


def drop_checksums(path):
    for file in path.glob("_delta_log/*.crc"):
        file.unlink()


def test_checkpoints_come_at_the_interval_and_stand_in_for_commits(path):
    grow(path, 8, checkpointInterval=3)
    assert [int(file.name[:20]) for file in sorted(path.glob("_delta_log/*.parquet"))] == [3, 6]
    assert json.loads((as_path(path) / "_delta_log/_last_checkpoint").read_text())["version"] == 6
    clean_before(path, 6)
    drop_checksums(path)
    assert values(path) == list(range(8))
    with pytest.raises(ebro.VersionNotFoundError, match="cleaned from the log; the next .* is 6"):
        DeltaTable(path, version=2)


@pytest.mark.case(36)
def test_a_checkpoint_keeps_the_whole_state(path):
    domain = {"domain": "d", "configuration": "{}", "removed": False}
    commit(
        path,
        0,
        protocol(["deletionVectors"], ["domainMetadata"]),
        metadata(ID),
        {"domainMetadata": domain},
    )
    table = DeltaTable(path)
    table.append({"id": [1]}, app_transaction=("job", 7))
    table.overwrite({"id": [2]})
    commit(path, 3, {"remove": {"path": "expired", "deletionTimestamp": 1, "dataChange": True}})
    assert table.checkpoint() == 3
    rows = pq.read_table(log_file(path, 3, "checkpoint.parquet"))
    found = {name: rows[name].drop_null().to_pylist() for name in rows.column_names}
    assert found["domainMetadata"] == [domain]
    assert found["protocol"] == [protocol(["deletionVectors"], ["domainMetadata"])["protocol"]]
    assert [txn["version"] for txn in found["txn"]] == [7]
    assert [str(path / file["path"]) for file in found["remove"]] == table.files(version=1)
    assert [file["deletionVector"] for file in found["add"]] == [None]


@pytest.mark.case(36)
@pytest.mark.parametrize("vector", [None, {"storageType": "", "pathOrInlineDv": ""}])
def test_a_checkpoint_may_lack_columns_or_hold_an_empty_vector(path, vector):
    grow(path, 1).checkpoint()
    file = log_file(path, 0, "checkpoint.parquet")
    rows = pq.read_table(file)
    adds = [
        a
        and {"path": a["path"], "size": a["size"]} | ({"deletionVector": vector} if vector else {})
        for a in rows["add"].to_pylist()
    ]
    pq.write_table(rows.select(["protocol", "metaData"]).append_column("add", pa.array(adds)), file)
    drop_checksums(path)
    log_file(path, 0).unlink()
    assert values(path) == [0]
    assert ebro.write(path, {"id": [1]}).version == 1


@pytest.mark.case(38)
@pytest.mark.parametrize(
    "hint",
    [None, "", "{nonsense", '{"version":2}', '{"version":3}', '{"version":99}', '{"version":-5}'],
)
def test_the_hint_is_only_a_hint(path, hint):
    grow(path, 6, checkpointInterval=2)
    drop_checksums(path)
    log_file(path, 3).unlink()
    file = path / "_delta_log/_last_checkpoint"
    file.unlink() if hint is None else file.write_text(hint)
    assert values(path) == list(range(6))


@pytest.mark.case(38)
@pytest.mark.parametrize("damage", ["incomplete", "empty", "garbage"])
@pytest.mark.parametrize("checksums", [True, False])
def test_a_checkpoint_that_cannot_be_used_gives_way_to_an_earlier_one(path, damage, checksums):
    grow(path, 6, checkpointInterval=2)
    if not checksums:
        drop_checksums(path)
    clean_before(path, 2)
    file = log_file(path, 4, "checkpoint.parquet")
    if damage == "incomplete":
        part = log_file(path, 4, "checkpoint.0000000001.0000000002.parquet")
        pq.write_table(pq.read_table(file).slice(0, 3), part)
        file.unlink()
    else:
        file.write_bytes(b"" if damage == "empty" else b"PAR1 garbage")
    assert values(path) == list(range(6))


@pytest.mark.parametrize("text", ["", "{", '{"numFiles":1}'])
def test_a_damaged_checksum_is_ignored(path, text):
    grow(path, 2)
    log_file(path, 1, "crc").write_text(text)
    assert ebro.write(path, {"id": [2]}).version == 2
    assert json.loads(log_file(path, 2, "crc").read_text())["numFiles"] == 3


def test_a_checksum_without_transactions_does_not_mean_none(path):
    ebro.write(path, {"id": [1]}, app_transaction=("job", 1))
    checksum = json.loads(log_file(path, 0, "crc").read_text())
    del checksum["setTransactions"]
    log_file(path, 0, "crc").write_text(json.dumps(checksum))
    assert ebro.write(path, {"id": [1]}, app_transaction=("job", 1)).skipped


@pytest.mark.case(39)
def test_stray_files_are_not_commits(path):
    grow(path, 2)
    log = path / "_delta_log"
    (log / ".tmp").mkdir()
    (log / f"{3:020}.json").mkdir()
    for name in (f".tmp/{2:020}.json", f"{2:020}.json.tmp", f".{2:020}.json", "2.json"):
        shutil.copy(log_file(path, 1), log / name)
    assert DeltaTable(path).version == 1


def test_a_compaction_stands_in_for_its_commits(path):
    files = [add(path, name, pa.table({"id": [n]})) for n, name in enumerate("abc")]
    table_of(path, ID, files[0])
    commit(path, 3, files[2])
    lines = [files[1], {"remove": {"path": "a", "dataChange": True}}]
    log_file(path, 1, f"{2:020}.compacted.json").write_text("\n".join(map(json.dumps, lines)))
    assert values(path) == [1, 2]


@pytest.mark.parametrize("text", ["", '{"add":{"path":"x","size":1}}\n{"remove":{"pa'])
def test_a_damaged_compaction_gives_way_to_its_commits(path, text):
    grow(path, 4)
    log_file(path, 1, f"{2:020}.compacted.json").write_text(text)
    assert values(path) == [0, 1, 2, 3]


def test_a_commit_that_is_cut_within_its_first_line_is_an_error(path):
    grow(path, 2)
    log_file(path, 1).write_text(log_file(path, 1).read_text()[:60])
    with pytest.raises(ebro.CorruptTableError, match=f"{1:020}.json"):
        values(path)


def test_a_damaged_page_of_a_checkpoint_gives_way_to_the_commits(path):
    grow(path, 2).checkpoint()
    drop_checksums(path)
    file = log_file(path, 1, "checkpoint.parquet")
    chunks = pq.read_metadata(file).row_group(0).to_dict()["columns"]
    (chunk,) = (c for c in chunks if c["path_in_schema"] == "metaData.schemaString")
    with open(file, "r+b") as damaged:
        damaged.seek(chunk["data_page_offset"] + 20)
        damaged.write(b"\xff" * 20)
    assert values(path) == [0, 1]


def test_a_gap_or_a_torn_commit_is_an_error_and_never_fewer_rows(path):
    grow(path, 4)
    drop_checksums(path)
    log_file(path, 2).write_text(log_file(path, 2).read_text()[:-40])
    with pytest.raises(ebro.CorruptTableError, match=f"{2:020}.json"):
        values(path)
    log_file(path, 2).unlink()
    with refused(path, ebro.CorruptTableError, "lacks commit 2"):
        ebro.write(path, {"id": [9]})


def test_a_remove_matches_its_add_however_the_path_is_spelt(path):
    rows = pa.table({"id": [1]})
    table = table_of(
        path,
        ID,
        add(path, "a b", rows, uri="a%20b"),
        add(path, "c", rows, uri=(path / "c").as_uri()),
    )
    assert table.count() == 2
    commit(path, 1, {"remove": {"path": "a b"}}, {"remove": {"path": "c"}})
    assert table.files() == []


def test_a_handle_whose_commits_were_cleaned_appends_at_the_true_end(path):
    old = grow(path, 2)
    for number in range(2, 13):
        ebro.write(path, {"id": [number]})
    clean_before(path, 10)
    assert old.append({"id": [13]}).version == 13
    assert values(old) == list(range(14))


@pytest.mark.parametrize("existed", [True, False])
def test_a_clean_up_during_a_write_leaves_no_hole_to_commit_into(path, existed):
    def slow_source():
        yield pa.table({"id": [99]})
        grow(path, 12)
        clean_before(path, 10)
        yield pa.table({"id": [100]})

    if existed:
        ebro.write(path, {"id": [-1]})
    assert ebro.write(path, slow_source()).version == 12 + existed
    assert values(path)[-3:] == [11, 99, 100]


def test_a_handle_never_writes_to_another_table_or_makes_one(path):
    old = grow(path, 2)
    shutil.rmtree(path)
    with refused(path, ebro.TableNotFoundError, "deleted"):
        old.append({"id": [1]})
    grow(path, 2)
    with refused(path, ebro.TableNotFoundError, "another table"):
        old.append({"id": [1]})


def test_a_handle_follows_the_table_unless_it_is_pinned(path):
    following, pinned = grow(path, 2), DeltaTable(path, version=1)
    stream = following.scan_batches()
    ebro.write(path, {"id": [2]}, mode="overwrite")
    assert (values(following), values(pinned), pinned.version) == ([2], [0, 1], 1)
    assert pa.table(stream)["id"].to_pylist() == [0, 1]
    assert [entry["version"] for entry in pinned.history()] == [1, 0]
    assert [entry["version"] for entry in following.history(limit=2)] == [2, 1]
    with refused(path, ebro.InvalidArgumentError, "read-only"):
        pinned.append({"id": [3]})
    with pytest.raises(ebro.VersionNotFoundError, match="latest is 2"):
        following.read_arrow(version=3)


def set_times(path, *seconds):
    for version, time in enumerate(seconds):
        os.utime(log_file(path, version), ns=(0, round(time * 1000) * 10**6))


def at(path, seconds):
    return DeltaTable(path, timestamp=dt.datetime.fromtimestamp(seconds, dt.UTC)).version


@pytest.mark.case(45)
def test_time_travel_by_file_time(path):
    grow(path, 5, checkpointInterval=2)
    set_times(path, 10, 20, 30.2, 30.7, 5)
    assert [at(path, time) for time in (10, 29, 30.5, 30.7, 30.701)] == [0, 1, 2, 3, 4]
    assert DeltaTable(path).count(timestamp="1970-01-01 01:00:20+01:00") == 2
    assert DeltaTable(path).count(timestamp=dt.datetime(1970, 1, 1, 0, 0, 20)) == 2
    assert DeltaTable(path).history()[0]["timestamp"] == 30_701
    clean_before(path, 2)
    assert at(path, 30.5) == 2
    for time, message in ((29, "before the earliest"), (31, "after the latest")):
        with pytest.raises(ebro.VersionNotFoundError, match=message):
            at(path, time)


def test_time_travel_by_in_commit_timestamps_enabled_midway(path):
    properties = {
        "delta.enableInCommitTimestamps": "true",
        "delta.inCommitTimestampEnablementVersion": "2",
        "delta.inCommitTimestampEnablementTimestamp": "100000",
    }
    table_of(path, ID)
    commit(path, 1, {"commitInfo": {}})
    enable = protocol([], ["inCommitTimestamp"]), metadata(ID, properties=properties)
    commit(path, 2, {"commitInfo": {"inCommitTimestamp": 100_000}}, *enable)
    commit(path, 3, {"commitInfo": {"inCommitTimestamp": 200_000}})
    set_times(path, 10, 20, 900, 3)
    assert [at(path, time) for time in (15, 99, 100, 199, 200)] == [0, 1, 2, 2, 3]


@pytest.mark.case(34)
def test_an_unknown_reader_feature_is_refused_even_by_an_open_handle(path):
    table = grow(path, 1)
    commit(path, 1, protocol(["timeMachine"]))
    for call in (table.count, table.files, table.read_arrow, lambda: DeltaTable(path)):
        with pytest.raises(ebro.UnsupportedFeatureError, match="timeMachine") as caught:
            call()
        assert caught.value.code == "unsupported_feature"
        assert str(path) in str(caught.value)
