"""Compaction, ordering, clustering and purging: rows move between files, and none changes."""

import itertools
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable
from support import (
    actions,
    add,
    as_path,
    assert_statistics_hold,
    field,
    files_under,
    in_threads,
    refused,
    table_of,
    table_with,
    tuples,
    values,
)


def in_small_files(path, count=6, partition_by=None, **properties):
    def rows(i):
        return {"id": [2 * i, 2 * i + 1], "p": ["a", "b"]}

    table = table_with(path, rows(0), partition_by, **properties)
    for i in range(1, count):
        table.append(rows(i))
    return table


def grid(side, seed=0):
    points = [(x, y) for x in range(side) for y in range(side)]
    random.Random(seed).shuffle(points)
    return pa.table({"x": [x for x, _ in points], "y": [y for _, y in points]})


def assert_settled(table, **options):
    version = table.version
    report = table.optimize(**options)
    assert (report.version, report.files_removed, report.files_added) == (version, 0, 0)


def test_small_files_are_joined_once(path):
    table = in_small_files(path, enableChangeDataFeed=True, enableRowTracking=True)
    before, sizes = (
        table.read_arrow(row_ids=True),
        [as_path(f).stat().st_size for f in table.files()],
    )
    report = table.optimize(commit_metadata={"run": "nightly"})
    assert (report.version, report.files_removed, report.files_added) == (6, 6, 1)
    assert report.bytes_removed == sum(sizes)
    assert report.bytes_added == as_path(table.files()[0]).stat().st_size
    assert str(report).startswith("Rewrote 6 files")
    assert json.loads(report.to_json())["version"] == 6
    assert tuples(table.read_arrow(row_ids=True)) == tuples(before)
    assert (len(table.load_cdf(6)), table.added_files(6)) == (0, [])
    assert not any(it["dataChange"] for kind in ("add", "remove") for it in actions(path, 6, kind))
    assert table.history(1)[0].items() >= {"operation": "OPTIMIZE", "run": "nightly"}.items()
    assert_settled(table)


def test_a_filter_picks_files_and_partitions_stay_apart(path):
    table = in_small_files(path, partition_by="p")
    report = table.optimize(filters="p = :p", params={"p": "a"})
    assert (report.files_removed, report.files_added, report.partitions) == (6, 1, 1)
    assert table.optimize(filters=[("id", "<", 6)]).files_removed == 3
    assert values(table, filters="p = 'b'") == list(range(1, 12, 2))


def test_a_dry_run_and_an_append_only_table(path):
    table = in_small_files(path, appendOnly=True)
    before = files_under(path)
    report = table.optimize(dry_run=True)
    assert (report.version, report.files_removed, report.dry_run) == (5, 6, True)
    assert files_under(path) == before
    assert table.optimize().files_added == 1


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_sizes_settles_in_one_run(path, seed):
    rng = random.Random(seed)
    rows = generate.table(seed, 6000)
    table = DeltaTable.create(path, rows.schema, None, {"delta.enableDeletionVectors": True})
    cuts = sorted([0, len(rows), *rng.sample(range(1, len(rows)), 12)])
    for first, end in itertools.pairwise(cuts):
        table.append(rows.slice(first, end - first))
    table.delete(f"id % {rng.choice([7, 1000])} = 3")
    before, version = table.read_arrow(), table.version
    options = {"target_size": rng.choice([20_000, 200_000, 600_000])}
    options |= rng.choice([{}, {}, {"sort_by": "string"}, {"z_order_by": ["date", "id"]}])
    assert table.optimize(**options).rows_purged == len(rows) - len(before)
    generate.assert_same(table.read_arrow(), before)
    assert_statistics_hold(path, version + 1)
    assert table.verify(deep=True).problems == []
    assert_settled(table, **options)


@pytest.mark.on_disk
def test_large_row_groups_are_copied_as_they_are(path):
    rows = pa.table({"id": range(600_000)})
    theirs = {"compression": "gzip", "use_dictionary": False}
    files = [add(path, f"{i}.parquet", rows, write=theirs) for i in range(2)]
    table = table_of(path, [field("id", "long")], *files)
    table.optimize()
    (footer,) = map(pq.read_metadata, table.files())
    assert [footer.row_group(i).column(0).compression for i in range(2)] == ["GZIP"] * 2
    assert table.count("id = 7") == 2
    assert_statistics_hold(path, 1)


