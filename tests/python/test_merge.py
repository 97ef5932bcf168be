import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable, Identity, column
from support import PEAK_MIB, actions, counts, refused, run_python, table_with, tuples, values


def upsert(table, source, on="t.id = s.id", **options):
    merge = table.merge(source, on, **options)
    return merge.when_matched_update_all().when_not_matched_insert_all().execute()


def test_the_first_clause_that_holds_applies(path, masks):
    table = table_with(path, {"id": range(1, 8), "v": ["old"] * 7}, enableDeletionVectors=masks)
    source = {"id": [1, 2, 3, 4, 10, 11, 12], "op": ["d", "u", "x", None, "u", "x", None]}
    report = (
        table.merge(source, "target.id = source.id", "source", "target", params={"d": "d"})
        .when_matched_delete("op = :d")
        .when_matched_update({"v": "concat(v, '+', op)"}, "op IN ('d', 'u')")
        .when_matched_update({"target.v": "'other'"}, "op != ''")
        .when_not_matched_insert({"id": "id", "v": "'new'"}, "op = 'u'")
        .when_not_matched_insert({"id": "-source.id"}, "op != ''")
        .when_not_matched_by_source_delete("id = 5")
        .when_not_matched_by_source_update({"v": None}, "id < 7")
        .execute()
    )
    assert isinstance(report, ebro.MergeReport)
    assert counts(report) == (2, 3, 2)
    expected = {-11: None, 2: "old+u", 3: "other", 4: "old", 6: None, 7: "old", 10: "new"}
    assert dict(tuples(table)) == expected
    assert table.history(1)[0]["operationMetrics"]["numTargetRowsUpdated"] == "3"


@pytest.mark.case(6)
def test_files_whose_paths_have_spaces_are_replaced(path, masks):
    rows = {"id": [1, 2], "p": ["m n"] * 2}
    table = table_with(path, rows, "p", enableDeletionVectors=masks)
    for _ in range(2):
        upsert(table, rows)
        assert table.count() == 2
    table.delete("id = 1")
    assert table.count() == 1
    upsert(table, rows)

    def named(version, kind):
        return [(it["path"], it.get("deletionVector")) for it in actions(path, version, kind)]

    for version in (1, 2, 3, 4):
        assert named(version, "remove") == named(version - 1, "add")
    assert [bool(vector) for _, vector in named(4, "remove")] == [masks]


@pytest.mark.case(28)
@pytest.mark.parametrize("on", ["t.id = s.id", "t.id = s.id AND t.v != s.v", "t.id >= s.id"])
def test_several_source_rows_for_one_row_are_an_error_unless_it_makes_no_difference(path, on):
    table = table_with(path, {"id": [1], "v": ["a"]}, enableChangeDataFeed=True)
    source = {"id": [1, 1], "v": ["b", "c"]}
    for merge in (
        table.merge(source, on).when_matched_update_all(),
        table.merge(source, on).when_matched_update_all("s.v = 'b'"),
        table.merge(source, on).when_matched_delete("s.v = 'b'"),
        table.merge(source, on).when_matched_update_all("s.v = 'z'").when_matched_delete(),
    ):
        with refused(path, ebro.InvalidArgumentError, "more than one source row.*id = 1"):
            merge.execute()
    assert counts(table.merge(source, on).when_not_matched_insert_all().execute()) == (0, 0, 0)
    assert counts(table.merge(source, on).when_matched_delete().execute()) == (0, 0, 1)
    assert table.load_cdf(1).num_rows == 1
    assert counts(upsert(table, source, on)) == (2, 0, 0)


@pytest.mark.case(29)
@pytest.mark.parametrize("rows", [2**16 + 1, 2**18 + 1, 2**20 + 1])
def test_a_table_merges_with_itself_past_one_batch_and_one_row_group(path, rows):
    table = table_with(path, {"id": range(rows)})
    (file,) = table.files()
    assert rows < 2**20 or pq.read_metadata(file).num_row_groups > 1
    assert counts(upsert(table, table.scan_batches())) == (0, rows, 0)
    assert table.count() == table.count("id >= 0") == rows


