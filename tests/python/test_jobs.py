"""Jobs as a cluster runs them: through pickles, in any order, and some tasks twice."""

import collections
import pickle
import random
import shutil

import pyarrow as pa
import pytest

import ebro
from ebro import ConflictError, DeltaTable, Identity, WritePlan, column, jobs
from support import counts, files_under, in_threads, replay_feed, table_with, tuples, values

SCHEMA = pa.schema({"id": pa.int64(), "day": pa.int64()})


def rows(ids, day=None):
    return pa.table({"id": ids, "day": [it % 3 if day is None else day for it in ids]}, SCHEMA)


def run_all(job, calls):
    """Each call gets a copy of the job, and the first runs twice."""
    results = [call(pickle.loads(pickle.dumps(job))) for call in [*calls, *calls[:1]]]
    random.Random(1).shuffle(results)
    return results


def writes(parts):
    return [lambda job, n=n, it=it: job.write(n, it) for n, it in enumerate(parts)]


def rewrites(tasks, source=None):
    return [lambda job, it=it: job.rewrite(it, source) for it in tasks]


def staged(path, parts, mode="append", **options):
    job = jobs.Table(path).plan_write(parts[0].schema, WritePlan(mode, **options))
    return job, run_all(job, writes(parts))


@pytest.fixture(params=["plain", "rich"])
def table(request, path):
    rich = ("enableDeletionVectors", "enableChangeDataFeed", "enableRowTracking")
    properties = {f"delta.{it}": True for it in rich} | {"delta.columnMapping.mode": "name"}
    parts = [rows(list(range(it, it + 30))) for it in (0, 30, 60)]
    job, results = staged(
        path,
        parts,
        partition_by="day",
        table_properties=properties if request.param == "rich" else None,
    )
    assert not (path / "_delta_log").exists()
    assert counts(job.commit(results)) == (90, 0, 0)
    return DeltaTable(path)


def test_a_scan_is_of_the_version_that_it_was_planned_on(table, path):
    table.delete("id % 10 = 0")
    expected = tuples(table.read_arrow(["id"], "id > 20 AND day < 2"))
    job, tasks = jobs.Table(path).plan_scan(
        4, ["ID"], "id > :least AND day < 2", params={"least": 20}
    )
    table.delete("true")
    assert 1 < len(tasks) <= 4
    found = pa.concat_tables(pickle.loads(pickle.dumps(job)).scan(it).read_all() for it in tasks)
    assert (tuples(found), found.schema) == (expected, job.schema)


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, []), ({"partition_overwrite": "dynamic"}, [1, 2]), ({"replace_where": "day < 2"}, [2])],
)
def test_overwrites(table, path, options, kept):
    job, results = staged(path, [rows([100], 0), rows([101], 0)], "overwrite", **options)
    job.commit(results)
    assert values(table) == [*(it for it in range(90) if it % 3 in kept), 100, 101]


def test_a_job_lands_once_and_is_then_safe_from_an_abort(table, path):
    job, results = staged(path, [rows([100])], app_transaction=("load", 1))
    table.append(rows([101]))
    assert job.commit(results).version == 2
    table.append(rows([102]))
    again = job.commit(results)
    job.abort(results)
    assert (again.skipped, again.version, values(table)[90:]) == (True, 2, [100, 101, 102])
    assert jobs.Table(path).plan_write(SCHEMA, WritePlan(app_transaction=("load", 1))) is None


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_commits_of_one_job_that_race_land_once(path, mode):
    table = table_with(path, rows([0]))
    for version in range(1, 6):
        job, results = staged(path, [rows([version])], mode)
        in_threads(3, lambda _, job=job, results=results: job.commit(results))
        assert (table.version, values(table)[-1]) == (version, version)