def test_files_of_earlier_schemas_are_joined(path):
    table = table_with(
        path,
        {"id": pa.array([1], pa.int32()), "old": ["a"], "gone": [1]},
        **{"columnMapping.mode": "name", "enableTypeWidening": True},
    )
    table.alter.widen_column("id", "long")
    table.alter.rename_column("old", "name")
    table.alter.drop_column("gone")
    table.append({"id": [1 << 40], "name": ["b"], "more": [2.5]}, schema_mode="merge")
    table.optimize()
    assert tuples(table) == [(1, "a", None), (1 << 40, "b", 2.5)]


@pytest.mark.case(33)
def test_masks_go_by_the_position_in_the_file(path):
    rows = pa.table({"id": range(10)})
    file = add(path, "a.parquet", rows, write={"row_group_size": 5}, stats={"numRecords": 10})
    properties = {"delta.enableDeletionVectors": "true"}
    table = table_of(
        path, [field("id", "long")], file, features=["deletionVectors"], properties=properties
    )
    assert table.delete("id = 1").files_masked == 1
    for _ in range(2):
        assert values(table, filters="id >= 5") == [5, 6, 7, 8, 9]
        assert values(table, limit=3) == [0, 2, 3]
        table.optimize()
    assert pq.read_table(table.files()[0])["id"].to_pylist() == [0, *range(2, 10)]


@pytest.mark.case(35)
def test_a_remove_carries_the_mask_of_its_file(path):
    table = table_with(path, {"id": [1, 2]}, enableDeletionVectors=True)
    table.append({"id": [3]})
    assert table.delete("id = 1").files_masked == 1
    table.optimize()
    live = set()
    for version in range(4):
        for kind, apply in (("remove", live.remove), ("add", live.add)):
            for it in actions(path, version, kind):
                apply((it["path"], json.dumps(it.get("deletionVector"))))
    assert [
        (pq.read_table(as_path(path) / name)["id"].to_pylist(), mask) for name, mask in live
    ] in (
        [([2, 3], "null")],
        [([3, 2], "null")],
    )


def test_appends_never_make_it_fail(path):
    table = in_small_files(path)

    def work(index):
        for i in range(15):
            DeltaTable(path).append({"id": [100 * index + i]}) if index else table.optimize()

    in_threads(3, work)
    assert values(table) == [*range(12), *range(100, 115), *range(200, 215)]


def test_deletes_and_other_compactions_beside_it(path, masks):
    table = in_small_files(path, 10, enableDeletionVectors=masks)

    def work(index):
        for i in range(8):
            if index:
                DeltaTable(path).optimize(sort_by="id" if index == 2 else None)
            else:
                assert table.delete(f"id = {2 * i}").rows_deleted == 1
                table.append({"id": [100 + i]})

    in_threads(3, work)
    assert values(table) == [*range(1, 16, 2), *range(16, 20), *range(100, 108)]
    assert table.verify().ok


def rows_in_order(table, version):
    names = [it["path"] for it in actions(table.location, version, "add")]
    return pa.concat_tables(pq.read_table(as_path(table.location) / name) for name in names)


@pytest.mark.on_disk
@pytest.mark.parametrize("kind", generate.FLAT_TYPES)
def test_a_sort_orders_each_type_as_sql_compares_it(path, configure, kind):
    configure(memory_limit=1 << 20)
    rows = generate.table(1, 20_000, {kind: generate.FLAT_TYPES[kind]})
    table = table_with(path, rows)
    found = rows_in_order(table, table.optimize(sort_by=[kind, "id"]).version)
    generate.assert_same(found, rows)
    ranks = [
        (0,) if it is None else (2,) if it != it else (1, it.encode() if kind == "string" else it)
        for it in found[kind].to_pylist()
    ]
    assert ranks == sorted(ranks)


@pytest.mark.on_disk
def test_a_sort_needs_a_spill_directory_only_if_its_rows_do_not_fit(path, configure):
    table_with(path, pa.table({"id": range(300_000)}))
    missing = path.parent / "missing"
    configure(memory_limit=16 << 20, spill_directory=missing)
    with refused(path, ebro.StorageError, "spilling"):
        DeltaTable(path).optimize(sort_by=["id"])
    configure(memory_limit=96 << 20, spill_directory=missing)
    assert DeltaTable(path).optimize(sort_by=["id"]).files_added == 1


def test_a_z_order_lets_each_column_skip_files(path):
    table = table_with(path, grid(400))
    table.optimize(["x", "y"], target_size=10_000)
    total = len(table.files())
    assert total >= 16
    assert max(len(table.files(f"{column} = 77")) for column in "xy") <= total / 2
    assert tuples(table) == tuples(grid(400))
    assert table.optimize(["y", "x"], target_size=10_000).files_removed == total


