"""How the values of an annotation go into an Arrow array and back, a column at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, is_typeddict

from ebro import _native
from ebro._lazy import pa, pc
from ebro._models import Field, construct
from ebro.errors import SchemaMismatchError


class MisfitError(Exception):
    """What a shape has found in its place, at a row of the values that it was given."""

    def __init__(self, shape: Shape, row: int, found: str) -> None:
        self.shape, self.row, self.found = shape, row, found


def type_name(kind: pa.DataType) -> str:
    return _native.type_name(pa.schema({"": kind}))


def shown(value: object) -> str:
    text = repr(value)
    return (
        "None" if value is None else f"{type(value).__name__} {text[:60]}{'...' * (len(text) > 60)}"
    )


def first_row(values: Iterable[Any], test: Callable[[Any], object]) -> int:
    return next(row for row, value in enumerate(values) if test(value))


@contextmanager
def _within(rows: Callable[[], Sequence[int]]) -> Iterator[None]:
    """For work on values of which each belongs to one of the caller's `rows`."""
    try:
        yield
    except MisfitError as misfit:
        misfit.row = rows()[misfit.row]
        raise


class Shape:
    """Subclasses see no null, unless `passes_nulls`."""

    path = ""  # Such as "Order.lines.price".
    hint = ""
    optional = False
    passes_nulls = False

    def arrow_type(self) -> pa.DataType:
        raise NotImplementedError

    def field(self, name: str, kind: pa.DataType | None = None) -> pa.Field:
        return pa.field(name, kind or self.arrow_type(), self.optional)

    def within(self, stored: pa.DataType | None) -> Iterator[tuple[Shape, pa.DataType | None]]:
        """This shape and all in it, each with its part of a table's type."""
        yield self, stored

    def accepts(self, kind: type) -> bool:
        raise NotImplementedError

    def reads(self, stored: pa.DataType) -> bool:
        raise NotImplementedError

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        raise NotImplementedError

    def from_array(self, array: pa.Array) -> list[Any]:
        raise NotImplementedError

    def check(self, values: Sequence[Any]) -> bool:
        """Refuse a value of another type, and return whether there is a None."""
        kinds = set(map(type, values))
        if odd := {
            it for it in kinds if not (self.optional if it is NoneType else self.accepts(it))
        }:
            row = first_row(values, lambda value: type(value) in odd)
            raise MisfitError(self, row, shown(values[row]))
        return NoneType in kinds

    def pack(self, values: Sequence[Any]) -> pa.Array:
        if not self.check(values) or self.passes_nulls:
            return self.to_array(values)
        places = itertools.count()
        spread = pa.array([None if it is None else next(places) for it in values], pa.int64())
        with _within(lambda: [row for row, it in enumerate(values) if it is not None]):
            return self.to_array([it for it in values if it is not None]).take(spread)

    def unpack(self, array: pa.Array) -> list[Any]:
        if array.null_count and not self.optional:
            row = pc.index(array.is_null(), True).as_py()
            raise MisfitError(self, row, f"a null of {type_name(array.type)}")
        if array.null_count == len(array):
            return [None] * len(array)
        if not self.reads(array.type):
            raise MisfitError(self, pc.index(array.is_valid(), True).as_py(), type_name(array.type))
        if not array.null_count or self.passes_nulls:
            return self.from_array(array)
        is_set = array.is_valid().to_pylist()
        with _within(lambda: [row for row, it in enumerate(is_set) if it]):
            values = iter(self.from_array(array.drop_null()))
        return [next(values) if it else None for it in is_set]


class Collection(Shape):
    """A list, tuple or set."""

    def __init__(self, kind: type, item: Shape) -> None:
        self.kind, self.item = kind, item

    def arrow_type(self) -> pa.DataType:
        return pa.list_(self.item.field("element"))

    def within(self, stored: pa.DataType | None) -> Iterator[tuple[Shape, pa.DataType | None]]:
        yield from self.item.within(stored.value_type if stored and self.reads(stored) else None)

    def accepts(self, kind: type) -> bool:
        return issubclass(kind, self.kind) or (self.kind is list and kind is tuple)

    def reads(self, stored: pa.DataType) -> bool:
        return bool(pa.types.is_list(stored))

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        offsets = [0, *itertools.accumulate(map(len, values))]
        with _within(lambda: _owners(offsets)):
            items = self.item.pack(list(itertools.chain.from_iterable(values)))
        kind = pa.list_(self.item.field("element", items.type))
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items, kind)

    def from_array(self, array: pa.Array) -> list[Any]:
        offsets, part = _spanned(array)
        with _within(lambda: _owners(offsets)):
            items = self.item.unpack(part)
        lists = [items[start:end] for start, end in itertools.pairwise(offsets)]
        return lists if self.kind is list else list(map(self.kind, lists))


