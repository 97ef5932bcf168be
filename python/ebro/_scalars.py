"""The shapes of flat values. Each comes back equal, or is refused."""

from __future__ import annotations

import datetime as dt
import itertools
import numbers
from collections.abc import Callable, Sequence
from decimal import Decimal
from enum import Enum
from operator import attrgetter
from typing import Any

from ebro._inference import infer_column
from ebro._lazy import pa
from ebro._shapes import MisfitError, Shape, first_row, shown, type_name
from ebro.errors import InvalidArgumentError


class Scalar(Shape):
    """One that PyArrow converts by itself. `chosen` is the type that an annotation asks for."""

    passes_nulls = True
    kinds: tuple[type, ...] = ()
    refused: tuple[type, ...] = ()  # Subclasses of those that would come back as something else.
    tests: tuple[str, ...] = ()  # Of `pyarrow.types`, for what can be read.
    usual = ""

    def __init__(self, chosen: pa.DataType | None) -> None:
        self.chosen = chosen

    def arrow_type(self) -> pa.DataType:
        return self.chosen or pa.type_for_alias(self.usual)

    def accepts(self, kind: type) -> bool:
        return issubclass(kind, self.kinds) and not issubclass(kind, self.refused)

    def reads(self, stored: pa.DataType) -> bool:
        return any(getattr(pa.types, test)(stored) for test in self.tests)

    def unfit(self, values: Sequence[Any], row: int) -> MisfitError:
        found = f"{shown(values[row])}, which {type_name(self.arrow_type())} cannot hold"
        return MisfitError(self, row, found)

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        def attempt(some: Sequence[Any]) -> pa.Array | None:
            try:
                return pa.array(some, self.arrow_type())
            except pa.ArrowException, ValueError, OverflowError, TypeError:
                return None

        if (array := attempt(values)) is None:
            raise self.unfit(values, first_row(values, lambda it: attempt([it]) is None))
        return array

    def from_array(self, array: pa.Array) -> list[Any]:
        values: list[Any] = array.to_pylist()
        return values

    def each(
        self, convert: Callable[[Any], Any], values: list[Any], kind: pa.DataType
    ) -> list[Any]:
        made: list[Any] = []
        try:
            made.extend(map(convert, values))
        except ValueError, LookupError, OverflowError:
            row = len(made)
            raise MisfitError(self, row, f"{type_name(kind)} {values[row]!r}") from None
        return made


class Boolean(Scalar):
    kinds, tests, usual = (bool,), ("is_boolean",), "bool"


class Integer(Scalar):
    kinds, refused, tests, usual = (numbers.Integral,), (bool,), ("is_integer",), "int64"


class Text(Scalar):
    kinds, tests, usual = (str,), ("is_string",), "string"


class Binary(Scalar):
    kinds, tests, usual = (bytes, bytearray), ("is_binary",), "binary"


class Float(Scalar):
    kinds, refused, tests, usual = (numbers.Real,), (bool,), ("is_floating", "is_integer"), "double"

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        array = super().to_array(values)
        for row, stored in enumerate(array.to_pylist() if array.type != pa.float64() else ()):
            if stored != values[row] and stored == stored:
                raise self.unfit(values, row)
        return array

    def from_array(self, array: pa.Array) -> list[Any]:
        def exact(value: int | None) -> float | None:
            if value is not None and float(value) != value:
                raise ValueError
            return None if value is None else float(value)

        values = super().from_array(array)
        return self.each(exact, values, array.type) if pa.types.is_integer(array.type) else values


class Adaptable(Scalar):
    """One whose annotation leaves its type open, so that a table's column may settle it."""

    passes_nulls = False

    def adopt(self, stored: pa.DataType) -> None:
        if self.chosen is None and self.reads(stored) and not pa.types.is_integer(stored):
            self.chosen = stored


class Number(Adaptable):
    kinds, refused, tests = (Decimal, int), (bool,), ("is_decimal", "is_integer")

    def arrow_type(self) -> pa.DataType:
        return self.chosen or pa.decimal128(38, 18)

    def from_array(self, array: pa.Array) -> list[Any]:
        return list(map(Decimal, array.cast(pa.string()).to_pylist()))


