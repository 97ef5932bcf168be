"""Polars, DuckDB, pandas, pickles and notebooks."""

import copy
import datetime as dt
import logging
import pickle
import random
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import ebro
from ebro import DeltaTable
from support import as_path, log_file, table_with, values

c = pl.col
DAY, NOON = dt.date(2026, 3, 1), dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)
COLUMNS = {
    "n": pa.array([-1, 0, 5, None], pa.int32()),
    "x": pa.array([-0.0, 0.1, float("nan"), None], pa.float32()),
    "a `b`": ["", "é", "a'%", None],
    "day": [DAY, dt.date(1, 1, 1), dt.date(2026, 3, 2), None],
    "at": [NOON, NOON + dt.timedelta(microseconds=1), NOON.replace(year=1960), None],
    "price": [Decimal("1.50"), Decimal("-2.00"), Decimal("0.01"), None],
    "flag": [True, False, True, None],
    "nest": [{"k": 1}, {"k": None}, {"k": 3}, None],
}
TESTS = [
    c("n") > 0,
    c("n") != 5,
    pl.lit(0) >= c("n"),
    c("n") < 2.5,
    c("n") < 2**40,
    c("n") + 1 == 1,
    c("n").is_in([0, 5]),
    c("n").is_in([0, None]),
    c("n").is_in([5], nulls_equal=True),
    c("n").is_in([]),
    c("n").is_between(0, 5, "left"),
    c("n").is_between(-1, 5, "none"),
    c("n").eq_missing(0),
    c("n").is_null(),
    c("x") > 0.1,
    c("x") == 0,
    c("x") <= float("nan"),
    c("x").is_in([0.0, float("nan")]),
    c("x").is_not_null(),
    c("a `b`") >= "a",
    c("a `b`").str.starts_with("a'%"),
    c("a `b`").is_in(["", "é"]),
    c("a `b`").str.contains("%"),
    c("day") == DAY,
    c("day") > dt.datetime(2026, 3, 1, 1),
    c("at") > NOON,
    c("price") <= Decimal("0.01"),
    c("price") > 1,
    c("flag"),
    c("nest").struct["k"] >= 3,
    c("nest").is_null(),
    c("n") == c("nest").struct["k"],
]


def test_scan_polars_agrees_with_polars_on_any_filter(tmp_path):
    rng = random.Random(0)
    for first in range(0, 40, 4):
        rows = {
            name: pa.array(it).take([rng.randrange(4) for _ in range(4)])
            for name, it in COLUMNS.items()
        }
        ebro.write(tmp_path, {"id": range(first, first + 4), **rows})
    table = DeltaTable(tmp_path)

    def some(depth):
        if not depth:
            return rng.choice(TESTS)
        return rng.choice(
            [lambda a, b: a & b, lambda a, b: a | b, lambda a, b: ~(a & b), lambda a, _: ~a]
        )(some(depth - 1), some(depth - 1))

    for test in [*TESTS, *(~it for it in TESTS), *(some(rng.randint(1, 3)) for _ in range(100))]:
        expected = table.to_polars().filter(test).select("id", "price")
        assert_frame_equal(
            table.scan_polars().filter(test).select("id", "price").collect(), expected
        )


def test_scan_polars_reads_only_what_the_query_needs(path):
    table = table_with(path, {"id": [1, 2], "item": ["a", "b"]})
    table.append({"id": [3], "item": ["c"]})
    frame = table.scan_polars()
    table.append({"id": [4], "item": ["d"]})
    assert frame.select(pl.len()).collect().item() == 3
    assert frame.join(frame, on="id").collect().height == 3
    assert frame.head(1).filter(c("id") > 1).collect().is_empty()
    assert table.scan_polars(version=0).collect()["id"].to_list() == [1, 2]

    as_path(table.files("id = 3")[0]).unlink()
    for narrowed in (
        frame.filter(c("id") < 3, c("item").str.len_bytes() == 1),
        frame.filter(c("item").is_in(["a", "b"]) | c("id").is_between(7, 9)),
        frame.head(2),
    ):
        assert narrowed.select("item").collect().to_series().to_list() == ["a", "b"]
    with pytest.raises(Exception, match="is gone"):
        frame.collect()


def test_lazy_frames_and_relations_are_written_as_streams(path):
    ebro.write(path, pl.LazyFrame({"id": [0], "item": ["a"]}).filter(False))
    table = DeltaTable(path)
    table.append(pl.LazyFrame({"id": [1, 2], "item": ["a", None]}))
    table.append(duckdb.sql("select range + 3 as id, 'c' as item from range(2)"))
    table.merge_keyed(table.scan_polars().filter(c("id") > 3).with_columns(c("id") + 1), "id")
    assert values(table) == [1, 2, 3, 4, 5]
    with pytest.raises(pl.exceptions.InvalidOperationError):
        table.append(pl.LazyFrame({"id": ["x"]}).cast(pl.Int64))
    assert table.count() == 5


