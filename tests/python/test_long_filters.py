"""Filters with thousands of parts, as programs write them."""

import functools
import operator
import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ebro
from support import add, commit, field, metadata, protocol, table_with, values

TERMS = {
    "pairs": lambda n: f"(a = {n(300)} AND b = {n(9)})",
    "few keys": lambda n: f"(b = {n(3)} AND p = {n(3)} AND b <= {n(4)} AND a > {n(90)})",
    "ranges": lambda n: f"a BETWEEN {(low := n(300))} AND {low + n(3) - 1}",
    "open ranges": lambda n: f"({(low := n(300))} < x AND x < {low + n(3)}.5 AND b != {n(9)})",
    "prefixes": lambda n: f"(s LIKE 'é{n(300)}%' AND b < {n(9)})",
    "fields": lambda n: f"(r.a = {n(300)} AND a > {n(300)})",
    "partitions": lambda n: f"(p = {n(2)} AND {n(300)} = a)",
    "nulls": lambda n: f"(a = {n(300)} AND b = {n(9) or 'NULL'})",
    "NaN": lambda n: f"(x = {n(60) or repr('NaN') + '::double'} AND b >= {n(9)})",
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    chance = random.Random(1)

    def some(make):
        return [None if chance.random() < 0.05 else make(row) for row in range(3000)]

    rows = {
        "id": range(3000),
        "a": some(lambda row: row // 10),
        "b": some(lambda _: chance.randrange(9)),
        "x": some(lambda _: chance.choice([float("nan"), -0.0, *range(300)]) * 1.0),
        "s": some(lambda _: f"é{chance.randrange(3000)}"),
        "r": some(lambda _: {"a": chance.randrange(300)}),
        "p": [row // 300 for row in range(3000)],
    }
    return table_with(tmp_path_factory.mktemp("long") / "t", pa.table(rows), ["p"])


@pytest.mark.parametrize("kinds", [*([it] for it in TERMS), list(TERMS)], ids="+".join)
def test_a_long_or_is_true_false_and_null_where_its_parts_say(table, kinds):
    chance = random.Random(2)
    terms = [TERMS[kind](chance.randrange) for kind in kinds for _ in range(90)]
    # Within a function, the parts are not taken together.
    plain = " OR ".join(f"coalesce({it})" for it in terms)
    for form in ("{}", "NOT ({})", "({}) IS NULL"):
        expected = values(table, filters=form.format(plain))
        assert values(table, filters=form.format(" OR ".join(terms))) == expected
    assert values(table, filters=plain)


def test_it_still_skips_files(table):
    for term in ("a BETWEEN {0} AND {0}", "(a = {0} AND b = 1)"):
        where = " OR ".join(term.format(n) for n in [*range(30), *range(270, 305)])
        assert len(table.files(where)) == 2
    assert len(table.files(" OR ".join(f"(p = 3 AND s = '{n}é')" for n in range(99)))) == 0
    assert len(table.files(" OR ".join(f"(p = 3 AND s = 'é{n}')" for n in range(99)))) == 1


def test_5000_ors_in_every_form(table):
    ids = range(0, 10_000, 2)
    for where in (
        " OR ".join(f"id = {it}" for it in ids),
        functools.reduce(lambda a, b: f"({a} OR {b})", (f"(id = {it})" for it in ids)),
        " OR ".join(f"id = {it} AND p = {it // 300}" for it in ids),
        " AND ".join(f"id != {it + 1}" for it in ids),
        [[("id", "=", it), ("p", ">=", 0)] for it in ids],
        functools.reduce(operator.or_, (pc.field("id") == it for it in ids)),
    ):
        assert values(table, filters=where) == list(range(0, 3000, 2))


def test_100000_values_in_every_form(table):
    ids = list(range(0, 300_000, 3))
    for where in (f"id IN {tuple(ids)}", [("id", "in", ids)], pc.field("id").isin(ids)):
        assert values(table, filters=where) == ids[:1000]
    assert table.count("s NOT IN :many", params={"many": [f"e{it}" for it in ids]}) == table.count(
        "s IS NOT NULL"
    )


def test_a_collated_column_is_not_compared_by_its_bytes(path):
    column = field("s", "string", __COLLATIONS={"s": "spark.UTF8_LCASE"})
    rows = add(path, "a.parquet", pa.table({"s": ["Abc"]}))
    commit(path, 0, protocol([], ["collations"]), metadata([column]), rows)
    assert values(path, "s", "s IS NOT NULL") == ["Abc"]
    with pytest.raises(ebro.UnsupportedFeatureError, match="'s' has a collation"):
        values(path, "s", "s = 'abc'")
