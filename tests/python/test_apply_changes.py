"""Change events in any order."""

import itertools
import random
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable, InvalidArgumentError, SchemaMismatchError
from support import (
    EBRO,
    counts,
    files_under,
    in_threads,
    interrupted_by,
    refused,
    table_with,
    tuples,
    values,
)

SCHEMA = pa.schema({"id": pa.int64(), "seq": pa.int64(), "value": pa.string()})
EVENTS = SCHEMA.append(pa.field("op", pa.string()))


def events(*rows):
    """An event without a value is a delete."""
    named = [dict(zip(EVENTS.names, (*it, "u" if it[2] else "d"), strict=True)) for it in rows]
    return pa.Table.from_pylist(named, EVENTS)


def apply(table, *rows, **options):
    return table.apply_changes(events(*rows), "id", "seq", "op = 'd'", **options)


@pytest.fixture
def table(path):
    return DeltaTable.create(path, SCHEMA)


@pytest.fixture(params=[False, True], ids=["latest", "history"])
def history(request):
    return request.param


def oracle(seen, history):
    """`seen` has (key, sequence, value) for each distinct event; the value of a delete is None."""
    rows = []
    for key, group in itertools.groupby(
        sorted(seen, key=lambda it: (repr(it[0]), it[1])), lambda it: it[0]
    ):
        timeline = list(group)
        for (_, start, value), later in itertools.zip_longest(timeline, timeline[1:]):
            if value is not None and (history or not later):
                rows.append((key, start, value, *([start, later and later[1]] if history else [])))
    return sorted(rows, key=repr)


@pytest.mark.on_disk
@pytest.mark.parametrize("seed", range(40))
def test_any_order_and_any_split_give_the_oracles_table(path, history, seed):
    rng = random.Random(seed)
    schema = pa.schema(
        {
            "shop": pa.string(),
            "id": pa.int32(),
            "day": pa.int16(),
            "lsn": pa.string(),
            "value": pa.list_(pa.int64()),
        }
    )
    features = ["DeletionVectors", "ChangeDataFeed", "RowTracking"]
    properties = {f"delta.enable{it}": rng.random() < 0.5 for it in features}
    properties["delta.columnMapping.mode"] = rng.choice(["none", "name"])
    table = DeltaTable.create(path, schema, rng.choice([None, "shop"]), properties)
    two_parts = seed % 2 == 0
    keys = list(itertools.product(["a", "b", None], [-1, 0, 300, None]))
    moments = list(itertools.product(range(-3, 5), ["", "x", "xy"] if two_parts else [""]))
    distinct = [
        (key, moment, (rng.randrange(99),) if rng.random() < 0.7 else None)
        for key in keys
        for moment in rng.sample(moments, rng.randrange(7))
    ]
    waiting = distinct + rng.choices(distinct, k=len(distinct))
    rng.shuffle(waiting)
    seen = set()
    while waiting:
        cut = rng.randint(1, 25)
        some, waiting = waiting[:cut], waiting[cut:]
        rows = [
            dict(zip(schema.names, (*key, *moment, value), strict=True))
            for key, moment, value in some
        ]
        sequence = ["day", "lsn"] if two_parts else "day"
        table.apply_changes(
            rows, rng.sample(["shop", "id"], 2), sequence, "value IS NULL", history=history
        )
        seen.update(some)

        def moment(value):
            return (
                value and tuple(value.values())
                if two_parts
                else (None if value is None else (value, ""))
            )

        found = [
            ((shop, number), (day, lsn), tuple(value), *map(moment, ends))
            for shop, number, day, lsn, value, *ends in tuples(table)
        ]
        assert sorted(found, key=repr) == oracle(seen, history)
        if rng.random() < 0.2:
            table.optimize()
            table.vacuum(0, force=True)


@pytest.mark.on_disk
def test_more_events_than_the_memory_holds(path, history, configure):
    configure(memory_limit=4 << 20)
    table, rng, seen = DeltaTable.create(path, SCHEMA), np.random.default_rng(0), set()
    for _ in range(3):
        # One key has more events than a batch of the sort.
        keys = np.where(rng.random(40_000) < 0.3, 0, rng.integers(0, 9000, 40_000)).tolist()
        moments = rng.integers(0, 20_000, 40_000).tolist()
        some = [
            (k, n, f"{k} at {n}" if (k + n) % 3 else None)
            for k, n in zip(keys, moments, strict=True)
        ]
        apply(table, *some, history=history)
        seen.update(some)
    assert tuples(table) == oracle(seen, history)


def test_a_late_update_never_revives_a_deleted_key(table, path):
    assert counts(apply(table, (1, 1, "a"), (2, 1, "b"), (2, 2, "c"), (3, 5, None))) == (2, 0, 0)
    assert counts(apply(table, (1, 4, None), (2, 3, "d"))) == (0, 1, 1)
    table.checkpoint()
    table.vacuum(0, force=True)
    version = table.version
    late = apply(DeltaTable(path), (1, 3, "late"), (3, 4, "late"), (2, 2, "c"), (1, 4, None))
    assert (counts(late), late.version) == ((0, 0, 0), version)
    assert counts(apply(table, (1, 5, "back"))) == (1, 0, 0)
    assert table.apply_changes([], "id", "seq", "op = 'd'").version == table.version
    assert tuples(table) == [(1, 5, "back"), (2, 3, "d")]
    assert table.protocol.min_writer_version == 2


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("a", None), (None, "a")])
@pytest.mark.parametrize("same_call", [False, True])
def test_two_events_with_one_key_and_sequence_are_an_error(
    table, path, history, first, second, same_call
):
    earlier = [(7, 3, first), (8, 1, "x")]
    if not same_call:
        apply(table, *earlier, history=history)
    with refused(path, ebro.ConstraintViolationError, "two different events have id = 7, seq = 3"):
        apply(table, *earlier * same_call, (7, 3, second), history=history)


def test_bad_events_and_plans_name_their_cause(table, path):
    good = events((1, 1, "a"))
    for error, match, arguments in [
        (
            InvalidArgumentError,
            "'seq' is null in an event with id = 2",
            (events((2, None, "a")), "id", "seq", "op = 'd'"),
        ),
        (SchemaMismatchError, "op", (good, "id", "seq")),
        (SchemaMismatchError, "must keep each row's sequence", (good, "id", "op")),
        (InvalidArgumentError, "sequence_by.*did you mean 'seq'", (good, "id", "sequ")),
        (InvalidArgumentError, "twice", (good, "id", "ID")),
        (InvalidArgumentError, "need keys", (good, [], "seq")),
        (ebro.InvalidExpressionError, "delete_when", (good, "id", "seq", "opp = 1")),
    ]:
        with refused(path, error, match):
            table.apply_changes(*arguments)
    apply(table, (1, 1, "a"), history=True)
    with refused(path, InvalidArgumentError, "need the option history"):
        apply(table, (1, 2, "b"))


def test_rows_that_were_loaded_before_give_way_to_any_event(path, history):
    table = table_with(path, {"id": [1, 2], "value": ["old", "old"]})
    rows = events((1, -5, "new"), (2, 0, None))
    report = table.apply_changes(
        rows, "id", "seq", "op = 'd'", history=history, schema_mode=None if history else "merge"
    )
    assert counts(report) == ((1, 2, 0) if history else (0, 1, 1))
    expected = (
        [(1, "new", -5, None), (1, "old", None, -5), (2, "old", None, 0)]
        if history
        else [(1, "new", -5, "u")]
    )
    assert tuples(table) == expected


def test_deleted_keys_go_with_restores_clones_renames_and_widening(path):
    properties = {"delta.columnMapping.mode": "name", "delta.enableTypeWidening": True}
    table = DeltaTable.create(path, SCHEMA.set(0, pa.field("key", pa.int32())), None, properties)
    table.apply_changes({"key": [1], "seq": [5]}, "key", "seq", "true")
    table.alter.rename_column("key", "id")
    before = table.alter.widen_column("id", "bigint").version
    with refused(path, ebro.ConflictError, "version"):
        apply(table, (2, 5, None), if_version=0)
    assert apply(table, (3, 5, None), dry_run=True).version == before
    apply(table, (2, 5, None))
    table.clone(copy := path.parent / "copy", shallow=True)
    table.restore(before)
    for it, revived in ((table, [2, 3]), (DeltaTable(copy), [3])):
        apply(it, (1, 4, "late"), (2, 4, "late"), (3, 4, "late"))
        assert values(it) == revived


@pytest.mark.on_disk
def test_deleted_keys_stay_in_few_files_and_expire_only_on_request(table, path):
    rng = np.random.default_rng(0)
    for size in [60_000, *[4000] * 20]:
        table.apply_changes(
            {"id": rng.integers(0, 2**62, size), "seq": [5] * size}, "id", "seq", "true"
        )
    apply(table, (-1, 5, None))
    table.vacuum(0, force=True)
    assert 2 <= sum("_ebro" in str(it) for it in files_under(path)) <= 5
    table.alter.set_properties({"ebro.deletedKeyRetentionDuration": "interval 0 seconds"})
    assert apply(table, (-1, 4, "late")).rows_inserted == 0
    apply(table, (-2, 5, None))
    assert apply(table, (-1, 4, "late")).rows_inserted == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_delete_and_an_earlier_update_may_race(table, history, order):
    ours, theirs = [(1, 5, None), (1, 3, "a")][::order]
    rows = interrupted_by(lambda: apply(table, theirs, history=history), events(ours))
    table.apply_changes(rows, "id", "seq", "op = 'd'", history=history)
    assert tuples(table) == oracle([ours, theirs], history)


@pytest.mark.on_disk
def test_many_writers_end_as_one_would(path, history, masks):
    DeltaTable.create(path, SCHEMA, table_properties={"delta.enableDeletionVectors": masks})
    rng = random.Random(0)
    seen = [(key, n, f"{n}" if rng.random() < 0.8 else None) for key in range(4) for n in range(12)]
    rng.shuffle(seen)
    in_threads(4, lambda n: [apply(DeltaTable(path), it, history=history) for it in seen[n::4]])
    assert tuples(DeltaTable(path)) == oracle(seen, history)


def test_in_a_transaction(table):
    with table.transaction() as transaction:
        apply(transaction, (1, 5, None))
        apply(transaction, (1, 4, "late"), (2, 1, "b"), (3, 2, None))
    apply(table, (1, 4, "late"), (3, 1, "late"))
    assert (tuples(table), table.version) == ([(2, 1, "b")], 1)


def test_from_files_on_the_command_line(table, path, tmp_path):
    (file := tmp_path / "events.csv").write_text(
        "ID;Seq;Value;op\n1;2;007;u\n1;1;a;u\n2;1;b;u\n2;2;;d\n"
    )
    words = [EBRO, "apply-changes", path, file, "--keys", "id", "--sequence-by", "seq"]
    printed = subprocess.check_output(
        [*words, "--delete-when", "op = :op", "--param", "op=d"], text=True
    )
    assert printed == "Inserted 1 row, updated 0 and deleted 0. The table is at version 1.\n"
    assert tuples(table) == [(1, 2, "007")]


@pytest.mark.on_disk
def test_files_of_nothing_but_keys_or_of_nothing(table, path, tmp_path):
    apply(table, (1, 1, "a"), (2, 1, "b"))
    for name, text in {"a.csv": "id,seq,gone\n2,10,true\n", "b.csv": "id,seq,gone\n"}.items():
        (file := tmp_path / name).write_text(text)
        table.apply_changes(file, "id", "seq", "gone")
    assert (tuples(table), table.version) == ([(1, 1, "a")], 2)


@pytest.mark.parametrize("change", ["unmap", "overwrite", "rename and unmap"])
def test_deleted_keys_outlive_new_physical_names(path, change):
    first = "key" if change == "rename and unmap" else "id"
    schema = SCHEMA.set(0, pa.field(first, pa.int64()))
    table = DeltaTable.create(path, schema, None, {"delta.columnMapping.mode": "name"})
    table.apply_changes({first: [1], "seq": [5]}, first, "seq", "true")
    if first != "id":
        table.alter.rename_column(first, "id")
        apply(table, (1, 2, "late"))
    if change == "overwrite":
        table.overwrite(SCHEMA.empty_table(), schema_mode="overwrite")
    else:
        table.drop_feature("columnMapping")
    apply(table, (1, 3, "late"), (2, 3, "new"))
    assert values(table) == [2]


def test_deletes_are_forgotten_only_by_leave(table):
    apply(table, (1, 5, None))
    late = [{"id": 1, "seq": 3, "value": "a", "op": None}]
    with pytest.raises(ebro.SchemaMismatchError, match="other key or sequence columns"):
        table.apply_changes(late, "id", ["seq", "value"], "op = 'd'")
    table.overwrite(
        SCHEMA.set(0, pa.field("id", pa.string())).empty_table(), schema_mode="overwrite"
    )
    late[0]["id"] = "1"
    with pytest.raises(ebro.SchemaMismatchError, match="other key or sequence columns"):
        table.apply_changes(late, "id", "seq", "op = 'd'")
    table.alter.set_properties({"ebro.deletedKeyRetentionDuration": "interval 0 seconds"})
    table.apply_changes(late, "id", "seq", "op = 'd'")
    table.alter.unset_properties(["ebro.deletedKeyRetentionDuration"])
    table.apply_changes(late, "id", "seq", "op = 'd'")
    assert values(table) == ["1"]


def test_both_zeros_are_one_key(path):
    table = DeltaTable.create(path, pa.schema({"id": pa.float64(), "seq": pa.int64()}))
    table.apply_changes({"id": [0.0, -0.0], "seq": [1, 2]}, "id", "seq")
    assert values(table, "seq") == [2]
    table.apply_changes({"id": [-0.0], "seq": [5]}, "id", "seq", "true")
    table.apply_changes({"id": [0.0], "seq": [3]}, "id", "seq")
    assert table.count() == 0


def test_what_would_depend_on_the_order_is_refused(table, path):
    apply(table, (1, 5, "new"))
    with refused(path, SchemaMismatchError, "lack 'value'"):
        table.apply_changes({"id": [1], "seq": [6]}, "id", "seq")
    with refused(path, InvalidArgumentError, "rows but no history"):
        apply(table, (1, 3, "old"), history=True)
    table.delete("true")
    apply(table, (1, 7, "a"), history=True)


def test_a_history_keeps_the_order_of_its_sequence(path):
    rows = {"id": [1], "a": [2], "b": [0]}
    table = DeltaTable.create(path, pa.table(rows).schema)
    table.apply_changes(rows, "id", ["a", "b"], history=True)
    with refused(path, SchemaMismatchError, "in its order"):
        table.apply_changes(rows, "id", ["b", "a"], history=True)
