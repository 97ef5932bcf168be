"""Diff, explain, doctor and verify."""

import json
import random
import shlex
import subprocess
from collections import Counter

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ebro
import generate
from bench.peers import duckdb_connection
from ebro import DeltaTable
from support import (
    EBRO,
    add,
    age,
    as_path,
    counts,
    field,
    files_under,
    log_file,
    table_of,
    table_with,
    tuples,
    values,
)


@pytest.mark.parametrize("pairing", ["keys", "row ids", "none"])
def test_a_diff_pairs_rows(path, masks, pairing):
    rows = {"id": range(6), "n": [0] * 6}
    table = table_with(
        path, rows, enableDeletionVectors=masks, enableRowTracking=pairing == "row ids"
    )
    table.update({"n": 1}, "id = 2")
    table.update({"n": "n"}, "id = 3")
    table.delete("id = 4")
    table.append({"id": [6], "n": [0]})
    table.optimize()
    keys = "ID" if pairing == "keys" else None
    diff = table.diff(0, keys=keys)
    found = [tuples(it) for it in (diff.inserted, diff.updated_from, diff.updated, diff.deleted)]
    if pairing == "none":
        assert (counts(diff), found) == ((2, 0, 2), [[(2, 1), (6, 0)], [], [], [(2, 0), (4, 0)]])
    else:
        assert (counts(diff), found) == ((1, 1, 1), [[(6, 0)], [(2, 0)], [(2, 1)], [(4, 0)]])
    back = table.diff(table.version, 0, keys)
    assert (back.inserted, back.updated) == (diff.deleted, diff.updated_from)
    assert table.scan_diff(0, keys=keys).read_all() == diff.rows


def test_a_diff_reads_only_the_files_that_differ(path):
    table = table_with(path, {"id": range(6), "p": [1, 2, 3] * 2}, "p")
    table.append({"id": [6], "p": [1]})
    table.optimize()
    assert (table.diff(1, 2).files_read, len(table.diff(1, 2).rows)) == (0, 0)
    table.delete("id = 1")
    as_path(table.files("p = 3")[0]).unlink()
    diff = table.diff(0)
    assert (diff.files_read, tuples(diff.rows)) == (3, [(1, 2, "delete"), (6, 1, "insert")])


def test_a_diff_across_definitions(path):
    table = table_with(path, {"id": [1, 2], "old": ["a", "b"]}, **{"columnMapping.mode": "name"})
    table.alter.rename_column("old", "name")
    table.alter.add_column("note", "string")
    table.alter.set_properties({"owner": "sales"})
    assert len(table.diff(0).rows) == 0
    table.update({"note": "'new'"}, "id = 2")
    diff = table.diff(0, keys="id")
    assert sorted(diff.schema_changes) == ["add note string", "rename old to name"]
    assert diff.property_changes["owner"] == ebro.Diff.PropertyChange(None, "sales")
    assert (tuples(diff.updated_from), tuples(diff.updated)) == (
        [(2, "b", None)],
        [(2, "b", "new")],
    )
    with pytest.raises(ebro.DeltaError, match="idd"):
        table.diff(0, keys="idd")


def test_a_column_that_was_dropped_and_added_is_another(path):
    table = table_with(path, {"id": [1], "z": ["a"]}, **{"columnMapping.mode": "name"})
    table.alter.drop_column("z")
    table.alter.add_column("z", "string")
    assert table.diff(0).schema_changes == ["drop z", "add z string"]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_diff_loses_no_value_to_a_change_of_type(path, mapping):
    properties = {"enableTypeWidening": True, "columnMapping.mode": mapping}
    table = table_with(path, {"id": pa.array([1], pa.int32())}, **properties)
    table.alter.widen_column("id", "long")
    table.append({"id": [1 << 40]})
    assert tuples(table.diff(2, 0).rows) == [(1 << 40, "delete")]
    table.overwrite({"id": ["1", "x"]}, schema_mode="overwrite")
    assert tuples(table.diff(2, 3).rows) == [(str(1 << 40), "delete"), ("x", "insert")]
    assert tuples(table.diff(3, 2).rows) == [(str(1 << 40), "insert"), ("x", "delete")]


