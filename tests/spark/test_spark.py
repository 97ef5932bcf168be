"""Delta Spark, the reference implementation, beside Ebro on the same tables."""

import datetime as dt
import json
import random

import pyarrow as pa
import pytest

import ebro
import generate
import upkeep
from ebro import DeltaTable, Identity, column
from support import actions, log_file, look_up_each_value, table_with, tuples, values
from tests.spark.session import delta_session


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    session = delta_session(
        {
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -Duser.timezone=UTC",
        }
    )
    yield session
    session.stop()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def sql(spark, path):
    """Runs SQL in which {t} is the test's table, and returns rows as tuples."""
    return lambda text: [
        tuple(row) for row in spark.sql(text.replace("{t}", f"delta.`{path}`")).collect()
    ]


def create(path, *columns, partition_by=None, **properties):
    return DeltaTable.create(
        path, pa.schema(columns), partition_by, {f"delta.{k}": v for k, v in properties.items()}
    )


def assert_both_read(spark, path, expected=None):
    ours = DeltaTable(path).read_arrow()
    generate.assert_same(spark.read.format("delta").load(str(path)).toArrow(), ours)
    if expected is not None:
        generate.assert_same(ours, expected)


def forget_commits_before(path, version):
    """Leaves readers only the checkpoint to go by."""
    for file in path.glob("_delta_log/0*"):
        if int(file.name[:20]) < version or file.suffix == ".crc":
            file.unlink()


FEATURES = {
    "plain": {},
    "column mapping by name": {"columnMapping.mode": "name"},
    "column mapping by id": {"columnMapping.mode": "id"},
    "in-commit timestamps": {"enableInCommitTimestamps": True},
    "V2 checkpoints": {"checkpointPolicy": "v2"},
    "statistics as struct": {
        "checkpoint.writeStatsAsStruct": True,
        "checkpoint.writeStatsAsJson": False,
    },
    "materialised partitions": {"feature.materializePartitionColumns": "supported"},
    "vacuum protocol check": {"feature.vacuumProtocolCheck": "supported"},
    "Iceberg V1": {"enableIcebergCompatV1": True},
    "Iceberg V2": {"enableIcebergCompatV2": True},
    "deletion vectors": {"enableDeletionVectors": True},
    "version 2 pages": {"parquet.format.version": "2.12.0"},
}


@pytest.mark.parametrize("feature", FEATURES)
def test_round_trip(spark, sql, path, feature):
    kinds = generate.FLAT_TYPES | ({} if feature == "Iceberg V1" else generate.NESTED_TYPES)
    rows = generate.table(list(FEATURES).index(feature), 600, kinds).append_column(
        "p", [["a b", "x/é", None] * 200]
    )
    table = create(path, *rows.schema, partition_by="p", checkpointInterval=2, **FEATURES[feature])
    table.append(rows.slice(0, 200))
    table.append(rows.slice(200))
    forget_commits_before(path, 2)
    assert_both_read(spark, path, rows)
    assert sql("SELECT count(*) FROM {t} WHERE id >= 590 AND p = 'x/é'") == [(3,)]

    sql("DELETE FROM {t} WHERE id = 7")
    sql("INSERT INTO {t} (id, p) VALUES (1000, 'a b')")
    forget_commits_before(path, 4)
    table.append({"id": [1001]})
    assert values(path) == [*range(7), *range(8, 600), 1000, 1001]
    assert_both_read(spark, path)


def test_partition_values_of_every_type(spark, sql, path):
    rows = generate.table(
        5,
        4,
        {
            name: kind
            for name, kind in generate.FLAT_TYPES.items()
            if name not in ("binary", "string")
        },
    )
    ebro.write(path, rows, partition_by=rows.column_names[1:])
    assert_both_read(spark, path, rows)
    sql("UPDATE {t} SET id = id + 10")
    ebro.write(path, rows, "overwrite", partition_overwrite="dynamic")
    assert_both_read(spark, path, rows)


