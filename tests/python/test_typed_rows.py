"""Instances of models as rows."""

import dataclasses
import datetime as dt
import enum
import random
import struct
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NewType, TypedDict
from zoneinfo import ZoneInfo

import attrs
import deltalake
import pyarrow as pa
import pydantic
import pytest

import ebro
from ebro import DeltaTable, InvalidArgumentError, SchemaMismatchError
from support import refused, run_python, table_with, values


@dataclass(frozen=True)
class Order:
    id: int
    item: str


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Level(enum.IntEnum):
    LOW = -1
    HIGH = 2**40


class Mixed(enum.Enum):
    ONE = 1
    PAIR = (1, 2)


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


def by_id(rows):
    return sorted(rows, key=lambda row: row.id)


def test_a_model_makes_a_table_and_its_rows(path):
    table = DeltaTable.create(path, Order)
    table.append([Order(1, "a"), Order(2, "b")])
    table.merge_keyed([Order(2, "c")], keys=["id"])
    assert table.read(Order, filters=[("id", ">", 1)], version=2) == [Order(2, "c")]
    assert by_id(table.read(Order, version=1)) == [Order(1, "a"), Order(2, "b")]
    assert [(it.name, it.type, it.nullable) for it in table.schema] == [
        ("id", pa.int64(), False),
        ("item", pa.string(), False),
    ]
    table.append([{"id": 3, "item": "d"}])
    assert table.append([]).version == 3
    with refused(path, ebro.ConstraintViolationError, "item"):
        table.append([{"id": 4, "item": None}])


def some_time(rng):
    return dt.datetime(2, 1, 1) + dt.timedelta(microseconds=rng.randrange(315 * 10**15))


def some_float(rng):
    value = struct.unpack("d", rng.randbytes(8))[0]
    return value if value == value else float("inf")


ZONES = [dt.UTC, dt.timezone(dt.timedelta(hours=-3, minutes=-30))]
LEAVES = [
    (bool, lambda rng: rng.random() < 0.5),
    (int, lambda rng: rng.choice([0, -(2**63), 2**63 - 1, rng.randrange(1000)])),
    (str, lambda rng: rng.choice(["", "a", "é\0😀", "x" * 300])),
    (bytes, lambda rng: rng.randbytes(rng.randrange(5))),
    (Decimal, lambda rng: Decimal(f"{rng.randrange(-(10**37), 10**37)}e-18")),
    (Annotated[Decimal, "decimal(5,2)"], lambda rng: Decimal(rng.randrange(99999)) / 100),
    (Annotated[int, pa.int16()], lambda rng: rng.randrange(-(2**15), 2**15)),
    (dt.date, lambda rng: some_time(rng).date()),
    (dt.datetime, lambda rng: some_time(rng).replace(tzinfo=rng.choice(ZONES))),
    (Annotated[dt.datetime, "timestamp_ntz"], some_time),
    (uuid.UUID, lambda rng: uuid.UUID(bytes=rng.randbytes(16))),
    *((kind, lambda rng, kind=kind: rng.choice(list(kind))) for kind in (Colour, Level, Mixed)),
    (Rights, lambda rng: Rights(rng.randrange(4))),
    (float, some_float),
]


def some_model(rng, depth, first=()):
    """A class of one of the four kinds, and what makes its instances."""
    parts = {**dict(first), **{f"f{i}": some_hint(rng, depth) for i in range(rng.randint(1, 4))}}
    hints = {name: hint for name, (hint, _) in parts.items()}
    model = rng.choice(
        [
            lambda: dataclasses.make_dataclass(
                "Data",
                hints.items(),
                kw_only=rng.random() < 0.3,
                frozen=rng.random() < 0.5,
                slots=rng.random() < 0.5,
            ),
            lambda: NamedTuple("Named", hints.items()),
            lambda: attrs.make_class("Attrs", {k: attrs.field(type=v) for k, v in hints.items()}),
            lambda: pydantic.create_model(
                "Checked",
                __config__={"arbitrary_types_allowed": True},
                **{name: (hint, ...) for name, hint in hints.items()},
            ),
        ]
    )()
    return model, lambda rng: model(**{name: make(rng) for name, (_, make) in parts.items()})