@pytest.mark.on_disk
@pytest.mark.parametrize("seed", range(4))
def test_a_diff_leads_from_one_version_to_the_other(path, configure, seed):
    configure(memory_limit=1 << 20)
    rng, rows = random.Random(seed), generate.table(seed, 3000)
    table = table_with(path, rows, enableDeletionVectors=seed % 2 == 1, targetFileSize=100_000)
    table.append(rows.slice(0, 200))
    table.update({"string": "'x'"}, f"id % 7 = {seed}")
    table.optimize(sort_by="date")
    table.delete("id % 11 = 0")
    table.append(rows.slice(100, 200))

    def bag(found):
        return Counter(map(repr, found.to_pylist()))

    for _ in range(4):
        first, last = rng.sample(range(table.version + 1), 2)
        diff = table.diff(first, last, rng.choice([None, "id", ["boolean", "id"]]))
        old, new = (bag(table.read_arrow(version=it)) for it in (first, last))
        assert bag(diff.deleted) + bag(diff.updated_from) == old - new
        assert bag(diff.inserted) + bag(diff.updated) == new - old


def test_explain_says_which_part_skips_what(path):
    def file(name, day, first, has_statistics=True):
        rows = pa.table({"id": range(first, first + 4000), "n": [0, 9] * 2000})
        layout = {"row_group_size": 1000, "max_rows_per_page": 250, "write_page_index": True}
        bounds = {"minValues": {"id": first, "n": 0}, "maxValues": {"id": first + 3999, "n": 9}}
        known = {"numRecords": 4000} | (bounds if has_statistics else {})
        return add(path, name, rows, write=layout, stats=known, partitionValues={"day": day})

    files = [
        file("a", "1", 0),
        file("b", "2", 0),
        file("c", "2", 4000),
        file("d", "2", 8000, False),
    ]
    fields = [field(name, "long") for name in ("id", "n", "day")]
    table = table_of(path, fields, *files, partition_by=["day"])
    condition = "id BETWEEN 10 AND 20 AND (day = :day AND abs(n) = 9) AND n < 5"
    report = table.explain(condition, params={"day": 2})
    counts = ebro.Explanation.Counts
    assert (report.considered, report.skipped) == (counts(2, 4, 8, 8), counts(1, 2, 7, 6))
    day, key, function, overlapping = report.parts
    assert (day.condition, day.skipped) == ("day = :day", counts(1, 1, 0, 0))
    assert (key.skipped, key.files_without_statistics) == (counts(0, 1, 7, 6), 1)
    assert not function.can_skip
    assert "function round the column" in function.why
    assert overlapping.files_overlapping == 1
    assert "overlaps" in str(report)
    assert report.rows_to_test == 250
    assert len(table.files(condition, params={"day": 2})) == 2
    assert table.explain((pc.field("day") == 2) & (pc.field("id") == 15)).skipped == report.skipped
    assert table.explain().rows_to_test == 16_000


@pytest.mark.on_disk
def test_each_of_the_doctors_commands_mends_its_finding(tmp_path):
    path = tmp_path / "it's $HOME"
    properties = {"enableDeletionVectors": True, "enableExpiredLogCleanup": False}
    table = table_with(path, {"id": range(1000)}, checkpointInterval=1000, **properties)
    table.overwrite({"id": range(1000)})
    age(path, days=40)
    DeltaTable(path).checkpoint()
    for i in range(101):
        ebro.write(path, {"id": [i]})
    table = DeltaTable(path)
    table.delete("id >= 900")
    table.alter.set_properties({"delta.enableDeletionVectors": False})
    health = table.doctor()
    assert (health.files, health.rows, health.masked_rows) == (102, 1001, 100)
    assert (health.file_sizes[0].files, health.commits_since_checkpoint) == (102, 103)
    assert health.reclaimable_bytes == table.vacuum(dry_run=True).bytes_freed > 0
    assert len(str(health).splitlines()) <= 30
    commands = [shlex.split(finding.command) for finding in health.findings]
    verbs = ["optimize", "purge", "checkpoint", "clean-log", "vacuum", "drop-feature"]
    assert [it[:3] for it in commands] == [["ebro", verb, str(path)] for verb in verbs]
    for command in commands:
        subprocess.run([EBRO, *command[1:]], check=True, capture_output=True)
    assert table.doctor().findings == []


def test_the_doctor_measures_overlap(path):
    table = DeltaTable.create(path, pa.schema({"id": pa.int64()}), cluster_by="id")
    for i in range(4):
        table.append({"id": range(i, 40_000, 4)})
    health = table.doctor()
    assert health.overlap["id"] > 2
    assert "ordered by id" in health.findings[0].problem
    table.optimize(target_size=10_000)
    assert (table.doctor().overlap, table.doctor().findings) == ({"id": 1}, [])
    table.append({"id": [7]})
    assert table.doctor().findings == []
    table.alter.add_column("n", "long")
    table.alter.cluster_by("n")
    assert table.doctor().findings[0].command.endswith("--full")


