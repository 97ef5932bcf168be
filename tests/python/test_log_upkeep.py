"""Cleaning and compacting the log, and dropping features from it."""

import json
import random

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable
from support import age, as_path, commit, files_under, log_file, refused, table_with, tuples, values

NOW = {"retain_hours": 0, "force": True}


def versions(path, suffix):
    names = (file.name for file in as_path(path).glob(f"_delta_log/*{suffix}"))
    return sorted(int(name[:20]) for name in names if name[20:] == suffix)


def grow(path, last, checkpoints=()):
    table = DeltaTable(path)
    for version in range(table.version + 1, last + 1):
        table.append({"id": [version]})
        if version in checkpoints:
            table.checkpoint()
    return table


@pytest.mark.case(40)
@pytest.mark.on_disk
def test_only_what_comes_before_an_expired_checkpoint_goes(path):
    table_with(path, {"id": [0]})
    grow(path, 5, [3])
    age(path, days=40)
    table = grow(path, 8, [8])
    assert versions(path, ".json") == list(range(3, 9))
    assert versions(path, ".checkpoint.parquet") == [3, 8]
    for version in range(3, 9):
        assert values(DeltaTable(path, version)) == list(range(version + 1))
    assert [it["version"] for it in table.history()] == [8, 7, 6, 5, 4, 3]
    with pytest.raises(ebro.VersionNotFoundError):
        DeltaTable(path, 2)
    assert table.verify().problems == []


@pytest.mark.case(40)
@pytest.mark.on_disk
def test_without_an_expired_checkpoint_nothing_goes(path):
    table_with(path, {"id": [0]})
    grow(path, 5)
    age(path, days=40)
    assert grow(path, 8, [8]).clean_log().files_deleted == 0
    assert versions(path, ".json") == list(range(9))


@pytest.mark.on_disk
def test_it_can_be_switched_off_and_asked_for(path):
    table_with(
        path, {"id": [0]}, enableExpiredLogCleanup=False, logRetentionDuration="interval 2 days"
    )
    grow(path, 2, [2])
    age(path, days=4)
    table = grow(path, 3, [3])
    before = files_under(path)
    planned = table.clean_log(dry_run=True)
    with refused(path, ebro.InvalidArgumentError, "force"):
        table.clean_log(47)
    assert (files_under(path), versions(path, ".json")) == (before, [0, 1, 2, 3])
    assert (
        table.clean_log().files_deleted
        == planned.files_deleted
        == len(before) - len(files_under(path))
    )
    assert (planned.earliest_version, versions(path, ".json")) == (2, [2, 3])


@pytest.mark.on_disk
def test_a_damaged_checkpoint_never_takes_the_commits_place(path):
    table_with(path, {"id": [0]})
    table = grow(path, 3, [2, 3])
    log_file(path, 3, "checkpoint.parquet").write_bytes(b"PAR1 cut short")
    with refused(path, ebro.DeltaError, "not cleaned up to checkpoint 3"):
        table.clean_log(**NOW)


@pytest.mark.on_disk
def test_sidecars_go_with_their_last_checkpoint(path):
    table_with(path, {"id": [0]}, checkpointPolicy="v2")
    grow(path, 4, [2, 4])
    age(path, days=40)
    before = set(files_under(path / "_delta_log/_sidecars"))
    grow(path, 5, [5])
    assert len(before & set(files_under(path / "_delta_log/_sidecars"))) == len(before) // 2 > 0
    assert values(DeltaTable(path, 4)) == [0, 1, 2, 3, 4]


def test_a_handle_from_before_the_clean_up_commits_after_the_latest(path):
    stale = table_with(path, {"id": [0]})
    stale.append({"id": [1]})
    assert grow(path, 5, [5]).clean_log(**NOW).earliest_version == 5
    assert stale.append({"id": [6]}).version == 6
    assert values(path) == list(range(7))


def test_a_compacted_log_stands_for_its_commits(path):
    table = table_with(path, {"id": range(6)}, enableDeletionVectors=True)
    table.append({"id": [6]}, app_transaction=("job", 1))
    table.delete("id = 1")
    table.alter.add_column("note", "string")
    table.delete("id IN (2, 6)", app_transaction=("job", 2))
    table.append({"id": [7]})
    planned = table.compact_log(1, 4, dry_run=True)
    assert table.compact_log(1, 4).actions == planned.actions
    file = log_file(path, 1, f"{4:020}.compacted.json")
    kinds = sorted(kind for line in file.read_text().splitlines() for kind in json.loads(line))
    assert kinds == ["add", "metaData", "remove", "remove", "remove", "txn"]
    assert table.compact_log(1, 4).actions == 0
    assert values(DeltaTable(path, 2)) == [0, 2, 3, 4, 5, 6]

    for version in range(1, 5):
        log_file(path, version).write_text("not read")
    assert values(path) == [0, 3, 4, 5, 7]
    assert DeltaTable(path).append({"id": [8]}, app_transaction=("job", 2)).skipped
    with refused(path, ebro.InvalidArgumentError, "0 to 5"):
        table.compact_log(4, 9)


def using_deletion_vectors(path):
    table = table_with(path, {"id": range(6)}, enableDeletionVectors=True)
    table.delete("id = 1")
    return table


def using_column_mapping(path):
    rows = {"id": [1, 2], "s": [{"a": 1}, None], "p": ["x", "y"]}
    table = table_with(path, rows, "p", **{"columnMapping.mode": "name"})
    table.alter.rename_column("s.a", "b")
    table.alter.rename_column("p", "q")
    return table