def test_constraints_and_invariants(sql, path):
    rule = {"delta.invariants": json.dumps({"expression": {"expression": "id != 5"}})}
    table = create(path, pa.field("id", pa.int64(), metadata=rule), column("k", "int", False))
    table.alter.add_constraint("positive", "id > 0")
    table.append({"id": [1], "k": [0]})
    for bad in ("-1, 0", "5, 0", "3, NULL"):
        with pytest.raises(Exception, match="VIOLATE|NOT_NULL"):
            sql(f"INSERT INTO {{t}} VALUES ({bad})")
    sql("INSERT INTO {t} VALUES (2, 0)")
    sql("ALTER TABLE {t} ADD CONSTRAINT small CHECK (id IN (1, 2, 3) OR id >= 7)")
    with pytest.raises(ebro.ConstraintViolationError, match="small"):
        table.append({"id": [4], "k": [0]})
    assert values(table) == [1, 2]


def test_generated_columns_defaults_and_identity(spark, sql, path):
    table = create(
        path,
        column("id", "bigint", identity=Identity(10, 10)),
        column("t", "timestamp"),
        column("day", "date", generated="CAST(t AS DATE)"),
        column("state", "string", default="'new'"),
        partition_by="day",
    )
    table.append({"t": [dt.datetime(2026, 1, 1, 23)] * 2})
    sql("INSERT INTO {t} (t) VALUES (TIMESTAMP '2026-01-02 01:00:00')")
    sql("ALTER TABLE {t} ALTER COLUMN state SET DEFAULT 'spark'")
    table.append({"t": [dt.datetime(2026, 1, 3)]})
    assert sql("SELECT id, day(day), state FROM {t} ORDER BY id") == [
        (10, 1, "new"),
        (20, 1, "new"),
        (30, 2, "new"),
        (40, 3, "spark"),
    ]
    assert_both_read(spark, path)


def test_alterations_and_type_widening(spark, sql, path):
    table = create(
        path,
        column("id", "int"),
        column("s", "struct<a:float, l:array<smallint>>"),
        column("d", "date"),
    )
    table.append({"id": [1], "s": [{"a": 0.5, "l": [1]}], "d": [dt.date(2026, 1, 1)]})
    table.alter.set_properties(
        {"delta.columnMapping.mode": "name", "delta.enableTypeWidening": True}
    )
    table.alter.rename_column("s.a", "b c")
    for name, kind in (("id", "bigint"), ("s.l.element", "int"), ("d", "timestamp_ntz")):
        table.alter.widen_column(name, kind)
    table.append({"id": [2**40], "s": [{"b c": 0.1, "new": "x"}]}, schema_mode="merge")
    assert_both_read(spark, path)
    sql("ALTER TABLE {t} ALTER COLUMN id TYPE decimal(22, 2)")
    sql("ALTER TABLE {t} DROP COLUMN d")
    sql("INSERT INTO {t} (id) VALUES (2.5)")
    table.append({"id": [3]})
    assert [float(id) for id in values(table)] == [1, 2.5, 3, 2**40]
    assert_both_read(spark, path)


def test_variants(sql, path):
    text = '{"a":[1,2.5,"é",null],"b":{"c":true}}'
    ebro.write(path, {"id": [1, 2], "v": ebro.variant_from_json([text, None])})
    assert sql("SELECT to_json(v), variant_get(v, '$.b.c', 'boolean') FROM {t} ORDER BY id") == [
        (text, True),
        (None, None),
    ]
    sql(f"INSERT INTO {{t}} SELECT 3, parse_json('{text}')")
    assert ebro.variant_to_json(DeltaTable(path).read_arrow().sort_by("id")["v"]).to_pylist() == [
        text,
        None,
        text,
    ]


