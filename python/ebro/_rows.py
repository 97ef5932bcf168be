"""Typed rows: a model's schema, and its instances to and from Arrow."""

from __future__ import annotations

import datetime as dt
import itertools
import sys
import typing
from collections import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

from ebro import _scalars
from ebro._inference import converting
from ebro._lazy import if_imported, pa
from ebro._models import fields_of, is_model
from ebro._shapes import Collection, Dictionary, MisfitError, Record, Shape
from ebro._types import to_arrow_type
from ebro.errors import DeltaError, InvalidArgumentError, SchemaMismatchError

type Columns = Callable[[], pa.Schema | None]
"""Looks up the schema of the table that rows are for, which may not exist."""

_BATCH_ROWS = 65_536

_SCALARS: dict[object, type[_scalars.Scalar]] = {
    bool: _scalars.Boolean,
    int: _scalars.Integer,
    float: _scalars.Float,
    str: _scalars.Text,
    bytes: _scalars.Binary,
    Decimal: _scalars.Number,
    dt.date: _scalars.Date,
    dt.datetime: _scalars.Time,
}
_COLLECTIONS: dict[object, type] = {
    list: list,
    abc.Sequence: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
}
_PYDANTIC_DECODERS = ("EncodedBytes", "EncodedStr", "Json")
_PYDANTIC_TIMES = {"AwareDatetime": ["timestamp"], "NaiveDatetime": ["timestamp_ntz"]}


def _chosen_type(notes: Sequence[Any]) -> pa.DataType | None:
    """The column type that `Annotated` or a Pydantic field gives. Other notes are not for us."""
    notes = [*notes, *(inner for it in notes for inner in getattr(it, "metadata", None) or ())]
    for note in notes:
        if type(note).__module__ == "pydantic.types" and type(note).__name__ in _PYDANTIC_DECODERS:
            raise InvalidArgumentError(
                f"Pydantic's {type(note).__name__} would decode a stored value a second time"
            )
        if isinstance(note, str) and note.lower().startswith("decimal("):
            return to_arrow_type(note)
        if isinstance(note, str | pa.DataType):
            with suppress(DeltaError):
                return to_arrow_type(note)
    digits, places = (
        next((size for it in notes if (size := getattr(it, name, None)) is not None), None)
        for name in ("max_digits", "decimal_places")
    )
    return None if places is None else pa.decimal128(digits or 38, places)