def using_type_widening(path):
    table = table_with(path, {"id": pa.array([1], pa.int32())}, enableTypeWidening=True)
    table.alter.widen_column("id", "long")
    return table


def using_v2_checkpoints(path):
    table = table_with(path, {"id": [1]}, checkpointPolicy="v2")
    table.checkpoint()
    return table


READER_FEATURES = {
    "deletionVectors": using_deletion_vectors,
    "columnMapping": using_column_mapping,
    "typeWidening": using_type_widening,
    "v2Checkpoint": using_v2_checkpoints,
}


@pytest.mark.with_peers
@pytest.mark.filterwarnings("ignore:The pyarrow engine")
@pytest.mark.parametrize("feature", READER_FEATURES)
def test_an_older_reader_opens_the_table_once_a_feature_is_dropped(path, feature):
    table = READER_FEATURES[feature](path)
    rows, version, before = table.read_arrow(), table.version, files_under(path)
    planned = table.drop_feature(feature, dry_run=True)
    assert files_under(path) == before
    report = table.drop_feature(feature.lower())
    assert (report.protocol, report.files_rewritten) == (planned.protocol, planned.files_rewritten)
    assert (report.protocol, report.version) == (table.protocol, table.version)
    assert table.protocol.min_reader_version == 1
    assert "checkpointProtection" in table.protocol.writer_features
    assert tuples(deltalake.DeltaTable(path).to_pyarrow_table()) == tuples(table) == tuples(rows)
    assert tuples(DeltaTable(path, version)) == tuples(rows)
    assert table.verify(deep=True).problems == []


@pytest.mark.on_disk
def test_protected_checkpoints_go_all_at_once_or_not_at_all(path):
    using_deletion_vectors(path).checkpoint()
    age(path, days=40)
    table = DeltaTable(path)
    table.drop_feature("deletionVectors")
    assert table.clean_log().files_deleted == 0
    with refused(path, ebro.InvalidArgumentError, "clean them first"):
        table.drop_feature("checkpointProtection")
    table.append({"id": [6]})
    assert table.clean_log(**NOW).earliest_version == table.version - 1
    table.drop_feature("checkpointProtection")
    assert (table.protocol.min_writer_version, values(path)) == (2, [0, 2, 3, 4, 5, 6])


@pytest.mark.parametrize(
    "feature", ["rowTracking", "changeDataFeed", "inCommitTimestamp", "appendOnly"]
)
def test_a_writer_feature_goes_in_one_commit(path, feature):
    key = {"appendOnly": feature, "inCommitTimestamp": "enableInCommitTimestamps"}.get(
        feature, f"enable{feature[0].upper()}{feature[1:]}"
    )
    table = table_with(path, {"id": [1, 2]}, **{key: True, "feature.domainMetadata": "supported"})
    assert table.drop_feature(feature).version == 1
    assert feature not in table.protocol.writer_features
    assert (table.metadata.properties, table.domain_metadata) == ({}, {})
    table.delete("id = 1")
    assert pq.read_table(table.files()[0]).to_pydict() == {"id": [2]}


def test_a_feature_in_use_stays(path):
    rows = {"a b": [1], "at": pa.array([0], pa.timestamp("us"))}
    table = table_with(path, rows, enableRowTracking=True, **{"columnMapping.mode": "name"})
    table.alter.add_constraint("positive", "`a b` > 0")
    for feature, why in {
        "timestampNtz": "a column",
        "checkConstraints": "a constraint",
        "domainMetadata": "rowTracking needs it",
        "columnMapping": "rename that column",
        "rowTrackin": "rowTracking",
    }.items():
        with refused(path, ebro.InvalidArgumentError, why):
            table.drop_feature(feature)


@pytest.mark.on_disk
@pytest.mark.parametrize("policy", ["classic", "v2"])
def test_a_checkpoint_of_many_files_keeps_them_all_and_in_order(path, policy):
    table_with(
        path,
        pa.schema({"id": pa.int64(), "p": pa.string()}).empty_table(),
        "p",
        checkpointPolicy=policy,
    )
    rng, names, live, removed = random.Random(0), iter(range(10**6)), {}, set()
    for version in range(1, 31):
        gone = rng.sample(sorted(live), min(len(live), 300))
        new = [f"{next(names)}.parquet" for _ in range(3000)] + sorted(removed)[:50]
        commit(
            path,
            version,
            *(
                {"remove": {"path": name, "deletionTimestamp": 1 << 50, "dataChange": True}}
                for name in gone
            ),
            *(
                {
                    "add": {
                        "path": name,
                        "partitionValues": {"p": str(version)},
                        "size": 1,
                        "modificationTime": 0,
                        "dataChange": True,
                        "tags": {"note": "x" * 300},
                    }
                }
                for name in new
            ),
        )
        for name in gone:
            del live[name]
        live |= dict.fromkeys(new, version)
        removed = removed - {*new} | {*gone}
        if version in (25, 30):
            DeltaTable(path).checkpoint()
            DeltaTable(path).clean_log(**NOW)
    table = DeltaTable(path)
    assert table.files() == [f"{path}/{name}" for name in live]
    assert len(table.files("p = '7'")) == list(live.values()).count(7)
    stored = pq.read_table(
        max(path.glob("_delta_log/**/*.parquet"), key=lambda it: it.stat().st_mtime)
    )
    assert {it["path"] for it in stored["remove"].drop_null().to_pylist()} == removed
