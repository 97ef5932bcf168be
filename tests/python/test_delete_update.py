import datetime as dt
import json
import math
from decimal import Decimal

import deltalake
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import ebro
import generate
from ebro import DeltaTable, Identity, column
from support import (
    actions,
    add,
    assert_statistics_hold,
    counts,
    field,
    files_under,
    refused,
    stats,
    table_of,
    table_with,
    tuples,
    values,
)


@pytest.mark.case(32)
def test_a_null_condition_deletes_nothing(path, masks):
    rows = {"id": [1, 2, 3, 4], "s": [{"x": 1}, {"x": 2}, {"x": None}, None]}
    table = table_with(path, rows, enableDeletionVectors=masks)
    assert counts(table.delete("s.x = 1")) == (0, 0, 1)
    assert values(table) == [2, 3, 4]


@pytest.mark.case(26)
@pytest.mark.parametrize("name", ["itemNo", "ITEMNO"])
def test_names_resolve_in_any_letter_case_and_keep_their_own(path, name):
    table = table_with(path, {"itemNo": [1, 2, 3, 4], "v": [0] * 4})
    table.delete(f"{name} = 1")
    table.update({"V": "itemno"}, "itemNo = 2")
    table.merge({"ITEMno": [3]}, f"T.{name} = s.itemNo").when_matched_delete().execute()
    table.overwrite({"itemno": [4], "v": [9]}, replace_where=f"{name} = 4")
    assert table.schema.names == ["itemNo", "v"]
    assert tuples(table) == [(2, 2), (4, 9)]


def test_every_form_of_filter_says_which_rows(path):
    table = table_with(path, {"id": range(6)})
    table.delete([("id", "in", [0, 1])])
    table.delete(pc.field("id") == 2)
    table.update({"id": "id + :more"}, "id = :id", params={"id": 3, "more": 10})
    table.update({"id": ":to"}, [("id", "=", 4)], params={"to": 40})
    assert values(table) == [5, 13, 40]
    assert table.history(2)[1]["operationParameters"] == {"predicate": '["id = :id"]'}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.delete(""), ebro.InvalidExpressionError, "empty"),
        (lambda t: t.delete(None), ebro.InvalidArgumentError, "needs a condition"),
        (lambda t: t.delete("idd = 1"), ebro.InvalidExpressionError, "did you mean 'id'"),
        (lambda t: t.delete("1 / (id - 2) > 0"), ebro.InvalidExpressionError, "zero"),
        (lambda t: t.update({}), ebro.InvalidArgumentError, "no column"),
        (lambda t: t.update({"pirce": 1}, "false"), ebro.InvalidExpressionError, "mean 'price'"),
        (lambda t: t.update({"s.y": "sold"}), ebro.InvalidExpressionError, "needs single quotes"),
        (lambda t: t.update({"id": "map(id, 1)"}), ebro.InvalidExpressionError, "constants"),
        (lambda t: t.update({"s.z": 1}), ebro.InvalidExpressionError, "no column 'z'"),
        (lambda t: t.update({"id.x": 1}), ebro.InvalidExpressionError, "only be set whole"),
        (lambda t: t.update({"id": 1, "ID": 2}), ebro.InvalidArgumentError, "more than once"),
        (lambda t: t.update({"s.x": 1, "s": None}), ebro.InvalidArgumentError, "more than once"),
        (lambda t: t.update({"s": {"x": 1}}), ebro.SchemaMismatchError, "no value for 's.y'"),
        (lambda t: t.update({"price": "price * 1.1"}), ebro.SchemaMismatchError, "1.155"),
        (lambda t: t.update({"price": "'1.005'"}), ebro.SchemaMismatchError, "1.005"),
        (lambda t: t.update({"id": "''"}), ebro.InvalidExpressionError, "not a number"),
        (lambda t: t.update({"id": "s.y"}), ebro.SchemaMismatchError, "string .* bigint"),
        (lambda t: t.update({"day": "'2026-01-01 10:00'"}), ebro.SchemaMismatchError, "exactly"),
        (lambda t: t.update({"id": 1}, if_version=7), ebro.ConflictError, "version 7"),
        (lambda t: DeltaTable(t.location, 0).delete("true"), ebro.InvalidArgumentError, "pinned"),
        (lambda t: t.delete("true", dryrun=True), TypeError, "dryrun"),
    ],
)
def test_a_bad_statement_names_its_fault_and_changes_nothing(path, call, error, message):
    price = pa.array([Decimal("1.00"), Decimal("1.05")], pa.decimal128(5, 2))
    rows = {"id": [1, 2], "price": price, "s": [{"x": 1, "y": "a"}] * 2, "day": [dt.date.min] * 2}
    table = table_with(path, rows)
    with refused(path, error, message):
        call(table)