def _bare(hint: Any, notes: list[Any]) -> tuple[Any, bool]:
    """A hint without what is wrapped round it, and whether None was among that."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        notes += args[1:]
    if origin in (Annotated, typing.Final, typing.Required):
        return _bare(args[0], notes)
    if getattr(hint, "__module__", "") == "pydantic.types" and hint.__name__ in _PYDANTIC_TIMES:
        notes += _PYDANTIC_TIMES[hint.__name__]
        return dt.datetime, False
    if isinstance(hint, typing.NewType):
        return _bare(hint.__supertype__, notes)
    if isinstance(hint, typing.TypeAliasType):
        return _bare(hint.__value__, notes)
    if origin in (typing.Union, UnionType, Literal):
        kinds = list(dict.fromkeys(map(type, args))) if origin is Literal else args
        if len(others := [it for it in kinds if it is not NoneType]) == 1:
            inner, optional = _bare(others[0], notes)
            return inner, optional or NoneType in kinds
    return hint, False


def _flat_shape(kind: Any, chosen: pa.DataType | None) -> Shape:
    uuid = if_imported("uuid")
    if uuid and kind is uuid.UUID:
        return _scalars.Coded(kind, _scalars.Text(None), str, kind)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return _scalars.Coded.of_enum(kind, chosen)
    if isinstance(kind, type) and kind in _SCALARS:
        usual = _SCALARS[kind](None)
        if chosen is not None and pa.types.is_timestamp(chosen):
            chosen = pa.timestamp("us", chosen.tz and "UTC")
        if chosen is None or not usual.reads(chosen):
            return usual
        if chosen == pa.uint64() or (kind is not int and pa.types.is_integer(chosen)):
            raise InvalidArgumentError(f"a {kind.__name__} cannot be stored as {chosen}")
        return _SCALARS[kind](chosen)
    return _scalars.Untyped(is_any=kind in (Any, object))


def _shape(hint: Any, path: str, around: tuple[type, ...]) -> Shape:
    notes: list[Any] = []
    kind, optional = _bare(hint, notes)
    origin, args = get_origin(kind) or kind, get_args(kind)
    shape: Shape
    if len(path) > 2000 or kind in around:
        raise InvalidArgumentError(f"{path[:200]} contains itself, which no column can")
    if is_model(kind) or typing.is_typeddict(kind):
        inside = (*around, kind)
        parts = {it: _shape(it.hint, f"{path}.{it.name}", inside) for it in fields_of(kind)}
        if not parts:
            raise InvalidArgumentError(f"{path} has no fields")
        shape = Record(kind, parts)
    elif origin in (dict, abc.Mapping):
        key, value = args or (Any, Any)
        shape = Dictionary(
            _shape(key, f"{path}.key", around), _shape(value, f"{path}.value", around)
        )
    elif isinstance(origin, type) and origin in _COLLECTIONS and len({*args} - {...}) <= 1:
        item = _shape(args[0] if args else Any, f"{path}.element", around)
        shape = Collection(_COLLECTIONS[origin], item)
    else:
        shape = _flat_shape(kind, _chosen_type(notes))
    shape.path, shape.optional = path, shape.optional or optional
    name = kind.__name__ if isinstance(kind, type) else str(kind)
    shape.hint = f"{name} | None" if optional else name
    return shape


def _record(model: Any) -> Record:
    shape = _shape(model, getattr(model, "__name__", ""), ()) if isinstance(model, type) else None
    if not isinstance(shape, Record):
        raise InvalidArgumentError(
            f"{model!r} is not a dataclass, a NamedTuple, an attrs class or a Pydantic model"
        )
    return shape


def _mismatch(misfit: MisfitError, first: int, side: str) -> SchemaMismatchError:
    shape, row = misfit.shape, first + misfit.row
    return SchemaMismatchError(
        f"{shape.path} is {shape.hint}, but in row {row} the {side} has {misfit.found}"
    )


def schema_of(model: type) -> pa.Schema:
    return pa.schema(_record(model).arrow_type())


def to_tables(model: type, rows: Iterable[Any], columns: Columns) -> Iterator[pa.Table]:
    """Converts some rows at a time, so that they need not all be in memory."""
    record = _record(model)
    shapes = [shape for shape, _ in record.within(None)]
    if any(isinstance(it, _scalars.Adaptable) for it in shapes) and (schema := columns()):
        for shape, stored in record.within(pa.struct(schema)):
            if isinstance(shape, _scalars.Adaptable) and stored:
                shape.adopt(stored)
    # A type that is inferred must be so from all the values.
    size = sys.maxsize if any(isinstance(it, _scalars.Untyped) for it in shapes) else _BATCH_ROWS
    rest = iter(rows)
    for first in itertools.count(0, size):
        if not (some := list(itertools.islice(rest, size))):
            return
        try:
            record.check(some)
            with converting():
                arrays, fields = record.to_columns(some)
        except MisfitError as misfit:
            raise _mismatch(misfit, first, "data") from None
        yield pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def columns_for(model: type, schema: pa.Schema) -> list[str]:
    return [schema.field(place).name for place in _record(model).find(schema).values()]


def to_lists[Model](model: type[Model], batches: Iterable[pa.RecordBatch]) -> Iterator[list[Model]]:
    record, first = _record(model), 0
    for batch in batches:
        try:
            yield record.from_array(batch.to_struct_array())
        except MisfitError as misfit:
            raise _mismatch(misfit, first, "table") from misfit.__cause__
        first += len(batch)