def some_hint(rng, depth):
    kind = (
        rng.choice(["flat", "flat", "optional", "list", "tuple", "dict", "model"])
        if depth
        else "flat"
    )
    if kind == "flat":
        return rng.choice(LEAVES)
    if kind == "model":
        return some_model(rng, depth - 1)
    hint, make = some_hint(rng, depth - 1)
    key, make_key = rng.choice(LEAVES[:-1])

    def several(rng):
        return [make(rng) for _ in range(rng.randrange(4))]

    return {
        "optional": (hint | None, lambda rng: make(rng) if rng.random() < 0.6 else None),
        "list": (list[hint], several),
        "tuple": (tuple[hint, ...], lambda rng: tuple(several(rng))),
        "dict": (dict[key, hint], lambda rng: {make_key(rng): it for it in several(rng)}),
    }[kind]


@pytest.mark.on_disk
@pytest.mark.parametrize("seed", range(120))
def test_generated_models_come_back_equal(path, seed):
    rng = random.Random(seed)
    ids = iter(range(10**6))
    model, make = some_model(rng, 4, [("id", (int, lambda _: next(ids)))])
    rows = [make(rng) for _ in range(rng.choice([1, 40]))]
    if seed % 2:
        DeltaTable.create(path, model)
    ebro.write(path, iter(rows))
    table = DeltaTable(path)
    assert by_id(table.read(model)) == rows
    assert by_id(table.scan(model, "id >= 7")) == rows[7:]
    assert table.merge_keyed(rows, "id").rows_updated == 0


@dataclass
class Line:
    sku: str
    price: Decimal
    tags: frozenset[str] = frozenset()


class Address(TypedDict):
    city: str
    floor: int | None


type Lines = list[Line]
Key = NewType("Key", int)


@dataclass
class Basket:
    id: Key
    lines: Lines
    address: Address | None = None
    state: Literal["open", "paid"] = "open"
    total: Decimal = field(init=False, default=Decimal(0))


@pytest.mark.with_peers
def test_nested_models_have_plain_columns_that_others_read(path):
    basket = Basket(
        Key(1), [Line("a", Decimal("1.50"), frozenset("xy"))], {"city": "Vigo", "floor": None}
    )
    basket.total = Decimal(3)
    ebro.write(path, [basket, Basket(Key(2), [])])
    assert DeltaTable(path).read(Basket) == [basket, Basket(Key(2), [])]
    assert DeltaTable(path).schema.field("total").type == pa.decimal128(38, 18)
    theirs = pa.table(deltalake.DeltaTable(path).scan()).to_pylist()
    assert [(it["address"], len(it["lines"])) for it in theirs] == [(basket.address, 1), (None, 0)]


def test_only_the_models_columns_are_read_and_defaults_fill_in(path):
    @dataclass
    class Part:
        ID: int
        note: str = "none"
        extra: list[int] = field(default_factory=list)

    table = table_with(path, {"id": pa.array([1], pa.int8()), "blob": [b"x"]})
    assert table.read(Part) == [Part(1)]
    with pytest.raises(
        SchemaMismatchError, match=r"no column for Order.item \(str\), only id, blob"
    ):
        table.read(Order)


def test_a_frozen_models_own_checks_run(path):
    @dataclass(frozen=True)
    class Checked:
        id: int

        def __post_init__(self):
            assert self.id > 0

    with pytest.raises(SchemaMismatchError, match="in row 1 the table has values that it refuses"):
        table_with(path, {"id": [1, 0]}).read(Checked)


def test_pydantic_aliases_and_attrs_private_names(path):
    class Priced(pydantic.BaseModel):
        id: int = pydantic.Field(alias="ID")
        price: Decimal = pydantic.Field(max_digits=6, decimal_places=2, gt=0)

    @attrs.define
    class Private:
        _id: int

    table = DeltaTable.create(path, Priced)
    assert table.schema.types == [pa.int64(), pa.decimal128(6, 2)]
    table.append([row := Priced(ID=1, price=Decimal("2.5"))])
    assert table.read(Priced) == [row]
    table.append([{"id": 2, "price": 0}])
    with pytest.raises(
        SchemaMismatchError, match="(?s)in row 0 the table has values.*greater than"
    ):
        table.read(Priced, "id = 2")
    ebro.replace(path, [Private(3)])
    assert DeltaTable(path).read(Private) == [Private(3)]