class Date(Scalar):
    passes_nulls = False
    kinds, refused, tests, usual = (dt.date,), (dt.datetime,), ("is_date",), "date32"

    def from_array(self, array: pa.Array) -> list[Any]:
        epoch = dt.date(1970, 1, 1).toordinal()
        days = array.view(pa.int32()).to_pylist()
        return self.each(lambda day: dt.date.fromordinal(day + epoch), days, array.type)


class Time(Adaptable):
    """A datetime with a zone never equals one without, so a column takes only one kind."""

    kinds, tests = (dt.datetime,), ("is_timestamp",)

    def arrow_type(self) -> pa.DataType:
        return self.chosen or pa.timestamp("us", "UTC")

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        if self.chosen is None:
            self.chosen = pa.timestamp("us", "UTC" if not values or values[0].tzinfo else None)
        is_naive = self.chosen.tz is None
        if list(map(attrgetter("tzinfo"), values)).count(None) != len(values) * is_naive:
            row = first_row(values, lambda it: (it.tzinfo is None) != is_naive)
            advice = "has a zone" if is_naive else "has no zone"
            raise MisfitError(
                self,
                row,
                f"{values[row]}, which {advice}, for a column of {type_name(self.chosen)}",
            )
        if set(map(type, values)) != {dt.datetime} and any(map(_nanoseconds, values)):
            raise self.unfit(values, first_row(values, _nanoseconds))
        return super().to_array(values)

    def from_array(self, array: pa.Array) -> list[Any]:
        epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if array.type.tz else None)
        micros = array.view(pa.int64()).to_pylist()
        try:
            steps = map(dt.timedelta(microseconds=1).__mul__, micros)
            return list(map(dt.datetime.__add__, itertools.repeat(epoch), steps))
        except OverflowError:
            return self.each(lambda it: epoch + dt.timedelta(microseconds=it), micros, array.type)


def _nanoseconds(value: dt.datetime) -> int:
    return getattr(value, "nanosecond", 0)


class Coded(Scalar):
    """One that is stored as a value of another shape."""

    passes_nulls = False

    def __init__(
        self, kind: type, plain: Scalar, encode: Callable[[Any], Any], decode: Callable[[Any], Any]
    ) -> None:
        super().__init__(plain.arrow_type())
        self.kinds, self.tests = (kind,), plain.tests
        self.encode, self.decode = encode, decode

    @classmethod
    def of_enum(cls, kind: type[Enum], chosen: pa.DataType | None) -> Coded:
        """By the values if they are all text or all integers, and else by the names."""
        kinds = {type(member.value) for member in kind.__members__.values()}
        if kinds in ({str}, {int}):
            plain = Text(None) if kinds == {str} else Integer(chosen)
            return cls(kind, plain, attrgetter("_value_"), kind)
        return cls(kind, Text(None), attrgetter("_name_"), kind.__members__.__getitem__)

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        return super().to_array(list(map(self.encode, values)))

    def from_array(self, array: pa.Array) -> list[Any]:
        return self.each(self.decode, super().from_array(array), array.type)


class Untyped(Shape):
    """One whose values are all that tells its type. Only for `Any` can it be read."""

    optional = passes_nulls = True

    def __init__(self, is_any: bool) -> None:
        self.is_any = is_any

    def _refusal(self) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.path} is annotated as {self.hint}, which is not a type that a column can have, "
            "or is not defined at the top of its module"
        )

    def arrow_type(self) -> pa.DataType:
        raise self._refusal()

    def accepts(self, kind: type) -> bool:
        return True

    def reads(self, stored: pa.DataType) -> bool:
        if not self.is_any:
            raise self._refusal()
        return True

    def to_array(self, values: Sequence[Any]) -> pa.Array:
        return infer_column(self.path, values)

    def from_array(self, array: pa.Array) -> list[Any]:
        values: list[Any] = array.to_pylist(maps_as_pydicts="strict")
        return values
