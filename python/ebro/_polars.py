"""A table as a lazy frame of Polars."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
from polars.io.plugins import register_io_source

from ebro import _filters, _native, _options

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_MIRRORED = str.maketrans("<>", "><")
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_DEEPEST = 50

# What Polars serialises an expression as. That may change with its version, which at worst keeps a
# filter from being pushed.
type _Node = Any


class _Column(NamedTuple):
    sql: str
    dtype: pl.DataType


class _Pushdown:
    """Turns a predicate into SQL that holds for at least the same rows."""

    def __init__(self, schema: pl.Schema) -> None:
        self.schema = schema
        self.params: dict[str, Any] = {}
        self.is_exact = True

    def condition(self, node: _Node, negated: bool = False, depth: int = 0) -> str | None:
        """None if nothing can be said. Negation goes to the leaves, which must be exact."""
        match node if depth < _DEEPEST else None:
            case {"Function": {"function": {"Boolean": "Not"}, "input": [inner]}}:
                return self.condition(inner, not negated, depth + 1)
            case {"BinaryExpr": {"op": "And" | "LogicalAnd" | "Or" | "LogicalOr" as op}}:
                parts = [self.condition(it, negated, depth + 1) for it in _operands(node, op)]
                known = [f"({it})" for it in parts if it]
                if op.endswith("And") != negated:
                    return " AND ".join(known) or None
                return " OR ".join(known) if all(parts) else None
        test = self._test(node)
        self.is_exact = self.is_exact and test is not None
        return f"NOT ({test})" if test and negated else test

    def _test(self, node: _Node) -> str | None:
        match node:
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _COMPARISONS:
                operator = _COMPARISONS[op]
                return self._compare(left, operator, right) or self._compare(
                    right, operator.translate(_MIRRORED), left
                )
            case {
                "Function": {"function": {"Boolean": "IsNull" | "IsNotNull" as name}, "input": [it]}
            }:
                column = self._column(it)
                return column and f"{column.sql} IS {'NOT ' * (name == 'IsNotNull')}NULL"
            case {"Function": {"function": {"Boolean": {"IsBetween": how}}, "input": [it, *ends]}}:
                tests = list(
                    map(self._compare, [it, it], _BETWEEN[how["closed"]], ends, strict=True)
                )
                return " AND ".join(filter(None, tests)) if all(tests) else None
            case {"Function": {"function": {"Boolean": {"IsIn": how}}, "input": [it, members]}}:
                return None if how["nulls_equal"] else self._compare(it, "IN", members)
            case {"Function": {"function": {"StringExpr": "StartsWith"}, "input": [it, prefix]}}:
                column = self._column(it)
                value = column and self._value(prefix, column.dtype)
                return f"startswith({column.sql}, {value})" if column and value else None
        column = self._column(node)
        return column.sql if column and column.dtype == pl.Boolean else None

    def _compare(self, subject: _Node, operator: str, literal: _Node) -> str | None:
        column = self._column(subject)
        value = column and self._value(literal, column.dtype, is_list=operator == "IN")
        return f"{column.sql} {operator} ({value})" if column and value else None

    def _column(self, node: _Node) -> _Column | None:
        match node:
            case {"Column": str(name)}:
                return _Column(_filters.quoted(name), self.schema[name])
            case {"Function": {"function": {"StructExpr": {"FieldByName": name}}, "input": [it]}}:
                if (outer := self._column(it)) and isinstance(outer.dtype, pl.Struct):
                    inner = pl.Schema(outer.dtype.to_schema()).get(name)
                    return (
                        None
                        if inner is None
                        else _Column(f"{outer.sql}.{_filters.quoted(name)}", inner)
                    )
        return None

    def _value(self, node: _Node, dtype: pl.DataType, is_list: bool = False) -> str | None:
        """Only a literal of the column's own type is sure to compare in both engines alike."""
        if "Literal" not in node or dtype.is_nested():
            return None
        try:
            literal = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
        except pl.exceptions.PolarsError:
            return None  # JSON has no NaN.
        values = pl.select(literal).to_series()
        if len(values) != 1 or is_list != (values.dtype == pl.List):
            return None
        if is_list:
            values = values.explode()
        if values.dtype != dtype or values.has_nulls() or values.is_empty():
            return None
        array = values.to_arrow()
        self.params[name := f"p{len(self.params)}"] = array if is_list else array[0]
        return f":{name}"


def _operands(node: _Node, op: str) -> Iterator[_Node]:
    """Those of a chain of one operator."""
    waiting = [node]
    while waiting:
        match waiting.pop():
            case {"BinaryExpr": {"left": left, "op": inner, "right": right}} if inner == op:
                waiting += [right, left]
            case other:
                yield other


def _split(
    predicate: pl.Expr, schema: pl.Schema
) -> tuple[_options.Sql | bytes | None, pl.Expr | None]:
    """What the scan can test, and what is then left for Polars to."""
    try:
        tree = json.loads(predicate.meta.serialize(format="json"))
    except pl.exceptions.PolarsError, RecursionError:
        return None, predicate
    pushdown = _Pushdown(schema)
    sql = pushdown.condition(tree)
    pushed = _filters.translate(sql, pushdown.params) if sql else None
    return pushed, None if pushdown.is_exact else predicate


def scan(table: _native.Table) -> pl.LazyFrame:
    """`table` is pinned."""
    no_rows = pl.DataFrame(table.describe().no_rows())

    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        pushed = None
        if predicate is not None and limit is None:  # A limit counts the rows before the predicate.
            pushed, predicate = _split(predicate, no_rows.schema)
        query = _options.Query(pushed, _options.as_of(None, None))
        stream = table.scan(_options.Scan(query, columns, limit, 1 << 20, string_views=True))
        yield no_rows if columns is None else no_rows[columns]
        while (batch := stream.next()) is not None:
            frame = pl.DataFrame(batch)
            yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(frames, schema=no_rows.schema, is_pure=True)