@pytest.mark.parametrize(
    ("hint", "good", "bad", "found"),
    [
        (int, 1, "1", "str '1'"),
        (int, 1, 1.5, "float 1.5"),
        (int, 1, True, "bool True"),
        (int, 1, 2**63, "bigint cannot hold"),
        (str, "a", None, "None"),
        (str, "a", b"a", "bytes"),
        (str, "a", "\ud800", "string cannot hold"),
        (float, 1.0, 2**53 + 1, "double cannot hold"),
        (Annotated[float, "float"], 0.5, 0.1, "float cannot hold"),
        (Decimal, Decimal(1), Decimal("1e-19"), r"decimal\(38,18\) cannot hold"),
        (Decimal, Decimal(1), Decimal("1e20"), r"decimal\(38,18\) cannot hold"),
        (Decimal, Decimal(1), Decimal("NaN"), "cannot hold"),
        (Decimal, Decimal(1), 0.1, "float 0.1"),
        (dt.date, dt.date.min, dt.datetime.min, "datetime"),
        (dt.datetime, dt.datetime.now(dt.UTC), dt.datetime.now(), "has no zone"),
        (Colour, Colour.RED, "red", "str 'red'"),
        (list[int | None], [None, 1], [None, 1, "x"], "str 'x'"),
        (dict[str, list[int]] | None, None, {"a": [1], "b": [2, None]}, "None"),
        (Order | None, None, Order(1, 2), "int 2"),
        (Address, {"city": "a", "floor": 1}, {"city": "a", "floor": 1, "zip": 2}, "'zip'"),
    ],
)
def test_a_value_that_would_not_come_back_is_refused_with_its_row(path, hint, good, bad, found):
    model = dataclasses.make_dataclass("Row", [("value", hint)])
    table = DeltaTable.create(path, model)
    with refused(
        path, SchemaMismatchError, rf"^Row.value\S* is .+, but in row 2 the data has .*{found}"
    ):
        table.append([model(good), model(good), model(bad)])


@pytest.mark.on_disk
def test_rows_are_counted_across_batches(path):
    rows = [Order(n, "a") for n in range(70_000)]
    with pytest.raises(
        SchemaMismatchError, match="Order.id is int, but in row 70000 the data has None"
    ):
        ebro.write(path, [*rows, Order(None, "a")])
    with pytest.raises(SchemaMismatchError, match="in row 1 the data has Line"):
        ebro.write(path, [rows[0], Line("a", Decimal(1))])
    table = table_with(path, {"id": range(70_001), "item": ["a"] * 70_000 + [None]})
    with pytest.raises(
        SchemaMismatchError, match="Order.item is str, but in row 70000 the table has a null"
    ):
        table.read(Order)
    assert next(table.scan(Order)) == rows[0]


@pytest.mark.parametrize(
    ("hint", "stored", "found"),
    [
        (int | None, [None, "7"], "int | None, but in row 1 the table has string"),
        (float, [1, 2**53 + 1], "float, but in row 1 the table has bigint"),
        (Colour, ["red", "blue"], "Colour, but in row 1 the table has string 'blue'"),
        (list[uuid.UUID], [[], ["x"]], "UUID, but in row 1 the table has string 'x'"),
        (dt.date, pa.array([0, 10**7], pa.date32()), "date, but in row 1 the table has date"),
        (Order, [1, 2], "Order, but in row 0 the table has bigint"),
    ],
)
def test_a_column_that_does_not_fit_the_model_is_named(path, hint, stored, found):
    model = dataclasses.make_dataclass("Row", [("value", hint)])
    with pytest.raises(SchemaMismatchError) as raised:
        table_with(path, {"value": stored}).read(model)
    assert str(raised.value).startswith("Row.value")
    assert found in str(raised.value)