@pytest.mark.on_disk
def test_a_job_keeps_to_its_table_and_its_columns(path):
    table_with(path, rows([0]))
    job = pickle.loads(pickle.dumps(jobs.Table(path).plan_write(SCHEMA.remove(1), WritePlan())))
    with pytest.raises(ebro.SchemaMismatchError, match="the job's schema lacks"):
        job.write(0, rows([1]))
    shutil.rmtree(path)
    table = table_with(path, {"other": [1]})
    with pytest.raises(ebro.TableReplacedError):
        job.commit([job.write(0, {"id": [1]})])
    assert tuples(table) == [(1,)]


def test_an_aborted_job_leaves_nothing_and_cannot_be_committed(table, path):
    before = files_under(path)
    job, results = staged(path, [rows([100]), rows([101])])
    job.abort(results)
    with pytest.raises(ebro.StorageError, match="cannot see what a worker wrote"):
        job.commit(results)
    assert files_under(path) == before


def test_rows_meet_a_constraint_that_came_meanwhile(table, path):
    job, results = staged(path, [rows([100])])
    table.alter.add_constraint("small", "id < 100")
    with pytest.raises(ebro.ConstraintViolationError):
        job.commit(results)
    assert table.count() == 90


@pytest.mark.parametrize("step", [1, -7])
def test_identity_values_and_row_ids_are_unique(path, step):
    schema = SCHEMA.append(column("n", "bigint", identity=Identity(5, step)))
    table = DeltaTable.create(path, schema, None, {"delta.enableRowTracking": True})
    for has_rival in (False, True):
        job, results = staged(path, [rows([1, 2]), rows([3]), rows([4, 5])])
        if has_rival:
            table.append(rows([6]))
        job.commit(results)
    job, tasks = jobs.Table(path).plan_merge_keyed(2, "id")
    job.commit(run_all(job, rewrites(tasks, rows([7, 8])) + writes([rows([7]), rows([8])])))
    table.append(rows([9]))
    found = table.read_arrow(row_ids=True)
    assert (
        len(found) == len({*found["n"].to_pylist()}) == len({*found["_row_id"].to_pylist()}) == 14
    )
    assert all((it - 5) % step == 0 for it in found["n"].to_pylist())


@pytest.mark.parametrize("order", [None, "id"])
def test_optimize_beside_an_append(table, path, order):
    job, tasks = jobs.Table(path).plan_optimize(8, order)
    results = run_all(job, rewrites(tasks))
    with pytest.raises(ebro.InvalidArgumentError, match="has 3 tasks"):
        job.commit(results[:1])
    table.append(rows([100], 7))
    report = job.commit(results)
    assert (report.files_removed, report.files_added, values(table)) == (9, 3, [*range(90), 100])
    assert jobs.Table(path).plan_optimize(8, order, filters="day < 7")[1] == []


@pytest.mark.parametrize("delete_missing", [False, True])
def test_a_merge_does_what_one_process_would(table, path, delete_missing):
    parts = [rows([*range(20, 50), 200], 1), rows([70, 201, 202], 2)]
    source = pa.concat_tables(parts)
    table.clone(copy := path.parent / "copy")
    expected = DeltaTable(copy).merge_keyed(source, "id", delete_missing=delete_missing)
    job, tasks = jobs.Table(path).plan_merge_keyed(3, "id", delete_missing=delete_missing)
    report = job.commit(run_all(job, rewrites(tasks, source) + writes(parts)))
    assert (counts(report), tuples(table)) == (counts(expected), tuples(DeltaTable(copy)))
    if table.metadata.properties:
        left = replay_feed(collections.Counter(), table.load_cdf(0))
        assert +collections.Counter(left) == collections.Counter(
            map(repr, table.read_arrow().to_pylist())
        )


def test_a_merge_refuses_repeated_keys_and_yields_to_a_rival(path):
    table = table_with(path, rows([1]))
    job, (task,) = jobs.Table(path).plan_merge_keyed(2, "id")
    with pytest.raises(ebro.InvalidArgumentError, match="more than one row with id = 5"):
        job.rewrite(task, rows([5, 5]))
    results = [job.rewrite(task, rows([5])), job.write(0, rows([5]))]
    table.append(rows([5]))
    with pytest.raises(ConflictError):
        job.commit(results)
    assert values(table) == [1, 5]