@pytest.mark.case(30)
@pytest.mark.parametrize(
    ("on", "expected"),
    [
        ("t.id = s.id", ["a", "b"]),
        ("t.id <=> s.id", ["b"]),
        ("s.id IS NOT DISTINCT FROM t.id", ["b"]),
        ("t.id = s.id OR (s.id IS NULL AND t.id IS NULL)", ["b"]),
        ("t.id = s.id OR (s.v IS NULL AND t.id IS NULL)", ["a", "b"]),
    ],
)
@pytest.mark.parametrize("partition_by", [None, "id"])
def test_null_keys_match_only_null_safely(path, on, expected, partition_by):
    table = table_with(path, {"id": pa.nulls(1, pa.int64()), "v": ["a"]}, partition_by)
    upsert(table, {"id": pa.nulls(1, pa.int32()), "v": ["b"]}, on)
    assert values(table, "v") == expected


@pytest.mark.case(31)
def test_a_table_without_files_takes_every_statement(path):
    table = DeltaTable.create(path, pa.schema({"k": pa.int64()}))
    assert table.read_arrow() == pa.schema({"k": pa.int64()}).empty_table()
    assert counts(table.delete("k = 1")) == counts(table.update({"k": 1})) == (0, 0, 0)
    assert counts(upsert(table, {"k": [1]}, "t.k IS NULL")) == (1, 0, 0)


@pytest.mark.parametrize(
    ("stored", "given", "matched"),
    [
        (pa.array([1, 2], pa.int8()), [2, 258], 1),
        ([1, 2], ["2"], 1),
        ([1, 2], [1.0, 2.5], 1),
        ([0.0, math.nan, 1.0], [-0.0, -math.nan], 2),
        ([Decimal("1.50"), Decimal("2.00")], [Decimal("1.5000")], 1),
        ([dt.date(2026, 1, 1)], [dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, 1)], 1),
        ([True, False], [False], 1),
        ([b"\xff", b""], [b""], 1),
        (["q" * 80, "q" * 81], pa.array(["q" * 81]).dictionary_encode(), 1),
    ],
)
def test_keys_match_as_sql_compares_them(path, stored, given, matched):
    table = table_with(path, {"id": stored})
    assert (
        table.merge({"id": given}, "t.id = s.id").when_matched_delete().execute().rows_deleted
        == matched
    )


def test_a_condition_may_be_any_expression_on_both_sides(path):
    table = table_with(
        path, {"name": ["Ann", "Bob", "Cy"], "at": [5, 15, 25], "band": [None, "", ""]}
    )
    bands = {"lo": [0, 10, 90], "hi": [10, 20, 99], "band": ["a", "b", "c"]}
    merge = table.merge(bands, "at >= lo AND at < hi").when_matched_update({"band": "s.band"})
    assert counts(merge.when_not_matched_insert({"at": "lo"}).execute()) == (1, 2, 0)
    names = {"name": ["ANN", "BOB"], "wanted": [True, False]}
    table.merge(names, "lower(t.name) = lower(s.name) AND wanted").when_matched_delete().execute()
    assert tuples(table) == [("Bob", 15, "b"), ("Cy", 25, ""), (None, 90, None)]


@pytest.mark.case(27)
@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda m: m, ebro.InvalidArgumentError, "no clause"),
        (
            lambda m: m.when_matched_delete().when_matched_update_all(),
            ebro.InvalidArgumentError,
            "only the last",
        ),
        (
            lambda m: m.when_matched_delete("id = 1"),
            ebro.InvalidExpressionError,
            "ambiguous; write t.id or s.id",
        ),
        (
            lambda m: m.when_matched_delete("src.id = 1"),
            ebro.InvalidExpressionError,
            "nor the alias t or s",
        ),
        (
            lambda m: m.when_matched_delete("s.idd = 1"),
            ebro.InvalidExpressionError,
            "did you mean 'id'",
        ),
        (
            lambda m: m.when_not_matched_insert({"id": "t.id"}),
            ebro.InvalidExpressionError,
            "t.id cannot be used",
        ),
        (
            lambda m: m.when_not_matched_by_source_delete("s.id = 1"),
            ebro.InvalidExpressionError,
            "s.id cannot be used",
        ),
        (
            lambda m: m.when_not_matched_insert({"ab": 1, "AB": 2}),
            ebro.InvalidArgumentError,
            "'ab' is set more than once",
        ),
        (lambda m: m.when_not_matched_insert_all(), ebro.SchemaMismatchError, "no value for 'ab'"),
    ],
)
def test_a_bad_merge_names_its_fault_and_changes_nothing(path, build, error, message):
    table = table_with(path, {"id": [1], "ab": [1]})
    with refused(path, error, message):
        build(table.merge({"id": [1, 2]}, "t.id = s.id")).execute()


