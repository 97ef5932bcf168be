"""Tables that Spark, Databricks, delta-rs and the kernels wrote."""

import json
import runpy
from collections import Counter

import pyarrow.parquet as pq
import pytest

import ebro
from support import files_under, refused, replay_feed, shared

CONFORMANCE = shared("conformance")
same_rows = runpy.run_path(str(CONFORMANCE / "compare.py"))["same_rows"]

# What our message must say, for each reason that a case gives.
MESSAGES = {
    "unsupported reader version 99": "reader version 99",
    "no metaData action": "no metaData action",
    "not a Delta table": "not a Delta table",
    "catalog-managed table opened by path": "catalog-managed",
    "unsupported reader feature catalogOwned": "catalogOwned",
    "unsupported reader version 5 and unknown reader feature": "reader version 5 and .* blahabl",
}


@pytest.mark.parametrize("directory", sorted(CONFORMANCE.glob("cases/*")), ids=lambda d: d.name)
def test_table(directory):
    case = json.loads((directory / "case.json").read_text())
    if case["expect"] == "error":
        with pytest.raises(ebro.DeltaError, match=MESSAGES[case["error"]]):
            ebro.DeltaTable(directory / "table")
        return
    table = ebro.DeltaTable(directory / "table")
    assert table.version == case["version"]
    assert all(entry["version"] <= table.version for entry in table.history())
    if case["expect"] == "files":
        assert len(table.files()) == case["files"]
        return
    rows = table.read_arrow()
    rows.validate(full=True)
    assert table.count() == rows.num_rows
    if case["expect"] == "count":
        assert rows.num_rows == case["rows"]
    else:
        assert same_rows(rows, pq.read_table(directory / "expected.parquet")) is None
    assert table.to_polars().height == rows.num_rows


def flat_columns(rows):
    return [f.name for f in rows.schema if f.type.num_fields == 0 and str(f.type) != "null"]


# The statistics in these two logs contradict their data files.
FALSE_STATISTICS = {"kernel-parsed-stats", "rs-issue-1374"}
ANSWERS = [
    a
    for a in sorted(CONFORMANCE.glob("cases/*/expected.parquet"))
    if a.parent.name not in FALSE_STATISTICS
]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda a: a.parent.name)
def test_other_writers_statistics_never_hide_a_row(answer):
    table = ebro.DeltaTable(answer.parent / "table")
    rows = table.read_arrow()
    for name in flat_columns(rows):
        column = rows[name]
        assert table.count(f"`{name}` IS NULL") == column.null_count
        present = column.drop_null()
        for value in present.take([0, len(present) - 1]) if len(present) else []:
            for operator in ("=", "<", ">="):
                condition = f"`{name}` {operator} :v"
                unprunable = f"if({condition}, true, false)"
                found = table.count(condition, params={"v": value})
                assert found == table.count(unprunable, params={"v": value}), (condition, value)
                assert found > 0 or operator == "<"


def has_feed(directory, version=None):
    try:
        table = ebro.DeltaTable(directory / "table", version)
        return table.metadata.properties.get("delta.enableChangeDataFeed") == "true"
    except ebro.DeltaError:
        return False


def bag(rows):
    return Counter(map(repr, rows.to_pylist()))


WITH_FEED = [
    case.parent
    for case in sorted(CONFORMANCE.glob("cases/*/case.json"))
    if "cdf" in json.loads(case.read_text())["features"]
]


@pytest.mark.parametrize("directory", WITH_FEED, ids=lambda d: d.name)
def test_the_feed_leads_from_the_earliest_version_with_it_to_the_latest(directory):
    table = ebro.DeltaTable(directory / "table")
    for first in range(table.version + 1):
        if has_feed(directory, first):
            break
    start = bag(table.read_arrow(version=first))
    assert replay_feed(start, table.load_cdf(first + 1)) == bag(table.read_arrow())
    if first == 0:
        assert replay_feed(Counter(), table.load_cdf()) == bag(table.read_arrow())


def copy_of(answer, path):
    for file in files_under(answer.parent / "table"):
        copy = path / file.relative_to(answer.parent / "table")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    return ebro.DeltaTable(path)


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda a: a.parent.name)
def test_other_writers_rows_survive_an_update_and_a_delete(answer, path):
    table = copy_of(answer, path)
    rows = table.read_arrow()
    assert same_rows(rows, pq.read_table(answer)) is None
    names = [name for name in flat_columns(rows) if rows[name].null_count < len(rows)]
    if not names or "liquid" in table.protocol.writer_features:
        return
    column, params = f"`{names[0]}`", {"v": rows[names[0]].drop_null()[0]}
    kept = table.read_arrow(filters=f"NOT {column} <=> :v", params=params)
    table.update({column: column}, f"{column} = :v", params=params)
    assert same_rows(table.read_arrow(), rows) is None
    assert table.delete(f"{column} = :v", params=params).rows_deleted == len(rows) - len(kept)
    assert same_rows(table.read_arrow(), kept) is None


# That one has no rows, and a checksum file that contradicts its log.
TO_TEND = [
    pytest.param(answer, id=answer.parent.name, marks=[pytest.mark.on_disk] * (n % 8 != 0))
    for n, answer in enumerate(sorted(CONFORMANCE.glob("cases/*/expected.parquet")))
    if answer.parent.name != "kernel-crc-full"
]


@pytest.mark.parametrize("answer", TO_TEND)
def test_other_writers_rows_survive_upkeep(answer, path):
    table = copy_of(answer, path)
    if unwritable := {"liquid", "collations", "collations-preview"} & {
        *table.protocol.writer_features
    }:
        with refused(path, ebro.UnsupportedFeatureError, unwritable.pop()):
            table.optimize()
        return
    first = table.version
    table.optimize()
    assert table.optimize().files_removed == 0
    assert len(table.diff(first).rows) == 0
    table.vacuum(0, force=True, assume_no_writers=True)
    assert same_rows(ebro.DeltaTable(path).read_arrow(), pq.read_table(answer)) is None
    table.checkpoint()
    table.clean_log(0, force=True)
    assert same_rows(ebro.DeltaTable(path).read_arrow(), pq.read_table(answer)) is None
    assert table.doctor().rows == table.count()
    assert table.verify(deep=answer in ANSWERS).problems == []
