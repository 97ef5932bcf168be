"""What each release stored still opens, and work on it goes on. See docs/stored-state.md."""

import json
import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

import ebro
from ebro import DeltaSink, DeltaSource, DeltaTable, WritePlan
from support import ROOT, files_under, refused

STORED = ROOT / "tests/stored"
SETS = {
    file.parent.name: json.loads(file.read_bytes())
    for file in sorted(STORED.glob("*/expected.json"))
}


def each(part, having=None):
    """Runs a test for each entry of one part of every release's expected.json."""
    entries = [
        pytest.param(release, name, entry, id=f"{release}-{name}")
        for release, expected in SETS.items()
        for name, entry in expected[part].items()
        if having is None or having in entry
    ]
    return pytest.mark.parametrize(("release", "name", "expected"), entries)


@pytest.fixture
def catalog(tmp_path, release):
    """A copy of a release's warehouse, in which the times of the files say nothing."""
    warehouse = shutil.copytree(STORED / release / "warehouse", tmp_path / "warehouse")
    for file in files_under(warehouse):
        os.utime(file, (10**9, 10**9))
    return ebro.Catalog(warehouse)


def assert_rows(found, rows, variants=()):
    def spelt(rows):
        return sorted(json.dumps(row, default=str, sort_keys=True) for row in rows)

    for name in variants:
        found = found.drop_columns(name).append_column(name, ebro.variant_to_json(found[name]))
    assert spelt(
        {k: v for k, v in row.items() if k != "_commit_timestamp"} for row in found.to_pylist()
    ) == spelt(rows)


def latest(expected):
    return expected["versions"][max(expected["versions"], key=int)]


def assert_table(table, expected):
    assert table.version == max(map(int, expected["versions"]))
    for version, rows in expected["versions"].items():
        assert_rows(table.read_arrow(version=int(version)), rows, expected.get("variants", ()))
        assert table.count(version=int(version)) == len(rows)
    assert set(expected.get("features", ())) <= set(table.protocol.writer_features)
    assert expected.get("domains", {}).items() <= table.domain_metadata.items()
    for key, value in expected.get("metadata", {}).items():
        assert getattr(table.metadata, key) == value
    history = {str(entry["version"]): entry for entry in table.history()}
    for version, entries in expected.get("history", {}).items():
        assert entries.items() <= history[version].items()
    for transaction in expected.get("transactions", {}).items():
        assert table.append(latest(expected), app_transaction=transaction).skipped
    assert table.verify(deep=True).problems == []


def test_this_version_has_a_set_and_never_writes_it_again():
    assert ebro.__version__ in SETS, "add it with tests/stored/make.py"
    before = files_under(STORED)
    ran = subprocess.run([sys.executable, STORED / "make.py"], capture_output=True, text=True)
    assert (ran.returncode, files_under(STORED)) == (1, before)
    assert "never written again" in ran.stderr


@pytest.mark.parametrize("release", SETS)
def test_a_warehouse_lists_its_namespaces_and_tables(catalog, release):
    found = {space: catalog.list_tables(space) for space in catalog.list_namespaces()}
    assert found == {space: sorted(names) for space, names in SETS[release]["namespaces"].items()}


@each("tables")
@pytest.mark.parametrize("checksums", [True, False], ids=["checksums", "replayed"])
def test_a_table_has_its_rows(catalog, tmp_path, name, expected, checksums):
    for file in [] if checksums else list(tmp_path.rglob("*.crc")):
        file.unlink()
    assert_table(catalog.table(name), expected)


@each("tables", having="feed")
def test_a_feed_has_its_changes(catalog, name, expected):
    assert_rows(catalog.table(name).load_cdf(expected["feed"]["from"]), expected["feed"]["rows"])


@each("tables", having="row_ids")
def test_rows_keep_their_ids_and_new_ones_get_others(catalog, name, expected):
    table = catalog.table(name)
    assert_rows(table.read_arrow(row_ids=True), expected["row_ids"])
    table.append([expected["append"]])
    assert table.optimize().files_removed > 0
    rows = table.read_arrow(row_ids=True).sort_by("_row_id")
    assert_rows(rows[:-1], expected["row_ids"])
    assert rows["_row_id"][-1].as_py() > rows["_row_id"][-2].as_py()


@each("tables", having="sorted_by")
def test_sorted_files_are_known_to_be_sorted(catalog, name, expected):
    assert catalog.table(name).optimize(sort_by=expected["sorted_by"]).files_removed == 0


@each("tables", having="append")
def test_a_table_takes_changes_and_upkeep(catalog, name, expected):
    table = catalog.table(name)
    for row in expected.get("refused", ()):
        with refused(table.location, ebro.ConstraintViolationError, None):
            table.append([row])
    table.append([expected["append"]])
    rows = [*latest(expected), expected.get("appended", {}) | expected["append"]]
    for key, value in expected.get("delete", {}).items():
        table.delete([(key, "=", value)])
        rows = [row for row in rows if row[key] != value]
    table.checkpoint()
    table.vacuum(0, force=True)
    table = catalog.table(name)
    assert_rows(table.read_arrow(), rows, expected.get("variants", ()))
    assert table.verify(deep=True).problems == []


@each("sources")
def test_a_source_resumes_from_its_offset(catalog, name, expected):
    location = catalog.table(expected["table"]).location
    source = DeltaSource(location, expected["offset"], **expected.get("options", {}))
    assert_rows(pa.concat_tables(batch.rows for batch in source), expected["rows"])


@each("sinks")
def test_a_sink_skips_its_last_batch_and_takes_the_next(catalog, name, expected):
    table = catalog.table(name)
    table.vacuum(0, force=True, assume_no_writers=True)
    sink, last, following = (
        DeltaSink(table.location, expected["name"]),
        expected["last"],
        expected["next"],
    )
    assert sink.last_checkpoint() == (last["batch_id"], last["checkpoint"])
    reports = [sink.write(it["rows"], it["batch_id"], it["checkpoint"]) for it in (last, following)]
    assert [report.skipped for report in reports] == [True, False]
    assert_rows(table.read_arrow(), expected["rows"])


@each("follows")
def test_a_job_follows_on_without_duplicates(catalog, name, expected):
    ebro.follow(expected["source"], name, expected["name"], storage_options={"catalog": catalog})
    assert_rows(catalog.table(name).read_arrow(), expected["rows"])


@each("events")
def test_deleted_keys_stay_deleted(catalog, release, name, expected):
    table = catalog.table(name)
    table.vacuum(0, force=True, assume_no_writers=True)
    table.apply_changes(expected["late"], **expected["options"])
    assert_rows(table.read_arrow(), latest(SETS[release]["tables"][name]))
    for events in (expected["new"], expected["late"]):
        table.apply_changes(events, **expected["options"])
        assert_rows(table.read_arrow(), expected["rows"])


@each("plans")
def test_a_plan_does_what_it_did(tmp_path, release, name, expected):
    ebro.write(tmp_path, expected["before"], partition_by="p")
    WritePlan.from_json(json.dumps(expected["plan"])).run(tmp_path, expected["data"])
    assert_table(DeltaTable(tmp_path), expected["after"])