def test_duckdb_can_scan_a_handle_or_a_scan_twice(path):
    orders = table_with(path, {"id": [1, 2, 3]}, enableChangeDataFeed=True)
    some, feed = orders.scan_batches(filters="id > 1"), orders.scan_cdf()  # noqa: F841
    orders.append({"id": [4]})
    for name, count in [("orders", 4), ("some", 2), ("feed", 3)] * 2:
        query = f'select count(*), (select count(*) from "{name}") from "{name}" a, "{name}" b'
        assert duckdb.sql(query).fetchall() == [(count**2, count)]
    assert sum(map(len, some)) == 2
    assert duckdb.sql('select sum(id) from "some"').fetchall() == [(5,)]


def test_pandas_keeps_integers_exact_at_any_depth(path):
    big = 2**62 + 1
    rows = {"id": [big, None], "nest": [{"k": big}, {"k": None}], "list": [[big, None], None]}
    frame = table_with(path, rows).to_pandas()
    assert (frame["id"][0], frame["nest"][0]["k"], frame["list"][0][0]) == (big,) * 3
    assert str(frame["id"].dtype) == "Int64"


def test_a_handle_pickles_as_pinned_as_it_is(path):
    table = table_with(path, {"id": [1]})
    pickles = [pickle.dumps(it) for it in (table, DeltaTable(path, version=0))]
    table.append({"id": [2]})
    assert [pickle.loads(it).count() for it in pickles] == [2, 1]


def test_secrets_are_pickled_only_when_asked(s3, monkeypatch):
    secrets = {
        "AWS_ACCESS_KEY_ID": "key-4711",
        "aws_secret_access_key": "hush-4711",
        "Token": "token-4711",
    }
    options = {k: v for k, v in s3.options.items() if "key" not in k.lower()} | secrets
    table = DeltaTable.create(s3.uri, pa.schema({"id": pa.int64()}), storage_options=options)
    unopened = ebro.either.DeltaTable(table.location, storage_options=options)
    assert b"-4711" not in pickle.dumps([table, unopened, copy.deepcopy(table)])
    assert "-4711" not in repr(table) + table._repr_html_() + repr(unopened)
    assert pickle.loads(pickle.dumps(table.with_secrets())).count() == 0
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "other")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "other")
    assert pickle.loads(pickle.dumps(table)).count() == 0


def test_the_notebook_summary_is_small_and_escaped(path):
    rows = {"<b>": [1], **{f"c{n}": [n] for n in range(500)}}
    ebro.write(path, rows, description="<script>" + "x" * 10_000)
    html = DeltaTable(path)._repr_html_()
    assert len(html) < 4000
    assert "<td>&lt;b&gt;</td><td>bigint</td>" in html
    assert "<script" not in html
    assert "and 461 more" in html


@pytest.mark.on_disk
def test_warnings_go_to_the_logging_module(path, caplog):
    table = table_with(path, {"id": [1]}, checkpointInterval=1)
    (log_file(path, 0).parent / "_last_checkpoint").mkdir()
    table.append({"id": [2]})
    assert [(it.name, it.levelno) for it in caplog.records] == [("ebro", logging.WARNING)]


def test_a_source_that_has_been_used_never_passes_for_an_empty_one(path):
    table = table_with(path, {"id": [7]})
    relation = duckdb.sql("SELECT range AS id FROM range(3)")
    relation.fetchone()
    table.overwrite(relation)
    with table.scan_batches() as scan:
        pass
    with pytest.raises(ebro.InvalidArgumentError, match="closed"):
        table.overwrite(scan)
    assert values(table) == [0, 1, 2]


def test_a_querys_failure_is_not_the_tables(path):
    table = table_with(path, {"id": [7]})
    query = "SELECT if(range < 2500000, range, error('boom')) AS id FROM range(3000000)"
    with pytest.raises((OSError, duckdb.Error)) as raised:
        table.overwrite(duckdb.sql(query))
    assert not isinstance(raised.value, ebro.DeltaError)
    assert values(table) == [7]


def test_a_refused_option_is_not_pickled():
    table = ebro.either.DeltaTable(
        "s3://b/t", storage_options={"aws_sse_customer_key_base64": "K3Y"}
    )
    assert b"K3Y" not in pickle.dumps(table)