def test_clustering_follows_a_hilbert_curve(path):
    ebro.write(path, grid(32), cluster_by=["x", "y"])
    table = DeltaTable(path)
    assert table.metadata.clustering_columns == ["x", "y"]
    assert {"clustering", "domainMetadata"} <= set(table.protocol.writer_features)
    points = rows_in_order(table, table.optimize().version).to_pylist()
    steps = {abs(a["x"] - b["x"]) + abs(a["y"] - b["y"]) for a, b in itertools.pairwise(points)}
    assert steps == {1}
    assert [it["clusteringProvider"] for it in actions(path, 1, "add")] == ["liquid"]


def test_clustering_takes_only_new_rows_unless_asked_for_all(path):
    table = DeltaTable.create(path, grid(1).schema, cluster_by=["x", "y"])
    table.append(grid(200))
    table.optimize()
    assert_settled(table)
    table.append(grid(5))
    assert table.optimize().files_removed == 1
    assert_settled(table)
    assert table.optimize(full=True).files_removed == 2
    assert_settled(table, full=True)

    table.alter.cluster_by("y")
    assert_settled(table)
    found = rows_in_order(table, table.optimize(full=True).version)["y"].to_pylist()
    assert found == sorted(found)
    assert len(found) == 200 * 200 + 25
    table.alter.cluster_by(None)
    assert table.metadata.clustering_columns == []


def test_a_clustering_column_may_be_renamed_but_not_dropped(path):
    table = table_with(
        path, {"s": [{"a": 2}, {"a": 1}], "n": [1, 2]}, **{"columnMapping.mode": "name"}
    )
    table.alter.cluster_by("S.a")
    table.alter.rename_column("s", "t")
    assert table.metadata.clustering_columns == ["t.a"]
    with refused(path, ebro.InvalidArgumentError, "cluster"):
        table.alter.drop_column("t")
    table.optimize()
    assert table.read_arrow()["n"].to_pylist() == [2, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.optimize("idd"), "idd"),
        (lambda t: t.optimize("p"), "partition"),
        (lambda t: t.optimize(["id", "ID"]), "twice"),
        (lambda t: t.optimize("id", sort_by="id"), "not both"),
        (lambda t: t.optimize(full=True), "clustered"),
        (lambda t: t.optimize(target_size=0), "target size"),
        (lambda t: t.optimize(filters="nothing = 1"), "nothing"),
        (lambda t: t.alter.cluster_by("id"), "partition"),
        (lambda t: DeltaTable(t.location, 1).optimize(), "pinned"),
    ],
)
def test_refusals(path, call, message):
    table = in_small_files(path, 2, "p")
    with refused(path, ebro.DeltaError, message):
        call(table)


def test_auto_compaction(path):
    table = in_small_files(path, 49, **{"autoOptimize.autoCompact": True})
    assert len(table.files()) == 49
    assert table.append({"id": [98]}).version == 49
    assert (table.version, len(table.files()), values(table)) == (50, 1, list(range(99)))
    assert table.history(1)[0]["operationParameters"]["auto"] == "true"


@pytest.mark.on_disk
@pytest.mark.parametrize("optimizes", [False, True])
def test_an_optimized_write_makes_one_file_for_each_partition(path, configure, optimizes):
    configure(memory_limit=1 << 20)
    rows = pa.table({"id": range(2_000_000), "p": [i // 2000 % 100 for i in range(2_000_000)]})
    table = table_with(path, rows, "p", **{"autoOptimize.optimizeWrite": optimizes})
    assert (len(table.files()) == 100, table.count("id % 2 = 0")) == (optimizes, 1_000_000)


def test_a_purge_rewrites_only_the_files_with_leftovers(path):
    properties = {"columnMapping.mode": "name", "enableDeletionVectors": True}
    table = table_with(path, {"id": [1, 2], "secret": ["a", "b"]}, **properties)
    table.alter.drop_column("secret")
    table.append({"id": [3, 4, 5]})
    table.append({"id": [6]})
    table.delete("id = 4")
    assert table.purge("id > 2", dry_run=True).files_removed == 1
    report = table.purge()
    assert (report.files_removed, report.files_added, report.rows_purged) == (2, 2, 1)
    stored = pa.concat_tables(map(pq.read_table, table.files()))
    assert (stored.num_columns, sorted(stored[0].to_pylist())) == (1, [1, 2, 3, 5, 6])
    assert table.purge().files_removed == 0