def test_values_come_from_python_from_sql_and_from_strings_that_spell_them(path):
    day = dt.date(2026, 3, 1)
    start = {"n": 0, "d": Decimal("9.00"), "day": dt.date.min, "text": "", "l": [0], "s": {"x": 0}}
    table = table_with(path, [start])
    table.update(
        {"n": -5, "d": Decimal("1.5"), "day": day, "text": None, "l": [1, 2], "s": {"x": 3}}
    )
    expected = [(-5, Decimal("1.50"), day, None, [1, 2], {"x": 3})]
    assert tuples(table) == expected
    table.overwrite([start])
    sql = {"n": "'-5'", "d": "'1.5'", "day": "'2026-03-01'", "text": "NULL", "l": "array(1, n + 2)"}
    table.update(sql | {"s": "named_struct('x', 3)"})
    assert tuples(table) == expected
    table.update({"text": "n", "l": "array()"})
    assert tuples(table.read_arrow(["text", "l"])) == [("-5", [])]


def test_all_values_are_computed_from_the_old_row(path, masks):
    rows = {"a": [1, 7], "b": [2, 7], "s": [None, {"x": 7, "in": {"y": 7, "z": 7}}]}
    table = table_with(path, rows, enableDeletionVectors=masks)
    table.update({"a": "b", "b": "a", "s.`in`.y": "a", "s.x": "s.`in`.y"}, "a = 1")
    assert tuples(table)[0] == (2, 1, {"x": None, "in": {"y": 1, "z": None}})


def test_a_value_is_computed_only_for_the_rows_that_match(path):
    table = table_with(path, {"id": [0, 5]})
    table.update({"id": "10 DIV id"}, "id != 0")
    assert values(table) == [0, 2]


def test_an_update_obeys_the_tables_rules(path, masks):
    columns = [
        column("id", "bigint", identity=Identity()),
        pa.field("n", pa.int64(), nullable=False),
        column("cap", "bigint", default="10"),
        column("parity", "bigint", generated="n % 2"),
    ]
    properties = {"delta.enableDeletionVectors": masks, "delta.constraints.low": "n <= cap"}
    table = DeltaTable.create(path, pa.schema(columns), "parity", properties)
    table.append({"n": [2, 4], "cap": [5, 5]})
    for updates, message in [
        ({"n": None}, "NOT NULL"),
        ({"n": 6}, "'low'.*n = 6, cap = 5"),
        ({"parity": 1}, "generated as"),
        ({"id": "id + 9"}, "identity column 'id'"),
    ]:
        with refused(path, ebro.ConstraintViolationError, message):
            table.update(updates)
    table.update({"n": 7, "cap": "DEFAULT"}, "n = 4")
    assert tuples(table) == [(1, 2, 5, 0), (2, 7, 10, 1)]
    assert values(table, filters="parity = 1") == [2]


def test_an_append_only_table_keeps_its_rows(path):
    table = table_with(path, {"id": [1, 2], "v": [1, 2]}, appendOnly=True)
    for call in (
        lambda: table.delete("id = 1"),
        lambda: table.update({"v": 0}, dry_run=True),
        lambda: table.merge_keyed({"id": [1], "v": [5]}, "id"),
    ):
        with refused(path, ebro.ConstraintViolationError, "append-only"):
            call()
    assert counts(table.merge_keyed({"id": [1, 3], "v": [1, 3]}, "id")) == (1, 0, 0)


def test_what_changes_nothing_commits_only_an_application_transaction(path):
    table = table_with(path, {"id": [1, 3]})
    assert table.delete("id = 2", commit_metadata={"a": 1}) == ebro.WriteReport(
        0, 0, 0, 0, 0, 0, False
    )
    assert table.update({"id": 0}, "id = 2", app_transaction=("job", 1)).version == 1
    assert table.delete("true", app_transaction=("job", 1)).skipped
    assert (table.version, values(table)) == (1, [1, 3])


def test_a_dry_run_counts_and_stores_nothing(path, masks):
    table = table_with(
        path, {"id": range(10)}, enableDeletionVectors=masks, enableChangeDataFeed=True
    )
    before = files_under(path)
    assert counts(table.delete("id < 3", dry_run=True)) == (0, 0, 3)
    assert counts(table.update({"id": 0}, "id < 4", dry_run=True)) == (0, 4, 0)
    report = table.merge_keyed({"id": [1, 20]}, "id", delete_missing=True, dry_run=True)
    assert (report.version, *counts(report)) == (0, 1, 0, 9)
    assert files_under(path) == before


@pytest.mark.parametrize(
    ("where", "deleted"),
    [("p = 'a'", 3), ("id < 10", 3), ("id BETWEEN 1 AND 3 AND text >= 'a'", 3), ("true", 4)],
)
def test_a_file_of_which_every_row_matches_is_dropped_unread(path, where, deleted):
    table = table_with(path, {"id": [1, 2, 3, 10], "p": list("aaab"), "text": list("wxyz")}, "p")
    for file in path.glob("p=*/*.parquet"):
        file.write_bytes(b"unreadable")
    assert counts(table.delete(where)) == (0, 0, deleted)