@pytest.mark.case(23)
@pytest.mark.parametrize(
    ("kind", "null"),
    [
        (pa.int64(), None),
        (pa.struct([pa.field("x", pa.int64(), nullable=False)]), {"x": None}),
        (pa.list_(pa.field("element", pa.int64(), nullable=False)), [None]),
    ],
)
def test_not_null_is_enforced_at_every_depth(path, kind, null):
    table = DeltaTable.create(
        path, pa.schema([("id", pa.int64()), pa.field("v", kind, nullable=False)])
    )
    for merge in (upsert, lambda table, rows: table.merge_keyed(rows, "id")):
        with refused(path, ebro.ConstraintViolationError, "NOT NULL"):
            merge(table, {"id": [1], "v": [null]})


@pytest.mark.case(22)
def test_the_schema_grows_by_the_sources_columns(path, masks):
    schema = pa.schema([pa.field("k", pa.int64(), nullable=False)])
    table = table_with(path, pa.table({"k": [1, 2]}, schema), enableDeletionVectors=masks)
    report = upsert(table, {"K": [1], "n": ["v"]}, "t.k = s.k", schema_mode="merge")
    assert report.schema_changes == ("add n string",)
    assert tuples(table) == [(1, "v"), (2, None)]


def test_the_schema_grows_only_by_what_is_assigned(path):
    table = table_with(path, {"id": [1], "st": [{"a": 1}]})
    source = {"id": [1], "n": [2], "unused": [3], "st": [{"a": 4, "b": 5, "c": 6}]}

    def update(updates):
        merge = table.merge(source, "t.id = s.id", schema_mode="merge")
        return merge.when_matched_update(updates).execute()

    with refused(path, ebro.InvalidExpressionError, "no column 'm'"):
        update({"m": "s.n"})
    assert update({"n": "s.n", "st.b": "s.st.b"}).schema_changes == (
        "add st.b bigint",
        "add n bigint",
    )
    assert tuples(table) == [(1, {"a": 1, "b": 5}, 2)]


def test_what_only_the_table_has_keeps_its_value(path):
    table = table_with(path, {"id": [1, 2], "own": ["x", "y"], "st": [{"a": 1, "own": 1}] * 2})
    source = {"id": [1, 2, 3], "st": [{"new": 7, "a": 8}, None, {"new": 9, "a": 9}]}
    upsert(table, source, schema_mode="merge")
    assert tuples(table) == [
        (1, "x", {"a": 8, "own": 1, "new": 7}),
        (2, "y", None),
        (3, None, {"a": 9, "own": None, "new": 9}),
    ]


def test_inserts_get_identities_defaults_and_generated_values(path):
    columns = [
        column("serial", "bigint", identity=Identity()),
        pa.field("id", pa.int64()),
        column("note", "string", default="'none'"),
        column("twice", "bigint", generated="id * 2"),
    ]
    table = DeltaTable.create(path, pa.schema(columns))
    table.merge_keyed({"id": [5]}, "id")
    upsert(table, {"id": [5, 6], "note": ["a", "b"]})
    table.merge_keyed({"id": [6, 7]}, "id")
    assert tuples(table) == [(1, 5, "a", 10), (2, 6, "b", 12), (3, 7, "none", 14)]


def test_files_that_the_keys_rule_out_are_not_opened(path):
    table = table_with(path, {"id": [1, 2], "p": ["a", "a"], "v": [0, 0]}, "p")
    for ids, part in [([10, 11], "a"), ([20, 21], "a"), ([1, 20], "b")]:
        table.append({"id": ids, "p": [part] * 2, "v": [0, 0]})
    for file in table.files("id = 10 OR p = 'b'"):
        with open(file, "wb") as damaged:
            damaged.write(b"unreadable")
    source = {"id": [1, 21], "p": ["a", "a"], "v": [1, 1]}
    assert counts(table.merge_keyed(source, ["id", "p"])) == (0, 2, 0)
    merge = table.merge(source, "t.id = s.id AND t.p = 'a'")
    assert counts(merge.when_not_matched_by_source_delete("id < 5 AND p = 'a'").execute()) == (
        0,
        0,
        1,
    )