def test_domain_metadata_survives_sparks_checkpoint(sql, path):
    table = create(path, column("id", "int"), checkpointInterval=2)
    table.alter.set_domain_metadata("app", '{"k":1}')
    sql("INSERT INTO {t} VALUES (1)")
    forget_commits_before(path, 2)
    assert DeltaTable(path).domain_metadata == {"app": '{"k":1}'}


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_the_change_feed_of_replace_where(sql, path, mapping):
    properties = {"delta.enableChangeDataFeed": True, "delta.columnMapping.mode": mapping}
    ebro.write(path, {"id": [1, 2], "p": ["a", "a"]}, partition_by="p", table_properties=properties)
    ebro.write(path, {"id": [3], "p": ["b"]}, "overwrite", replace_where="id > 1")
    assert sql("SELECT id, p, _change_type FROM table_changes('{t}', 1) ORDER BY id") == [
        (2, "a", "delete"),
        (3, "b", "insert"),
    ]


@pytest.mark.parametrize("mode", ["overwrite with schema", "replace"])
def test_overwrite_and_replace_leave_the_same_definition(spark, tmp_path, mode):
    outcomes = []
    for engine in ("spark", "ebro"):
        path = tmp_path / engine
        schema = pa.schema([column("id", "bigint", False, comment="old"), column("p", "string")])
        table = DeltaTable.create(
            path,
            schema,
            "p",
            {"owner": "old", "delta.enableDeletionVectors": True},
            description="old",
        )
        table.alter.add_constraint("positive", "id > 0")
        before = table.metadata
        query = "SELECT 7L AS id, 'x' AS q"
        if engine == "ebro":
            options = (
                {"mode": "replace"}
                if mode == "replace"
                else {"mode": "overwrite", "schema_mode": "overwrite"}
            )
            ebro.WritePlan(**options).run(path, {"id": [7], "q": ["x"]})
        elif mode == "replace":
            # By default, Spark keeps the comments that are not restated.
            spark.conf.set("spark.databricks.delta.retainCommentsDuringReplace", False)
            spark.sql(f"CREATE OR REPLACE TABLE delta.`{path}` USING delta AS {query}")
        else:
            spark.sql(query).write.format("delta").mode("overwrite").option(
                "overwriteSchema", True
            ).save(str(path))
        assert_both_read(spark, path)
        now = table.metadata
        outcomes.append(
            (
                table.schema,
                table.protocol.reader_features,
                now.partition_columns,
                now.properties,
                now.description,
                now.id == before.id,
            )
        )
    assert outcomes[0] == outcomes[1]


def test_spark_accepts_the_checksum_and_the_history(spark, sql, path):
    ebro.write(
        path, {"id": [1]}, app_transaction=("job", 1), commit_metadata={"userMetadata": "note"}
    )
    (commit,) = spark.sql(f"DESCRIBE HISTORY delta.`{path}`").collect()
    assert (commit.operation, commit.userMetadata) == ("WRITE", "note")
    spark.range(2, 3).write.format("delta").mode("append").options(
        txnAppId="job", txnVersion=1
    ).save(str(path))
    sql("INSERT INTO {t} VALUES (3)")
    assert (values(path), json.loads(log_file(path, 1, "crc").read_text())["numFiles"]) == (
        [1, 3],
        2,
    )


def test_dates_that_spark_wrote_in_the_julian_calendar(spark, sql, path):
    create(path, column("id", "int"), column("d", "date"), column("t", "timestamp"))
    keys = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
    for key in keys:
        spark.conf.set(key, "LEGACY")
    days = ["0001-01-01", "0300-03-01", "1500-02-28", "1582-10-04", "2026-01-01"]
    sql(
        "INSERT INTO {t} VALUES "
        + ", ".join(
            f"({n}, DATE '{day}', TIMESTAMP '{day} 01:00:00')" for n, day in enumerate(days)
        )
    )
    for key in keys:
        spark.conf.unset(key)
    assert (
        [str(day) for day in values(path, "d")]
        == days
        == [str(time.date()) for time in values(path, "t")]
    )
    assert values(path, filters="d = '0001-01-01'") == [0]


