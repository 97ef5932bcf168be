"""Seeded random tables."""

import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa

UTC = dt.UTC

FLAT_TYPES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "decimal9": pa.decimal128(7, 2),
    "decimal18": pa.decimal128(18, 3),
    "decimal38": pa.decimal128(38, 10),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}

NESTED_TYPES = {
    "list": pa.list_(pa.int64()),
    "map": pa.map_(pa.string(), pa.float64()),
    "struct": pa.struct({"a": pa.int32(), "b": pa.struct({"c": pa.string()})}),
    "deep": pa.list_(
        pa.struct({"m": pa.map_(pa.int32(), pa.list_(pa.string())), "d": pa.decimal128(20, 2)})
    ),
}


def value(rng: random.Random, kind: pa.DataType, nulls=0.0):
    if rng.random() < nulls:
        return None
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        limit = 2 ** rng.choice([3, kind.bit_width - 1])
        return rng.choice([-limit, limit - 1, rng.randrange(-limit, limit)])
    if pa.types.is_floating(kind):
        odd = rng.choice([math.nan, math.inf, -math.inf, 0.0, -0.0])
        return odd if rng.random() < 0.02 else rng.uniform(-1000, 1000)
    if pa.types.is_decimal(kind):
        limit = 10 ** rng.randint(1, kind.precision)
        return Decimal(f"{rng.randrange(1 - limit, limit)}E-{kind.scale}")
    if pa.types.is_string(kind):
        start = rng.choice(["", "", "q" * 32, "q" * 70])
        return start + "".join(rng.choices('abz é😀"\\\n,\x7f', k=rng.randrange(16)))
    if pa.types.is_binary(kind):
        return rng.randbytes(rng.choice([0, 3, 20, 90]))
    if pa.types.is_date(kind):
        return dt.date(1970, 1, 1) + dt.timedelta(rng.randint(-20_000, 30_000))
    if pa.types.is_timestamp(kind):
        epoch = dt.datetime(1970, 1, 1, tzinfo=UTC if kind.tz else None)
        return epoch + dt.timedelta(microseconds=rng.randint(-(10**15), 2 * 10**15))
    if pa.types.is_map(kind):
        keys = dict.fromkeys(value(rng, kind.key_type) for _ in range(rng.randrange(4)))
        return [(key, value(rng, kind.item_type, nulls)) for key in keys]
    if pa.types.is_list(kind):
        return [value(rng, kind.value_type, nulls) for _ in range(rng.randrange(4))]
    return {field.name: value(rng, field.type, nulls) for field in kind}


def column(rng, kind, rows):
    """Values that are all different or few, in order or not, and with or without nulls."""
    nulls = rng.choice([0, 0, 0.1, 0.9, 1])
    distinct = min(rng.choice([1, 5, 300, rows]), 3000)
    pool = pa.array([value(rng, kind, nulls) for _ in range(max(distinct, 1))], kind)
    picked = pool.take(pa.array(rng.choices(range(len(pool)), k=rows), pa.int64()))
    return picked.sort() if kind.num_fields == 0 and rng.random() < 0.4 else picked


def table(seed, rows, types=FLAT_TYPES | NESTED_TYPES):
    rng = random.Random(seed)
    columns = {name: column(rng, kind, rows) for name, kind in types.items()}
    return pa.table({"id": pa.array(range(rows), pa.int64()), **columns})


def assert_same(actual, expected):
    """The same rows by `id`, with NaN equal to itself and 0.0 unequal to -0.0."""
    assert actual.column_names == expected.column_names
    actual, expected = (t.cast(expected.schema).sort_by("id") for t in (actual, expected))
    for name in expected.column_names:
        if pa.types.is_floating(expected[name].type) or not actual[name].equals(expected[name]):
            assert repr(actual[name].to_pylist()) == repr(expected[name].to_pylist()), name