READERS = {
    "DuckDB": lambda path: duckdb_connection().execute("from delta_scan(?)", [path]).fetchall(),
    "Polars": pl.read_delta,
    "by SQL": lambda path: deltalake.DeltaTable(path).to_pyarrow_table(engine="datafusion"),
    "by PyArrow": lambda path: deltalake.DeltaTable(path).to_pyarrow_table(),
}


@pytest.mark.on_disk
@pytest.mark.filterwarnings("ignore:The pyarrow engine")
@pytest.mark.parametrize(
    "feature",
    [
        "shallow",
        "columnMapping",
        "deletionVectors",
        "timestampNtz",
        "typeWidening",
        "v2Checkpoint",
        "vacuumProtocolCheck",
        "variantType",
    ],
)
def test_the_doctor_knows_the_readers(path, feature):
    properties = {"columnMapping": {"columnMapping.mode": "name"}, "shallow": {}}.get(
        feature, {f"feature.{feature}": "supported"}
    )
    table = table_with(path, {"id": [1]}, **properties)
    if feature == "shallow":
        table.clone(path := path.parent / "clone", shallow=True)
    health = DeltaTable(path).doctor()
    for name, read in READERS.items():
        (reader,) = (it for it in health.readers if name in it.name)
        if reader.lacks:
            with pytest.raises(Exception, match=r"(?i)feature|version|protocol|file"):
                read(str(path))
        else:
            assert len(read(str(path))) == 1


def rewrite(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def flip(file, position):
    content = bytearray(file.read_bytes())
    content[position] ^= 1
    file.write_bytes(content)


def of_commit(path, version):
    return as_path(DeltaTable(path).added_files(version, version)[0])


DAMAGE = {
    "missing_file": lambda path: of_commit(path, 1).unlink(),
    "file": lambda path: of_commit(path, 1).write_bytes(of_commit(path, 1).read_bytes()[:-9]),
    "deletion_vector": lambda path: flip(next(as_path(path).rglob("*.bin")), -6),
    "log": lambda path: log_file(path, 1).unlink(),
    "checkpoint": lambda path: rewrite(log_file(path, 1), '"path":"', '"path":"other-'),
    "checksum": lambda path: rewrite(log_file(path, 3, "crc"), '"numFiles":3', '"numFiles":4'),
    "statistics": lambda path: rewrite(log_file(path, 3), r"numRecords\":1", r"numRecords\":0"),
    "row_ids": lambda path: rewrite(log_file(path, 3), '"baseRowId":6', '"baseRowId":5'),
}


@pytest.fixture
def sound(path):
    table = table_with(path, {"id": range(4)}, enableDeletionVectors=True, enableRowTracking=True)
    table.append({"id": [4, 5]})
    table.delete("id = 1")
    table.checkpoint()
    table.append({"id": [6]})
    return table


@pytest.mark.parametrize("kind", DAMAGE)
def test_verify_finds_damage(sound, path, kind):
    report = sound.verify(deep=True)
    assert (report.ok, report.files_checked, report.problems) == (True, 3, [])
    DAMAGE[kind](path)
    report = sound.verify()
    assert (report.ok, [it.kind for it in report.problems]) == (False, [kind])


@pytest.mark.parametrize(
    ("statistics", "why"),
    [
        ({"minValues": {"id": 2}}, "value 1, which is below"),
        ({"maxValues": {"id": 4}}, "value 5, which is above"),
        ({"nullCount": {"id": 0}}, "1 nulls"),
    ],
)
def test_only_a_deep_verify_reads_the_rows(path, statistics, why):
    file = add(path, "a", pa.table({"id": [1, None, 5]}), stats={"numRecords": 3} | statistics)
    table = table_of(path, [field("id", "long")], file)
    assert table.verify().ok
    (problem,) = table.verify(deep=True).problems
    assert (problem.kind, problem.file) == ("statistics", "a")
    assert why in problem.detail


def test_verify_notices_that_the_newest_commit_is_lost(sound, path):
    log_file(path, 3).unlink()
    (problem,) = DeltaTable(path, version=2).verify().problems
    assert problem.file == f"_delta_log/{3:020}.json"


def test_a_repair_says_what_it_loses(sound, path):
    of_commit(path, 0).unlink()
    before = files_under(path)
    planned = sound.verify(repair=True, dry_run=True)
    assert (planned.ok, planned.rows_lost, files_under(path)) == (False, 3, before)
    report = sound.verify(repair=True)
    assert (report.ok, report.version, report.files_lost, report.rows_lost) == (True, 4, 1, 3)
    assert json.loads(report.to_json())["problems"][0]["repaired"]
    assert (values(sound), sound.verify().problems) == ([4, 5, 6], [])