class Dictionary(Shape):
    def __init__(self, key: Shape, value: Shape) -> None:
        self.key, self.value = key, value
        key.optional = False

    def arrow_type(self) -> pa.DataType:
        return pa.map_(self.key.field("key"), self.value.field("value"))

    def within(self, stored: pa.DataType | None) -> Iterator[tuple[Shape, pa.DataType | None]]:
        known = stored if stored and self.reads(stored) else None
        yield from self.key.within(known.key_type if known else None)
        yield from self.value.within(known.item_type if known else None)

    def accepts(self, kind: type) -> bool:
        return issubclass(kind, Mapping)

    def reads(self, stored: pa.DataType) -> bool:
        return bool(pa.types.is_map(stored))

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        offsets = [0, *itertools.accumulate(map(len, values))]
        with _within(lambda: _owners(offsets)):
            keys = self.key.pack(list(itertools.chain.from_iterable(values)))
            items = self.value.pack([item for it in values for item in it.values()])
        kind = pa.map_(self.key.field("key", keys.type), self.value.field("value", items.type))
        return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, items, kind)

    def from_array(self, array: pa.Array) -> list[Any]:
        offsets, entries = _spanned(array)
        with _within(lambda: _owners(offsets)):
            keys, items = self.key.unpack(entries.field(0)), self.value.unpack(entries.field(1))
        pairs = zip(keys, items, strict=True)
        return [dict(itertools.islice(pairs, b - a)) for a, b in itertools.pairwise(offsets)]


def _spanned(lists: pa.Array) -> tuple[list[int], pa.Array]:
    """The offsets of lists or maps, from 0, and the elements that they lead into."""
    offsets = lists.offsets.to_pylist()
    first = offsets[0]
    return [it - first for it in offsets], lists.values.slice(first, offsets[-1] - first)


def _owners(offsets: Sequence[int]) -> list[int]:
    return [row for row, (a, b) in enumerate(itertools.pairwise(offsets)) for _ in range(a, b)]


class Record(Shape):
    """A model, or a TypedDict."""

    def __init__(self, model: type, parts: dict[Field, Shape]) -> None:
        self.model, self.parts = model, parts
        self.is_dict = is_typeddict(model)

    def arrow_type(self) -> pa.DataType:
        return pa.struct([shape.field(field.name) for field, shape in self.parts.items()])

    def _places(self, stored: Iterable[pa.Field]) -> dict[Field, int]:
        by_name = {it.name.casefold(): place for place, it in enumerate(stored)}
        return {it: by_name[name] for it in self.parts if (name := it.name.casefold()) in by_name}

    def within(self, stored: pa.DataType | None) -> Iterator[tuple[Shape, pa.DataType | None]]:
        fields = list(stored) if stored and self.reads(stored) else []
        places = self._places(fields)
        for field, shape in self.parts.items():
            yield from shape.within(fields[places[field]].type if field in places else None)

    def find(self, stored: Iterable[pa.Field]) -> dict[Field, int]:
        """Where a table has each field. Only one with a default may be missing."""
        places = self._places(stored)
        for field, shape in self.parts.items():
            if field not in places and not (field.has_default and places):
                raise SchemaMismatchError(
                    f"the table has no column for {shape.path} ({shape.hint}), only "
                    f"{', '.join(it.name for it in itertools.islice(stored, 30))}"
                )
        return places

    def accepts(self, kind: type) -> bool:
        # A subclass would lose its own fields, and not come back as itself.
        return kind is (dict if self.is_dict else self.model)

    def reads(self, stored: pa.DataType) -> bool:
        return bool(pa.types.is_struct(stored))

    def _check_whole(self, values: Sequence[Any]) -> None:
        names = {it.name for it in self.parts}
        allows_extras = getattr(self.model, "model_config", {}).get("extra") == "allow"
        for row, value in enumerate(values if self.is_dict or allows_extras else ()):
            if odd := (value.keys() ^ names if self.is_dict else value.model_extra):
                raise MisfitError(self, row, f"one that differs in the field {min(odd)!r}")

    def to_columns(self, values: Sequence[Any]) -> tuple[list[pa.Array], list[pa.Field]]:
        self._check_whole(values)
        arrays, fields = [], []
        for field, shape in self.parts.items():
            get = itemgetter(field.name) if self.is_dict else attrgetter(field.name)
            arrays.append(shape.pack(list(map(get, values))))
            fields.append(shape.field(field.name, arrays[-1].type))
        return arrays, fields

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        arrays, fields = self.to_columns(values)
        return pa.StructArray.from_arrays(arrays, fields=fields)

    def from_array(self, array: pa.Array) -> list[Any]:
        places = self.find(array.type).items()
        columns = {field: self.parts[field].unpack(array.field(at)) for field, at in places}
        made: list[Any] = []
        try:
            made.extend(construct(self.model, columns))
        except Exception as error:
            raise MisfitError(self, len(made), f"values that it refuses ({error})") from error
        return made