def test_a_keyed_merge_is_safe_to_replay(path, masks):
    table = table_with(
        path,
        {"a": [1, 1], "b": ["x", None], "v": [0.0, math.nan], "l": [[1], None]},
        "b",
        enableDeletionVectors=masks,
    )
    source = {
        "a": [1, 1, None],
        "b": ["x", "", ""],
        "v": [-0.0, math.nan, 1.0],
        "l": [[1], None, []],
    }
    assert counts(table.merge_keyed(source, ["a", "b"])) == (1, 1, 0)
    assert table.merge_keyed(source, ["A", "B"], delete_missing=True) == ebro.MergeReport(
        1, 0, 0, 0, 0, 0, False
    )
    assert counts(table.merge_keyed({"a": [1], "b": ["x"], "l": [[1, 2]]}, ["a", "b"])) == (0, 1, 0)
    assert str(tuples(table)[0]) == "(1, 'x', -0.0, [1, 2])"


@pytest.mark.parametrize(
    ("source", "keys", "error", "message"),
    [
        (
            {"id": [7, 8, 7], "v": [1, 2, 3]},
            "id",
            ebro.InvalidArgumentError,
            "more than one row with id = 7",
        ),
        (
            {"id": [None, None], "v": [1, 1]},
            ["id", "v"],
            ebro.InvalidArgumentError,
            "id = NULL, v = 1",
        ),
        ({"id": [1], "vv": [1]}, "id", ebro.SchemaMismatchError, "the table lacks 'vv'"),
        ({"id": ["1"]}, "id", ebro.SchemaMismatchError, "table; convert the data, or add a CAST"),
        ([{"id": 1}, {"id": 2, "v": 2}], "id", ebro.SchemaMismatchError, "only some rows have 'v'"),
        ({"v": [1]}, "id", ebro.InvalidArgumentError, "source lacks a key"),
        ({"id": [1]}, "idd", ebro.InvalidArgumentError, "did you mean 'id'"),
        ({"id": [1]}, [], ebro.InvalidArgumentError, "at least one key"),
        ({"id": [1.5]}, "id", ebro.SchemaMismatchError, "1.5 exactly"),
        (
            {"id": pa.array([], pa.int64())},
            "id",
            ebro.InvalidArgumentError,
            "delete 2 .* allow_empty",
        ),
    ],
)
def test_a_bad_keyed_merge_names_its_fault_and_changes_nothing(path, source, keys, error, message):
    table = table_with(path, {"id": [1, 2], "v": [1, 2]})
    with refused(path, error, message):
        table.merge_keyed(source, keys, delete_missing=True)


def test_an_empty_source_may_be_allowed_to_delete_every_row(path):
    table = table_with(path, {"id": [1, 2]})
    empty = table.schema.empty_table()
    assert (
        counts(table.merge_keyed(empty, "id")) == counts(table.merge_keyed([], "id")) == (0, 0, 0)
    )
    with refused(path, ebro.InvalidArgumentError, "allow_empty"):
        table.merge(
            empty, "t.id = s.id", allow_empty=False
        ).when_not_matched_by_source_delete().execute()
    assert counts(table.merge_keyed(empty, "id", delete_missing=True, allow_empty=True)) == (
        0,
        0,
        2,
    )


def test_a_keyed_merge_works_as_a_programs_first_call(path):
    ebro.write(path, {"id": [1]})
    code = "import sys, ebro; table = ebro.DeltaTable(sys.argv[1])\n"
    code += "print(table.merge_keyed({'id': [1, 2]}, 'id').rows_inserted)"
    assert run_python(code, path) == "1\n"


