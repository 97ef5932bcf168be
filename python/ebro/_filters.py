"""The forms of a filter, on their way to the one parser and binder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Any

from ebro._lazy import if_imported, pa
from ebro._options import Sql
from ebro._scalars import Coded
from ebro.errors import InvalidExpressionError

if TYPE_CHECKING:
    from pyarrow.compute import Expression

type Comparison = tuple[str | tuple[str, ...], str, Any]
type Filters = str | Expression | Sequence[Comparison] | Sequence[Sequence[Comparison]]
type Params = Mapping[str, Any]
type Values = Mapping[str, Any]

_OPERATORS = ("=", "==", "!=", "<", "<=", ">", ">=", "in", "not in")


def translate(filters: Filters | None, params: Params | None) -> Sql | bytes | None:
    if isinstance(filters, str):
        return _sql(filters, params or {})
    if params:
        raise InvalidExpressionError("params need a filter in SQL that names them")
    if filters is None:
        return None
    if isinstance(filters, list | tuple):
        return _from_tuples(filters)
    # Importing this module is slow, and whoever has an expression has done so.
    compute = if_imported("pyarrow.compute")
    if compute and isinstance(filters, compute.Expression):
        reduced: Any = filters.__reduce__()
        return bytes(reduced[1][0])
    raise InvalidExpressionError(
        "a filter is SQL text, a list of (column, operator, value) or a PyArrow expression,"
        f" not {type(filters).__name__}"
    )


def parameters(params: Params) -> pa.Table | None:
    columns = {name: _single(name, value) for name, value in params.items()}
    return pa.table(columns) if columns else None


def assignments(values: Values, params: dict[str, Any]) -> list[tuple[str, str]]:
    """Each column with its SQL. A value that is not text becomes a parameter, in `params`."""
    if not isinstance(values, Mapping):
        raise InvalidExpressionError(f"expected a dict of columns and values, not {values!r}")

    def sql(column: str, value: object) -> str:
        if isinstance(value, str) and not isinstance(value, Enum):
            return value
        name = f"_ebro_value_{len(params)}"
        params[name] = _single(column, value)[0]
        return f":{name}"

    return [(column, sql(column, value)) for column, value in values.items()]


def quoted(name: object) -> str:
    return "`" + str(name).replace("`", "``") + "`"


def _sql(text: str, params: Params) -> Sql:
    return Sql(text, parameters(params))


def _as_stored(value: Any) -> Any:
    return Coded.of_enum(type(value), None).encode(value) if isinstance(value, Enum) else value


def _single(name: str, value: Any) -> pa.Array:
    """An array of one value. A collection becomes a list, for IN."""
    try:
        if isinstance(value, pa.ChunkedArray):
            value = value.combine_chunks()
        elif isinstance(value, Enum):
            value = _as_stored(value)
        elif isinstance(value, AbstractSet | range | list | tuple):
            value = list(map(_as_stored, value))
            if value and (uuid := if_imported("uuid")) and isinstance(value[0], uuid.UUID):
                value = pa.array(value)  # Within a list, PyArrow cannot convert them.
        elif isinstance(value, int) and not -(2**63) <= value < 2**63:
            value = Decimal(value)
        if isinstance(value, pa.Array):
            return pa.ListArray.from_arrays([0, len(value)], value)
        return pa.repeat(value, 1) if isinstance(value, pa.Scalar) else pa.array([value])
    except (pa.ArrowException, OverflowError) as error:
        raise InvalidExpressionError(f"the value for :{name} has no SQL type: {error}") from error


def _is_comparison(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[1], str)


def _from_tuples(filters: Any) -> Sql:
    """A list of comparisons is their AND, and a list of such lists is their OR."""
    alternatives = [filters] if filters and _is_comparison(filters[0]) else filters
    params: dict[str, Any] = {}

    def comparison(item: Any) -> str:
        if not _is_comparison(item) or item[1].lower() not in _OPERATORS:
            raise InvalidExpressionError(
                f"{item!r} is not (column, operator, value) with one of {', '.join(_OPERATORS)}"
            )
        column, operator, value = item
        path = [column] if isinstance(column, str) else column
        name = ".".join(map(quoted, path))
        parameter = f"p{len(params)}"
        params[parameter] = value
        return f"{name} {operator} (:{parameter})"

    if not alternatives or not all(isinstance(a, list | tuple) and a for a in alternatives):
        raise InvalidExpressionError("a filter is a non-empty list of (column, operator, value)")
    return _sql(" OR ".join(" AND ".join(map(comparison, a)) for a in alternatives), params)