def test_a_plain_datetime_takes_the_kind_of_its_column_or_its_values(path):
    @dataclass
    class Event:
        at: dt.datetime

    naive = Event(dt.datetime(2026, 3, 1, 12))
    ebro.write(path, [naive])
    table = DeltaTable(path)
    assert table.read(Event) == [naive]
    aware = Event(dt.datetime(2026, 7, 1, 12, tzinfo=ZoneInfo("Europe/Madrid")))
    with refused(path, SchemaMismatchError, "has a zone, for a column of timestamp_ntz"):
        ebro.write(path, [aware])
    ebro.replace(path, [aware])
    assert DeltaTable(path).read(Event) == [aware]


@dataclass
class Tree:
    children: list[Tree]


def test_what_no_column_can_be_is_refused_or_inferred(path):
    with pytest.raises(InvalidArgumentError, match="Tree.children.element contains itself"):
        DeltaTable.create(path, Tree)
    with pytest.raises(InvalidArgumentError, match="not a dataclass"):
        DeltaTable.create(path, str)
    loose = dataclasses.make_dataclass("Loose", [("id", Any), ("at", "Missing")])
    with pytest.raises(InvalidArgumentError, match="Loose.id is annotated as Any"):
        DeltaTable.create(path, loose)
    ebro.write(path, [loose(None, 1.5), loose(2, 2.5)])
    assert values(path) == [2, None]
    with pytest.raises(InvalidArgumentError, match="Loose.at is annotated as Missing"):
        DeltaTable(path).read(loose)


def test_importing_ebro_imports_no_other_package():
    heavy = ["pyarrow", "numpy", "pandas", "polars", "pydantic", "attr"]
    assert run_python(f"import ebro, sys; print(set({heavy}) & set(sys.modules))") == "set()\n"


class Size(enum.StrEnum):
    SMALL = "s"
    LARGE = "not sql"


@dataclass
class Keyed:
    id: uuid.UUID
    size: Size
    colour: Colour = Colour.RED


def test_uuids_and_enums_in_filters_and_updates(path):
    one, two, three = (uuid.UUID(int=it << 100) for it in (1, 2, 3))
    table = DeltaTable.create(path, Keyed)
    table.append([Keyed(one, Size.SMALL), Keyed(two, Size.SMALL)])
    assert table.count([("id", "in", [one, three]), ("colour", "in", {Colour.RED})]) == 1
    table.update({"id": three, "size": Size.LARGE}, "id = :id", params={"id": one})
    assert table.delete([("id", "!=", three)]).rows_deleted == 1
    assert table.read(Keyed) == [Keyed(three, Size.LARGE)]

    table = table_with(path.parent / "as bytes", {"id": [one.bytes, two.bytes]})
    table.update({"id": three}, [("id", "in", [one])])
    assert table.delete([("id", "!=", three)]).rows_deleted == 1
    assert values(table) == [three.bytes]


@pytest.mark.parametrize(
    "hint",
    [Annotated[Decimal, "bigint"], Annotated[int, pa.uint64()], Annotated[Decimal, "decimal(ten)"]],
)
def test_a_column_type_that_cannot_hold_its_field_is_refused(path, hint):
    with pytest.raises(ebro.DeltaError, match=r"cannot be stored|decimal"):
        DeltaTable.create(path, dataclasses.make_dataclass("Row", [("x", hint)]))


@pytest.mark.parametrize("hint", [pydantic.Base64Bytes, pydantic.Base64Str, pydantic.Json[int]])
def test_a_field_that_pydantic_would_decode_again_is_refused(path, hint):
    with pytest.raises(InvalidArgumentError, match="a second time"):
        DeltaTable.create(path, pydantic.create_model("Row", x=(hint, ...)))


def test_pydantics_datetimes(path):
    class Row(pydantic.BaseModel):
        aware: pydantic.AwareDatetime
        naive: pydantic.NaiveDatetime | None

    rows = [Row(aware=dt.datetime(2026, 1, 1, tzinfo=dt.UTC), naive=dt.datetime(2026, 1, 1))]
    (table := DeltaTable.create(path, Row)).append(rows)
    assert table.read(Row) == rows


@pytest.mark.parametrize(
    "mixed", [["a", b"b"], [dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)]]
)
def test_values_that_would_change_to_fit_their_neighbours(path, mixed):
    with pytest.raises(SchemaMismatchError, match="mixes"):
        ebro.write(path, [{"x": it} for it in mixed])