def test_a_source_past_the_memory_limit_gives_the_same_result(path, configure, masks):
    table = table_with(
        path, {"id": range(0, 60_000, 2), "v": [0] * 30_000}, enableDeletionVectors=masks
    )
    configure(memory_limit=1 << 20)
    table = DeltaTable(path)
    keys = [key * 7919 % 50_000 for key in range(50_000)]
    for late, message in [(keys[1], "one row with id = 7919"), (0, "id = 0")]:
        with refused(path, ebro.InvalidArgumentError, message):
            table.merge_keyed({"id": [*keys, late]}, "id")
    with refused(path, ebro.InvalidArgumentError, "more than one source row"):
        upsert(table, {"id": [*keys, 0], "v": [*keys, 0]})
    report = table.merge_keyed({"id": keys, "v": keys}, "id", delete_missing=True)
    assert counts(report) == (25_000, 24_999, 5_000)
    assert table.count("id = v") == table.count() == 50_000
    report = table.merge({"id": keys * 2}, "t.id = s.id").when_matched_delete().execute()
    assert counts(report) == (0, 0, 50_000)


@pytest.mark.parametrize(
    ("width", "statement", "expected"),
    [
        (200, "table.merge_keyed(batches(500_000, 'b' * 200), 'id')", (500_000, 1_500_000)),
        (0, "table.update({'text': ':x'}, params={'x': 'x' * 200})", (0, 2_000_000)),
        (
            0,
            "table.merge({'x': ['x' * 200]}, 'id >= 0')"
            ".when_matched_update({'text': 'x'}).execute()",
            (0, 2_000_000),
        ),
    ],
    ids=["a large source", "a long constant", "one source row for all"],
)
def test_memory_follows_the_limit_and_not_the_rows(path, masks, width, statement, expected):
    code = f"""
        import sys, numpy as np, pyarrow as pa, ebro
        NAMES = ["id", "text"]
        def batches(first, text):
            for start in range(first, first + 2_000_000, 10_000):
                yield pa.table([np.arange(start, start + 10_000), pa.repeat(text, 10_000)], NAMES)
        ebro.configure(memory_limit=64 << 20, threads=4)
        properties = {{"delta.enableDeletionVectors": {masks}}}
        ebro.write(sys.argv[1], batches(0, "a" * {width}), table_properties=properties)
        table, before = ebro.DeltaTable(sys.argv[1]), {PEAK_MIB}
        report = {statement}
        print(report.rows_inserted, report.rows_updated, {PEAK_MIB} - before)
    """
    inserted, updated, more_mib = map(int, run_python(code, path).split())
    assert (inserted, updated) == expected
    assert more_mib < 160  # The new values are 400 MiB.


def test_a_stream_that_a_dry_run_has_read_is_not_taken_for_an_empty_one(path):
    table = table_with(path, {"id": [1, 2]})

    def sync(stream):
        table.overwrite(stream, dry_run=True)
        return table.merge(stream, "t.id = s.id").when_not_matched_by_source_delete().execute()

    with refused(path, ebro.InvalidArgumentError, "read"):
        sync(table.read_arrow().to_reader())
    assert sync(table.scan_batches()).rows_deleted == 0


def test_a_key_is_not_computed_for_source_rows_that_the_condition_rules_out(path):
    table = table_with(path, {"id": [1, 2]})
    source = {"kind": ["number", "word"], "x": ["1", "abc"]}
    merge = table.merge(source, "kind = 'number' AND id = CAST(x AS bigint)")
    assert counts(merge.when_matched_delete().execute()) == (0, 0, 1)


def test_text_in_files_is_read_as_the_column_that_it_goes_to(path, tmp_path):
    table = table_with(path, {"zip": ["007", "7"], "note": ["", ""], "n": [0, 0]})
    (tmp_path / "a.csv").write_text("code,text,gone\n7,1.10,false\n")
    merge = table.merge(tmp_path / "a.csv", "t.zip = s.code").when_matched_delete("gone")
    merge.when_matched_update({"note": "s.text"}).execute()
    assert tuples(table) == [("007", "", 0), ("7", "1.10", 0)]


def test_files_of_one_merge_have_the_same_columns(path, tmp_path):
    table = table_with(path, {"id": [1, 2], "a": [0, 0], "b": [0, 0]})
    (tmp_path / "1.csv").write_text("id,a\n1,5\n")
    (tmp_path / "2.csv").write_text("id,b\n2,5\n")
    with refused(path, ebro.SchemaMismatchError, "differs from the first file in 'b', 'a'"):
        table.merge_keyed(tmp_path / "*.csv", "id")
    table.merge_keyed(tmp_path / "*.csv", "id", allow_missing=True)
    assert tuples(table) == [(1, 5, None), (2, None, 5)]