@pytest.mark.parametrize(
    ("cells", "where"),
    [
        ([1, None], "v < 5"),
        ([1, 1, None], "v IN (1, 2)"),
        ([1, None], "NOT v > 5"),
        ([1, None], "v > 0 OR id < 0"),
        ([1.0, math.nan], "v < 5"),
        (["q" * 32, "q" * 32 + "z"], f"v = '{'q' * 32}'"),
        ([dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, microsecond=5)], "v <= '2026-01-01'"),
    ],
)
def test_statistics_never_take_a_row_that_does_not_match(path, cells, where):
    table = table_with(path, {"id": range(len(cells)), "v": cells})
    table.delete(where)
    assert values(table) == [len(cells) - 1]


@pytest.mark.with_peers
def test_vectors_add_up_until_most_of_a_file_is_masked(path):
    table = table_with(path, {"id": range(10)}, enableDeletionVectors=True)
    original = table.files()
    for version, gone in [(1, 2), (2, 5)]:
        report = table.delete(f"id < {gone}")
        assert (report.files_masked, report.files_added, report.files_removed) == (1, 0, 0)
        (added,), (removed,) = (actions(path, version, kind) for kind in ("add", "remove"))
        assert added["deletionVector"]["cardinality"] == gone
        assert removed.get("deletionVector") == actions(path, version - 1, "add")[0].get(
            "deletionVector"
        )
        assert (stats(path, version)["numRecords"], stats(path, version)["tightBounds"]) == (
            10,
            False,
        )
        assert table.files() == original
        assert pl.read_delta(str(path))["id"].to_list() == list(range(gone, 10))
    assert table.delete("id = 5").files_removed == 1
    assert pq.read_table(*table.files())["id"].to_pylist() == [6, 7, 8, 9]


def test_no_vector_is_made_once_they_are_turned_off(path):
    table = table_with(path, {"id": range(10)}, enableDeletionVectors=True)
    table.delete("id = 1")
    table.alter.set_properties({"delta.enableDeletionVectors": False})
    table.update({"id": 20}, "id = 2")
    assert pq.read_table(*table.files())["id"].to_pylist() == [0, 20, *range(3, 10)]


def test_a_file_without_statistics_gets_a_count_with_its_vector(path):
    table = table_of(
        path,
        [field("id", "long")],
        add(path, "a.parquet", pa.table({"id": [1, 2, 3]})),
        features=["deletionVectors"],
        properties={"delta.enableDeletionVectors": "true"},
    )
    table.delete("id = 2")
    assert stats(path, 1) == {"numRecords": 3, "tightBounds": False}


@pytest.mark.parametrize("every", [1000, 40, 3])
def test_masked_rows_are_left_out_of_every_type(path, every):
    rows = generate.table(every, 40_000)
    table = table_with(path, rows, enableDeletionVectors=True)
    where = f"id % {every} = 0 OR id BETWEEN 16380 AND 16390 OR id = 39999"
    kept = table.read_arrow(filters=f"NOT ({where})")
    table.delete(where)
    generate.assert_same(table.read_arrow(), kept)
    generate.assert_same(table.read_arrow(limit=20_000), kept.slice(0, 20_000))
    generate.assert_same(
        table.read_arrow(filters="id % 2 = 1"),
        kept.filter(pc.equal(pc.bit_wise_and(kept["id"], 1), 1)),
    )
    assert table.to_polars(["string"])["string"].to_list() == kept["string"].to_pylist()


def chunks(file):
    """The bytes of each column chunk, by row group and column."""
    footer, content = pq.read_metadata(file), file.read_bytes()
    found = {}
    for group in range(footer.num_row_groups):
        for leaf in map(footer.row_group(group).column, range(footer.num_columns)):
            start = leaf.dictionary_page_offset or leaf.data_page_offset
            found[group, leaf.path_in_schema] = content[start : start + leaf.total_compressed_size]
    return found


@pytest.mark.parametrize(
    ("change", "encoded_anew"),
    [
        (lambda t: t.update({"n": -1}, "id = 150"), {"n"}),
        (lambda t: t.merge_keyed([{"id": 150, "n": 150, "text": "new"}], "id"), {"text"}),
        (lambda t: t.delete("id = 150"), {"id", "n", "text", "l.list.element"}),
    ],
)
def test_a_rewrite_copies_the_chunks_that_do_not_change(path, change, encoded_anew):
    rows = pa.table(
        {"id": range(300), "n": range(300), "text": ["a", "b", None] * 100, "l": [[1]] * 300}
    )
    options = {"row_group_size": 100, "compression": "gzip", "write_page_index": True}
    list_type = {"type": "array", "elementType": "long", "containsNull": True}
    fields = [
        field("id", "long"),
        field("n", "long"),
        field("text", "string"),
        field("l", list_type),
    ]
    table = table_of(path, fields, add(path, "a.parquet", rows, write=options))
    change(table)
    old, new = chunks(path / "a.parquet"), chunks(path / actions(path, 1, "add")[0]["path"])
    assert {key for key in old if old[key] != new[key]} == {(1, name) for name in encoded_anew}
    assert stats(path, 1)["minValues"]["text"] == "a"
    assert table.count("id = 250 AND text = 'b'") == 1