EXPRESSIONS = """
    7 / 2; 1.0 / 3; 2.00 / 3.0; 1.5 * 1.25 + 1; -5.5 % 2; 7 div -2; pmod(-7, 4); 1e7 * 1; 0.1F + 1
    round(2.675D, 2); round(-1250, -2); floor(-1.5); ceil(1.2D); 12345678901234567890.5 / 7.123
    CAST(-1.9 AS INT); CAST(1.005 AS DECIMAL(4,2)); CAST(1.5 AS TIMESTAMP); try_cast('1.5' AS INT)
    '5' + 1; '1.5' = 1.5; 1 IN (2, NULL); NULL <=> NULL; CAST('NaN' AS DOUBLE) > 1e308; 0.1F = 0.1
    substring('héllo', -7, 4); left('abc', -1); lpad('7', 4, 'ab'); split_part('a.b', '.', 3)
    concat_ws('-', 'a', NULL, 1); 'a_c' LIKE 'a\\\\_c'; instr('héllo', 'l'); greatest(1, NULL, 2.5)
    DATE '2024-01-31' + INTERVAL 1 MONTH; weekofyear('2027-01-02'); dayofweek('2027-01-02')
    date_trunc('quarter', '2027-05-09 10:00'); datediff('2024-03-01', '2023-03-01')
    date_format('2027-01-02 03:04:05.678', 'yy-M-dd HH.SS')
    TIMESTAMP '2026-07-01 12:00:00 Europe/Madrid'; CAST('2026-7' AS DATE)
"""


def test_expressions_have_the_values_that_spark_gives_them(sql, path):
    table = create(path, column("id", "int"))
    table.append({"id": [1]})
    casts = [
        f"CAST({text.strip()} AS STRING)"
        for line in EXPRESSIONS.strip().splitlines()
        for text in line.split(";")
    ]
    (answers,) = sql("SELECT " + ", ".join(casts))
    assert [
        (cast, answer)
        for cast, answer in zip(casts, answers, strict=True)
        if table.count(f"{cast} <=> :a", params={"a": answer}) != 1
    ] == []


def feed_of(spark, path, first=0):
    reader = (
        spark.read.format("delta").option("readChangeFeed", True).option("startingVersion", first)
    )
    return reader.load(str(path)).toArrow()


def assert_both_track(spark, sql, path):
    """The same rows, row ids and changes, whichever of the two reads them."""
    table = DeltaTable(path)
    ids = sql("SELECT id, _metadata.row_id, _metadata.row_commit_version FROM {t}")
    assert sorted(ids, key=repr) == tuples(table.read_arrow(["id"], row_ids=True))
    assert len({row_id for _, row_id, _ in ids}) == len(ids)
    assert_both_read(spark, path)
    assert tuples(feed_of(spark, path)) == tuples(table.load_cdf())
    return {key: row_id for key, row_id, _ in ids}


@pytest.mark.parametrize(
    ("vectors", "mapping", "partition_by"),
    [(False, "none", None), (True, "none", "p"), (True, "name", None), (False, "id", "p")],
)
def test_both_change_rows_in_turn(spark, sql, path, vectors, mapping, partition_by):
    rows = pa.table({"id": range(40), "p": ["a", "m n"] * 20, "s": [{"x": 1, "y": "y"}] * 40})
    features = {
        "enableChangeDataFeed": True,
        "enableRowTracking": True,
        "enableDeletionVectors": vectors,
    }
    table = table_with(path, rows, partition_by, **features, **{"columnMapping.mode": mapping})
    first_ids = dict(tuples(table.read_arrow(["id"], row_ids=True).select([0, 1])))
    table.delete("id % 10 = 0")
    table.update({"s.x": "id"}, "id < 4")
    with table.transaction() as txn:
        txn.merge_keyed({"id": [5, 50], "p": ["moved", "a"]}, "id")
        txn.delete("id = 6")
    assert_both_track(spark, sql, path)

    sql("DELETE FROM {t} WHERE id IN (7, 8)")
    sql("""MERGE INTO {t} t USING (SELECT explode(array(1, 9, 60)) id) s ON t.id = s.id
           WHEN MATCHED THEN UPDATE SET s.y = 'spark'
           WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)""")
    table.update({"s.y": "'ebro'"}, "id IN (9, 11)")
    table.delete("id = 12")
    ids = assert_both_track(spark, sql, path)
    assert len(ids) == 34
    assert all(first_ids.get(key, row_id) == row_id for key, row_id in ids.items())


