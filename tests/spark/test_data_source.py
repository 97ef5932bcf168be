"""format("ebro"). A process can have Spark in only one mode, which EBRO_SPARK_MODE names."""

import datetime as dt
import os
import runpy
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql import SparkSession

import ebro.spark
from ebro import DeltaTable, Identity, column
from support import ROOT, table_with, tuples, values


@pytest.fixture(scope="module")
def spark():
    connects = os.environ["EBRO_SPARK_MODE"] == "connect"
    builder = SparkSession.builder.config(
        "spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1"
    ).config("spark.ui.enabled", "false")
    session = (builder.remote if connects else builder.master)("local[2,2]").getOrCreate()
    assert ("connect" in type(session).__module__) == connects
    ebro.spark.register(session)
    yield session
    session.stop()


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "table")


def save(frame, path, mode, **options):
    frame.write.format("ebro").mode(mode).options(**options).save(path)


def test_overwrite_keeps_the_definition_unless_asked(spark, path):
    schema = pa.schema([pa.field("id", pa.int64(), False), ("day", pa.int64())])
    table = DeltaTable.create(path, schema, "day", {"owner": "sales"}, description="kept")
    table.append({"id": [9], "day": [9]})
    table.alter.add_constraint("natural", "id >= 0")
    before = table.metadata
    save(spark.range(4).selectExpr("id", "id % 2 AS day"), path, "overwrite")
    assert (values(table), table.metadata, table.schema) == ([0, 1, 2, 3], before, schema)
    other = spark.range(2).selectExpr("id", "'a' AS note")
    with pytest.raises(Exception, match="note"):
        save(other, path, "overwrite")
    save(other, path, "overwrite", overwriteSchema=True)
    after = table.metadata
    assert (tuples(table), after.partition_columns) == ([(0, "a"), (1, "a")], [])
    assert (after.id, after.description, after.properties) == (before.id, "kept", before.properties)


def test_types_go_there_and_back(spark, path):
    noon = dt.datetime(2026, 3, 1, 12)
    row = {
        "id": 1,
        "text": "é",
        "bytes": b"\0",
        "price": Decimal("1.50"),
        "day": noon.date(),
        "naive": noon,
    }
    row |= {"at": noon.replace(tzinfo=dt.UTC), "tags": ["a", None], "point": {"x": 1.5}}
    table = table_with(path, [row, {"id": 2}, {"id": 3}], enableDeletionVectors=True)
    table.delete("id = 3")
    save(spark.read.format("ebro").load(path), path + "-copy", "append", partitionBy="day")
    assert tuples(DeltaTable(path + "-copy")) == tuples(table)
    past = spark.read.format("ebro").options(versionAsOf=0, columns="id", where="id > 1")
    assert [tuple(it) for it in past.load(path).collect()] == [(2,), (3,)]


def test_retried_tasks_add_nothing_and_failed_jobs_commit_nothing(spark, path):
    schema = pa.schema([("id", pa.int64()), column("serial", "bigint", identity=Identity())])
    table = DeltaTable.create(path, schema)

    def failing(attempts):
        def run(batches):
            from pyspark import TaskContext

            yield from batches
            task = TaskContext.get()
            if task.partitionId() == 1 and task.attemptNumber() < attempts:
                raise RuntimeError("planted")

        return spark.range(0, 60_000, 1, 3).mapInArrow(run, "id bigint")

    save(failing(1), path, "append")
    with pytest.raises(Exception, match="planted"):
        save(failing(9), path, "overwrite")
    assert (values(table), table.version) == ([*range(60_000)], 1)
    assert len({*values(table, "serial")}) == 60_000


def test_the_example(spark, capsys):
    runpy.run_path(ROOT / "examples/spark_source.py")
    assert capsys.readouterr().out.endswith("500 rows\n")
