"""Errors as values, and the types that users' programs see."""

import inspect
import pickle
import subprocess
import sys

import pytest

import ebro
from ebro import either
from ebro.either import Err, Ok
from support import ROOT
from test_typed_rows import Order


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_it_has_all_that_a_table_has(path):
    plain = ebro.DeltaTable.create(path, Order)
    for ours, theirs in [
        (either.DeltaTable, ebro.DeltaTable),
        (either.Alter, type(plain.alter)),
        (either.MergeBuilder, ebro.MergeBuilder),
    ]:
        assert public(ours) == public(theirs)
        for name in public(theirs):
            if callable(getattr(theirs, name)):
                assert inspect.signature(getattr(ours, name)) == inspect.signature(
                    getattr(theirs, name)
                )


def test_calls_return_their_value_or_their_error(path):
    table = either.DeltaTable.create(path, Order).value
    assert table.append([Order(1, "a")]).map(lambda report: report.version) == Ok(1)
    assert either.DeltaTable.write_arrow(path, [Order(2, "b")]).is_ok()
    assert table.count().flat_map(lambda count: table.read(Order, f"id = {count}")) == Ok(
        [Order(2, "b")]
    )
    assert table.version == Ok(2)
    assert table.alter.add_column("note", "string").is_ok()
    assert sum(map(len, table.scan_batches())) == 2
    assert pickle.loads(pickle.dumps(table)).count() == Ok(2)

    failure = table.delete("nope = 1")
    match failure:
        case Err(ebro.InvalidExpressionError() as error):
            assert failure.error is error
        case _:
            pytest.fail(repr(failure))
    assert not failure.is_ok()
    assert failure.map(str).flat_map(Ok).unwrap_or(7) == 7
    with pytest.raises(ebro.InvalidExpressionError):
        _ = failure.value
    assert either.DeltaTable.create(path, Order).error.code == "table_exists"


def test_a_merge_returns_its_error_from_execute(path):
    table = either.DeltaTable.create(path, Order).value

    def merge(change):
        return table.merge([Order(1, "a")], "t.id = s.id").flat_map(lambda it: change(it).execute())

    assert merge(lambda it: it.when_not_matched_insert_all()).value.rows_inserted == 1
    assert isinstance(merge(lambda it: it.when_matched_update("x").when_matched_delete()), Err)
    assert isinstance(merge(lambda it: it.when_matched_update({"nope": "1"})), Err)


def test_a_missing_table_is_the_error_of_a_call(path):
    table = either.DeltaTable(path)
    for result in (
        table.count(),
        table.schema,
        table.alter.drop_column("id"),
        table.append([{"id": 1}]),
    ):
        assert result.error.code == "table_not_found"
    assert either.DeltaTable(path, 1, "2026-01-01").count().error.code == "invalid_argument"
    ebro.write(path, [{"id": 1}])
    assert table.count() == Ok(1)


PROGRAM = """
from collections.abc import Iterator
from dataclasses import dataclass
from typing import assert_never, assert_type

import polars as pl

import ebro
from ebro import either
from ebro.either import Err, Ok, Result


@dataclass
class Order:
    id: int


plain = ebro.DeltaTable.create("orders", Order)
assert_type(plain.read(Order, "id > 1"), list[Order])
assert_type(plain.scan(Order), Iterator[Order])
assert_type(plain.scan_polars(), pl.LazyFrame)
assert_type(plain.apply_changes([], "id", "seq", history=True), ebro.MergeReport)
assert_type(ebro.follow("a", "b", keys="id", max_files=3).batches, int)
for batch in ebro.DeltaSource("orders", starting_version="latest"):
    assert_type(batch.read(Order), list[Order])
    assert_type(ebro.DeltaSink("copy").write(batch.rows, 1, batch.offset), ebro.WriteReport)

table = either.DeltaTable("orders")
assert_type(either.DeltaTable.create("orders", Order), Result[either.DeltaTable])
assert_type(either.DeltaTable.write_arrow("orders", [], mode="append"), Result[ebro.WriteReport])
assert_type(table.read(Order, version=2), Result[list[Order]])
assert_type(table.read(Order).value, list[Order])
assert_type(table.version, Result[int])
assert_type(table.count().unwrap_or(None), int | None)
assert_type(table.count().map(str), Result[str])
assert_type(table.count().flat_map(lambda n: table.history(n)).is_ok(), bool)
assert_type(table.alter.drop_column("id"), Result[ebro.WriteReport])
assert_type(table.merge([], "true").value.when_matched_delete().execute(), Result[ebro.MergeReport])
assert_type(table.scan_batches(), ebro.BatchStream)
match table.count():
    case Ok(rows):
        assert_type(rows, int)
    case Err(error):
        assert_type(error, ebro.DeltaError)
    case other:
        assert_never(other)

# Under --strict, an ignore that is not needed is an error.
table.count(version="1")  # type: ignore[arg-type]
table.append([], schema_mod="merge")  # type: ignore[call-arg]
either.DeltaTable.create("orders")  # type: ignore[call-arg]
"""


def test_mypy_knows_the_exact_types_of_both_apis(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--strict",
            "--config-file=",
            f"--cache-dir={ROOT}/build/mypy",
            program,
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr
