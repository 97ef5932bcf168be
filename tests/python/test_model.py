"""Random statements and upkeep, on a table and on a list of rows that stands for it."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, replace

import pyarrow as pa
import pytest

from ebro import DeltaTable
from support import assert_statistics_hold, replay_feed

SCHEMA = pa.schema(
    {
        "k": pa.int64(),
        "p": pa.string(),
        "v": pa.int32(),
        "s": pa.struct({"a": pa.int64(), "b": pa.string()}),
        "tags": pa.list_(pa.string()),
    }
)


@dataclass
class Row:
    values: dict
    serial: int  # Stays with the row through updates.
    version: int  # Of the commit that last wrote it.


def compare(a, b, test):
    return a is not None and b is not None and test(a, b)


def field(row, name):
    return (row["s"] or {}).get(name)


class Model:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.rows = []
        self.serials = itertools.count()
        self.version = 1  # That the next commit gets.
        self.past = {}  # The rows of each version that no vacuum or clean-up has given up.

    def maybe(self, value):
        return None if self.rng.random() < 0.1 else value

    def new_rows(self, keys):
        rng, maybe = self.rng, self.maybe
        return [
            {
                "k": key,
                "p": maybe(rng.choice(["a", "m n", "x/y"])),
                "v": maybe(rng.randrange(10)),
                "s": maybe({"a": maybe(rng.randrange(5)), "b": maybe(rng.choice("xyz"))}),
                "tags": maybe(rng.choices("tu", k=rng.randrange(3))),
            }
            for key in keys
        ]

    def condition(self, of=""):
        """SQL, and the same as a function of a row."""
        n, key = self.rng.randrange(10), self.rng.randrange(300)
        return self.rng.choice(
            [
                (f"{of}v = {n}", lambda r: r["v"] == n),
                (f"{of}v > {n}", lambda r: compare(r["v"], n, int.__gt__)),
                (f"{of}k < {key}", lambda r: compare(r["k"], key, int.__lt__)),
                (f"{of}k BETWEEN {key} AND {key + 9}", lambda r: r["k"] in range(key, key + 10)),
                (f"{of}p = 'm n'", lambda r: r["p"] == "m n"),
                (f"{of}p IS NULL OR {of}v = {n}", lambda r: r["p"] is None or r["v"] == n),
                (f"NOT {of}s.a = {n % 5}", lambda r: field(r, "a") not in (None, n % 5)),
            ]
        )

    def assignment(self, of=""):
        """Values by column, and a function from a row to those that it changes."""
        n = self.rng.randrange(10)
        return self.rng.choice(
            [
                ({"v": f"{of}v + 1"}, lambda r: {"v": None if r["v"] is None else r["v"] + 1}),
                ({"p": "'a'", "v": n}, lambda r: {"p": "a", "v": n}),
                ({"s.a": f"{of}v"}, lambda r: {"s": {"a": r["v"], "b": field(r, "b")}}),
                ({"tags": f"array({of}p)", "s": None}, lambda r: {"tags": [r["p"]], "s": None}),
            ]
        )

    def insert(self, values):
        self.rows += [Row(row, next(self.serials), self.version) for row in values]
        return len(values)

    def apply(self, verdict):
        """`verdict` gives a row's changes, "delete", or None. Returns how many of each."""
        verdicts = [(row, verdict(row.values)) for row in self.rows]
        self.rows = [
            row if it is None else replace(row, values=row.values | it, version=self.version)
            for row, it in verdicts
            if it != "delete"
        ]
        return sum(isinstance(it, dict) for _, it in verdicts), len(verdicts) - len(self.rows)

    def append(self, table):
        first = self.rng.randrange(300)
        rows = self.new_rows(map(self.maybe, range(first, first + self.rng.randrange(1, 120))))
        return table.append(pa.Table.from_pylist(rows, SCHEMA)), (self.insert(rows), 0, 0)

    def delete(self, table):
        sql, test = self.condition()
        return table.delete(sql), (0, *self.apply(lambda r: "delete" if test(r) else None))

    def update(self, table):
        (sql, test), (values, change) = self.condition(), self.assignment()
        return table.update(values, sql), (0, *self.apply(lambda r: change(r) if test(r) else None))

    def replace_where(self, table):
        sql, test = self.condition()
        rows = list(filter(test, self.new_rows(range(0, 300, 7))))
        report = table.overwrite(pa.Table.from_pylist(rows, SCHEMA), replace_where=sql)
        _, deleted = self.apply(lambda r: "delete" if test(r) else None)
        return report, (self.insert(rows), 0, deleted)

    def source(self):
        keys = self.rng.sample([None, *range(400)], self.rng.randrange(1, 60))
        return {row["k"]: row for row in self.new_rows(keys)}

    def merge_keyed(self, table):
        source, prunes = self.source(), self.rng.random() < 0.15
        source |= {row.values["k"]: row.values for row in self.rows[::3]}
        present = {row.values["k"] for row in self.rows}

        def verdict(row):
            if row["k"] not in source:
                return "delete" if prunes else None
            return None if source[row["k"]] == row else source[row["k"]]

        data = pa.Table.from_pylist(list(source.values()), SCHEMA)
        report = table.merge_keyed(data, "k", delete_missing=prunes)
        changed = self.apply(verdict)
        return report, (self.insert([r for k, r in source.items() if k not in present]), *changed)

    def merge(self, table):
        rng, source = self.rng, self.source()
        operator = rng.choice(["=", "<=>"])
        on_sql, on_target = rng.choice([self.condition("t."), ("true", lambda _: True)])
        data = pa.Table.from_pylist(list(source.values()), SCHEMA)
        # Under the test's memory limit, the padding makes a source of several parts.
        padding = pa.repeat("x" * rng.choice([0, 20_000]), len(data))
        merge = table.merge(
            data.append_column("padding", padding), f"t.k {operator} src.k AND ({on_sql})", "src"
        )
        matched, unmatched = [], []
        for _ in range(rng.randrange(3)):
            (sql, test), (values, change) = self.condition("src."), self.assignment("t.")
            kind = rng.randrange(3)
            clause = [merge.when_matched_delete, merge.when_matched_update_all]
            clause[kind](sql) if kind < 2 else merge.when_matched_update(values, sql)
            matched.append(
                (test, [lambda *_: "delete", lambda _, s: s, lambda t, _, f=change: f(t)][kind])
            )
        for _ in range(rng.choice([0, 0, 1, 2])):
            (sql, test), (values, change) = self.condition("t."), self.assignment("t.")
            if rng.random() < 0.5:
                merge.when_not_matched_by_source_update(values, sql)
                unmatched.append((test, change))
            else:
                merge.when_not_matched_by_source_delete(sql)
                unmatched.append((test, lambda _: "delete"))
        sql, whole = self.condition("src.")
        merge.when_not_matched_insert_all(sql).when_not_matched_insert({"k": "k", "v": 0}, "v < 5")

        def matches(row):
            return (
                row["k"] in source
                and (operator == "<=>" or row["k"] is not None)
                and on_target(row)
            )

        def verdict(row):
            if not matches(row):
                return next((act(row) for test, act in unmatched if test(row)), None)
            other = source[row["k"]]
            return next((act(row, other) for test, act in matched if test(other)), None)

        found = {row.values["k"] for row in self.rows if matches(row.values)}
        inserts = [
            row if whole(row) else dict.fromkeys(row) | {"k": key, "v": 0}
            for key, row in source.items()
            if key not in found and (whole(row) or compare(row["v"], 5, int.__lt__))
        ]
        changed = self.apply(verdict)
        return merge.execute(), (self.insert(inserts), *changed)

    def statement(self, table):
        kinds = [
            self.append,
            self.delete,
            self.update,
            self.replace_where,
            self.merge_keyed,
            self.merge,
        ]
        weights = [2 if len(self.rows) > 100 else 30, 2, 2, 1, 2, 3]
        report, expected = self.rng.choices(kinds, weights)[0](table)
        assert (report.rows_inserted, report.rows_updated, report.rows_deleted) == expected
        assert any(expected) or report.files_added + report.files_removed + report.files_masked == 0
        return any(expected)

    def optimize(self, table):
        order = self.rng.choice([{}, {}, {"sort_by": "s.a"}, {"z_order_by": ["k", "v"]}])
        table.optimize(filters=self.rng.choice([None, self.condition()[0]]), **order)

    def restore(self, table):
        version = self.rng.choice(list(self.past))
        table.restore(version)
        self.rows = list(self.past[version])

    def forget(self, table):
        """With the table's own retention all must stay, and without any only the latest."""
        if self.rng.random() < 0.5:
            assert table.vacuum().files_deleted + table.clean_log().files_deleted == 0
            return
        self.assert_past_holds(table)
        table.vacuum(0, force=True)
        table.checkpoint()
        table.clean_log(0, force=True)
        self.past = {}

    def assert_past_holds(self, table):
        for version, rows in self.past.items():
            assert bag(table.read_arrow(version=version).to_pylist()) == bag(
                it.values for it in rows
            )
        if self.past:
            assert_statistics_hold(table.location, min(self.past) + 1)

    def step(self, table):
        self.past[self.version - 1] = list(self.rows)
        if self.rng.random() < 0.25:
            self.rng.choice([self.optimize, self.optimize, self.restore, self.forget])(table)
            self.version = table.version + 1
            return
        if self.rng.random() < 0.75:
            self.version += self.statement(table)
            assert table.version == self.version - 1
            return
        with table.transaction() as txn:
            for _ in range(3):
                self.statement(txn)
                assert bag(txn.read_arrow().to_pylist()) == self.bag()
            assert table.version == self.version - 1
        self.version = table.version + 1

    def bag(self):
        return bag(row.values for row in self.rows)


def bag(rows):
    return Counter(map(repr, rows))


def assert_ids_are_stable(table, model, ids):
    """`ids` has the id of each row that the model has had, by its serial, and is kept up."""
    found = {row.pop("_row_id"): row for row in table.read_arrow(row_ids=True).to_pylist()}
    assert len(found) == len(model.rows)
    fresh = {}
    for row in model.rows:
        expected = row.values | {"_row_commit_version": row.version}
        if row.serial in ids:
            assert found.pop(ids[row.serial]) == expected
        else:
            fresh.setdefault(repr(expected), []).append(row.serial)
    assert not found.keys() & set(ids.values())
    for row_id, row in found.items():
        twins = fresh[repr(row)]
        ids[twins.pop()] = row_id


OPTIONS = {
    "vectors": {"delta.enableDeletionVectors": True},
    "feed": {"delta.enableChangeDataFeed": True},
    "ids": {"delta.enableRowTracking": True},
    "partitions": {},
}
COMBINATIONS = [
    (mapping, *chosen)
    for mapping in ("none", "name", "id")
    for count in range(len(OPTIONS) + 1)
    for chosen in itertools.combinations(OPTIONS, count)
]


@pytest.mark.parametrize(
    "features",
    [
        pytest.param(it, id="-".join(it), marks=[pytest.mark.on_disk] * (n % 13 != 8))
        for n, it in enumerate(COMBINATIONS)
    ],
)
def test_random_statements_match_a_model(path, configure, features):
    configure(memory_limit=1 << 20)
    mapping, *chosen = features
    properties = {"delta.columnMapping.mode": mapping, "delta.targetFileSize": 6000}
    for name in chosen:
        properties |= OPTIONS[name]
    table = DeltaTable.create(path, SCHEMA, "p" if "partitions" in chosen else None, properties)
    model, ids, replica = Model("-".join(features)), {}, Counter()
    for _ in range(32):
        first = model.version
        model.step(table)
        assert bag(table.read_arrow().to_pylist()) == model.bag()
        assert table.count() == len(model.rows)
        if "ids" in chosen:
            assert_ids_are_stable(table, model, ids)
        if "feed" in chosen and model.past:
            assert replay_feed(replica, table.load_cdf(first)) == model.bag()
    assert bag(DeltaTable(path).read_arrow().to_pylist()) == model.bag()
    model.assert_past_holds(table)
    assert table.verify(deep=True).problems == []