def test_spark_reads_its_own_chunks_in_files_that_ebro_rewrote(spark, sql, path):
    rows = generate.table(5, 30_000).append_column("n", pa.repeat(0, 30_000))
    spark.createDataFrame(rows).coalesce(1).write.format("delta").save(str(path))
    table = DeltaTable(path)
    table.alter.set_properties({"delta.enableRowTracking": True})
    table.update({"n": 1}, "id = 25000")
    assert_both_read(spark, path)
    assert sql("SELECT n, _metadata.row_id FROM {t} WHERE id = 25000 AND n > 0") == [(1, 25000)]
    assert sql("DESCRIBE HISTORY {t} LIMIT 1")[0][4] == "UPDATE"


@pytest.mark.parametrize(("partition_by", "mapping"), [(None, "none"), ("p", "name")])
def test_spark_reads_after_each_kind_of_upkeep(spark, sql, path, partition_by, mapping):
    features = {"enableRowTracking": True, "columnMapping.mode": mapping}
    for step, table in upkeep.each_step(path, partition_by, **features):
        assert_both_read(spark, table.location)
        if step != "convert":
            columns = "id, _metadata.row_id, _metadata.row_commit_version"
            query = f"SELECT {columns} FROM delta.`{table.location}`"
            assert sorted(sql(query), key=repr) == tuples(table.read_arrow(["id"], row_ids=True)), (
                step
            )
    sql("INSERT INTO {t} VALUES (99, 0, 'a')")
    for feature in ("rowTracking", "columnMapping")[: 1 + (mapping == "name")]:
        DeltaTable(path).drop_feature(feature)
        sql("UPDATE {t} SET n = n + 1 WHERE id = 99")
        assert_both_read(spark, path)


def test_spark_and_ebro_cluster_one_table_in_turn(spark, sql, path):
    rows = pa.table({"id": range(100), "s": [{"n": i % 7} for i in range(100)]})
    mapped = {"delta.columnMapping.mode": "name"}
    ebro.write(path, rows, cluster_by=["id", "s.n"], table_properties=mapped)
    table = DeltaTable(path)
    table.optimize()
    assert spark.sql(f"DESCRIBE DETAIL delta.`{path}`").first().clusteringColumns == ["id", "s.n"]
    sql("OPTIMIZE {t}")
    assert table.version == 1

    sql("INSERT INTO {t} VALUES (100, struct(1))")
    sql("OPTIMIZE {t}")
    assert [it["clusteringProvider"] for it in actions(path, 3, "add")] == ["liquid"]
    assert (len(table.files()), table.optimize().files_removed) == (1, 0)
    sql("ALTER TABLE {t} CLUSTER BY (s.n)")
    assert table.metadata.clustering_columns == ["s.n"]
    table.optimize(full=True)
    assert_both_read(spark, path)
    assert values(path) == list(range(101))


def test_sparks_bloom_filters_skip_row_groups_and_lose_no_row(spark, sql, path):
    kinds = {k: v for k, v in generate.FLAT_TYPES.items() if k not in ("boolean", "timestamp_ntz")}
    rng = random.Random(0)
    rows = pa.table(
        {
            name: pa.array([generate.value(rng, kind, nulls=0.1) for _ in range(400)], kind)
            for name, kind in kinds.items()
        }
    )
    # Spark leaves the filter out where a dictionary holds every value.
    options = {
        "parquet.bloom.filter.enabled": "true",
        "parquet.bloom.filter.max.bytes": "4096",
        "parquet.enable.dictionary": "false",
        "parquet.block.row.count.limit": "100",
    }
    frame = spark.createDataFrame(rows).selectExpr("*", "CAST(timestamp AS TIMESTAMP_NTZ) AS ntz")
    frame.coalesce(1).write.options(**options).parquet(str(path))
    sql(f"CONVERT TO DELTA parquet.`{path}`")
    for name in frame.columns:
        share = look_up_each_value(DeltaTable(path), name, 100)
        assert share > 0.9 or name == "timestamp", name  # That is an INT96.