WRITERS = {
    "Ebro": ebro.write,
    "deltalake": lambda path, rows: deltalake.write_deltalake(
        path, rows, writer_properties=deltalake.WriterProperties(max_row_group_size=7000)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.with_peers
def test_rewritten_files_hold_every_type_and_true_statistics(path, writer, seed):
    rows = generate.table(seed, 20_000).append_column("n", pa.repeat(0, 20_000))
    WRITERS[writer](path, rows)
    table = DeltaTable(path)
    table.update({"n": 1}, "id = 9000")
    other = generate.table(seed + 100, 50)
    table.merge_keyed(other, "id")
    table.delete("id = 19999")
    rows = rows.set_column(rows.num_columns - 1, "n", pc.equal(rows["id"], 9000).cast(pa.int64()))
    expected = pa.concat_tables([other.append_column("n", rows["n"][:50]), rows[50:-1]])
    generate.assert_same(table.read_arrow(), expected)
    generate.assert_same(pa.concat_tables(map(pq.read_table, table.files())), expected)
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
    found = pa.table(query.execute("select id from t where n = 1 and id > 8000"))
    assert found["id"].to_pylist() == [9000]
    assert_statistics_hold(path, first_version=1)


def test_a_nan_that_a_footer_leaves_out_is_not_hidden_by_a_rewrite(path):
    rows = pa.table({"id": [1, 2], "x": [2.0, math.nan]})
    table = table_of(
        path, [field("id", "long"), field("x", "double")], add(path, "a.parquet", rows)
    )
    table.update({"id": 3}, "id = 1")
    assert "x" not in stats(path, 1)["maxValues"]


def test_a_rewrite_brings_old_files_up_to_the_schema(path):
    rows = pa.table({"id": pa.array([1, 2], pa.int32()), "old": ["a", "b"], "gone": [0, 0]})
    table = table_with(path, rows, enableTypeWidening=True, **{"columnMapping.mode": "id"})
    table.alter.widen_column("id", "bigint")
    table.alter.rename_column("old", "name")
    table.alter.drop_column("gone")
    table.alter.add_column("new", "int")
    table.update({"new": "id * 2"}, "name = 'b'")
    assert tuples(table) == [(1, "a", None), (2, "b", 4)]
    assert pq.read_schema(*table.files()).types == [pa.int64(), pa.string(), pa.int32()]


def test_the_history_has_sparks_metrics(path):
    table = table_with(path, {"id": range(10)})
    table.delete("id < 3")
    table.update({"id": 0}, "id = 9")
    update, delete = (entry["operationMetrics"] for entry in table.history(2))
    assert (delete["numDeletedRows"], delete["numCopiedRows"]) == ("3", "7")
    assert (update["numUpdatedRows"], update["numCopiedRows"]) == ("1", "6")
    assert json.loads(actions(path, 1, "commitInfo")[0]["operationParameters"]["predicate"]) == [
        "id < 3"
    ]


def test_maps_and_variants_are_set_from_sql(path):
    schema = pa.schema(
        {"id": pa.int64(), "m": pa.map_(pa.string(), pa.int64()), "v": ebro.variant()}
    )
    table = DeltaTable.create(path, schema)
    table.append({"id": [1, 2]})
    table.update({"m": "map('a', id, 'b', NULL)", "v": "parse_json(concat('[', id, ']'))"})
    rows = table.read_arrow()
    assert rows["m"].to_pylist() == [[("a", n), ("b", None)] for n in (1, 2)]
    assert ebro.variant_to_json(rows["v"]).to_pylist() == ["[1]", "[2]"]


def test_rows_with_widened_map_keys_can_be_changed(path, masks):
    maps = pa.array([[(n, n)] for n in range(3)], pa.map_(pa.int32(), pa.int32()))
    features = {"enableTypeWidening": True, "enableChangeDataFeed": True}
    table = table_with(path, {"id": range(3), "m": maps}, enableDeletionVectors=masks, **features)
    table.alter.widen_column("m.key", "bigint")
    table.update({"id": 9}, "id = 1")
    assert tuples(table) == [(0, [(0, 0)]), (2, [(2, 2)]), (9, [(1, 1)])]
