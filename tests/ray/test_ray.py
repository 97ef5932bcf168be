"""Ray Data on a local cluster of two nodes."""

import os
import runpy
import signal

import pyarrow as pa
import pytest
import ray
from ray.cluster_utils import Cluster
from ray.data.expressions import col

import ebro
import ebro.ray
from ebro import DeltaTable, Identity, column, jobs
from support import ROOT, counts, table_with, tuples, values

ROWS = 40_000


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """A worker that finds the fuse of its kind of work dies after writing, and before answering."""
    fuses = tmp_path_factory.mktemp("fuses")

    def arm():
        def mortal(name, call):
            def run(*arguments):
                result = call(*arguments)
                try:
                    (fuses / name).unlink()
                except FileNotFoundError:
                    return result
                return os.kill(os.getpid(), signal.SIGKILL)

            return run

        for name in ("scan", "write", "rewrite"):
            setattr(jobs.Job, name, mortal(name, getattr(jobs.Job, name)))

    node = {"num_cpus": 1, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node)
    ray.init(nodes.address, runtime_env={"worker_process_setup_hook": arm})
    ray.data.DataContext.get_current().enable_progress_bars = False
    yield fuses
    ray.shutdown()
    nodes.shutdown()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def dataset(first, last, n):
    ids = [range(it, min(it + 5000, last)) for it in range(first, last, 5000)]
    return ray.data.from_arrow(
        [pa.table({"id": it, "day": [i % 4 for i in it], "n": [n] * len(it)}) for it in ids]
    )


def collected(found):
    return pa.concat_tables(it for it in ray.get(found.to_arrow_refs()) if len(it))


def test_each_kind_of_job_is_exact_though_a_worker_is_killed(path, cluster, monkeypatch):
    monkeypatch.setattr(ebro.ray._Sink, "min_bytes_per_write", 1)
    whole = [(it, pa.int64()) for it in ("id", "day", "n")]
    schema = pa.schema([*whole, column("serial", "bigint", identity=Identity())])
    table = DeltaTable.create(path, schema, "day", {"delta.enableRowTracking": True})

    def killing(kinds, work):
        for kind in kinds:
            (cluster / kind).touch()
        result = work()
        assert not list(cluster.iterdir())
        return result

    assert len(ray.nodes()) == 2
    report = killing(["write"], lambda: ebro.ray.write_delta(dataset(0, ROWS, 0), path))
    assert (report.version, report.rows_inserted, report.files_added > 4) == (1, ROWS, True)
    assert killing(["rewrite"], lambda: ebro.ray.optimize(path)).files_added == 4
    source = dataset(ROWS - 7000, ROWS + 3000, 1)
    report = killing(["write", "rewrite"], lambda: ebro.ray.merge_keyed(source, path, "id"))
    assert (report.version, counts(report)) == (3, (3000, 7000, 0))
    found = killing(["scan"], lambda: collected(ebro.ray.read_delta(path, row_ids=True)))
    expected = [(it, int(it >= ROWS - 7000)) for it in range(ROWS + 3000)]
    assert sorted(tuples(found.select(["id", "n"]))) == expected
    assert len(found["serial"].unique()) == len(found["_row_id"].unique()) == len(expected)
    assert table.verify(deep=True).ok


def test_a_job_that_fails_commits_nothing(path):
    table = table_with(path, {"id": [-1], "day": [0], "n": [0]})
    table.alter.add_constraint("small", "id < 9000")
    with pytest.raises(Exception, match="small"):
        ebro.ray.write_delta(dataset(0, 10_000, 0), path, "overwrite")
    with pytest.raises(ebro.ConstraintViolationError):
        ebro.ray.merge_keyed(dataset(0, 10_000, 0), path, "id")
    assert (values(table), table.version) == ([-1], 1)


def test_columns_and_filters_go_into_the_scan(path):
    table = table_with(
        path,
        {"id": [1, 2, None, 4], "day": [0, 0, 0, 1], "x": [1.0, float("nan"), 3.0, 4.0]},
        "day",
    )
    os.remove(*table.files("day = 1"))  # A scan that the filter has not reached would fail.
    found = ebro.ray.read_delta(path, filters="id IS NULL OR id < :most", params={"most": 9})
    found = found.filter(expr=(col("day") == 0) & ~(col("id") > 1)).select_columns(["id"])
    assert found.take_all() == [{"id": 1}]
    assert ebro.ray.read_delta(path, filters="day = 0").filter(expr=col("x") > 2.0).count() == 1


def test_the_example(capsys):
    runpy.run_path(ROOT / "examples/ray_jobs.py")
    assert capsys.readouterr().out.endswith("1000 rows\n")
