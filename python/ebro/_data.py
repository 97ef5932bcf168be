"""The forms of data to write, as Arrow streams."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

from ebro._inference import check_kinds, converting, infer_column
from ebro._lazy import if_imported, pa
from ebro._models import is_model
from ebro._rows import Columns, to_tables
from ebro.errors import DeltaError, InvalidArgumentError, SchemaMismatchError

type Data = Any
"""Anything with Arrow's C interface, an iterable of such, a list of rows, or files."""

_USED_READERS: WeakSet[pa.RecordBatchReader] = WeakSet()


@contextmanager
def as_stream(data: Data, columns: Columns = lambda: None) -> Iterator[object]:
    """Yield an object with `__arrow_c_stream__`.

    Arrow's C interface reduces an exception to text, so one that the caller's own iterator raises
    is caught on its way in and raised again here.
    """
    raised: list[BaseException] = []

    def watch(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            for batch in batches:
                yield batch if batch.schema.equals(schema) else _align(batch, schema)
        except BaseException as error:
            raised.append(error)
            raise

    stream = _to_stream(data, columns)
    if isinstance(stream, tuple):
        schema, batches = stream
        stream = pa.RecordBatchReader.from_batches(schema, watch(schema, batches))
    try:
        yield stream
    except DeltaError, pa.ArrowException, OSError:
        if raised:
            raise raised[0] from None
        raise


def is_empty_list(data: Data) -> bool:
    return isinstance(data, list | tuple) and not data


def _align(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Give a later batch the first one's schema, as which Arrow's C stream would read its bytes."""
    if sorted(batch.schema.names) == sorted(schema.names):
        ordered = batch.select(schema.names)
        with suppress(pa.ArrowException, ValueError):
            aligned = ordered.cast(schema)
            pairs = zip(ordered.columns, aligned.columns, strict=True)
            if all(
                a.type == b.type or a.null_count == len(a) or b.cast(a.type).equals(a)
                for a, b in pairs
            ):
                return aligned
    first, later = (", ".join(f"{f.name}: {f.type}" for f in s) for s in (schema, batch.schema))
    raise SchemaMismatchError(
        f"a batch of ({later}) does not fit the first one's ({first}); give all one schema"
    )


def _once(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Given again, a reader would seem to have no rows, and might have the table's deleted."""
    if reader in _USED_READERS:
        raise InvalidArgumentError("an earlier call has read this stream; open it again")
    _USED_READERS.add(reader)
    yield from reader


def _is_relation(data: Data) -> bool:
    duckdb = if_imported("duckdb")
    return duckdb is not None and isinstance(data, duckdb.DuckDBPyRelation)


def _to_stream(data: Data, columns: Columns) -> Any:
    """A stream, or a schema with batches that Python code produces."""
    if isinstance(data, pa.RecordBatchReader):
        return data.schema, _once(data)
    polars = if_imported("polars")
    if polars and isinstance(data, polars.LazyFrame):
        data = itertools.chain(
            [polars.DataFrame(schema=data.collect_schema())], data.collect_batches(lazy=True)
        )
    if _is_relation(data):
        # Read here, so that the query's failure is not taken for the table's.
        batches = _reader(data)
        return batches.schema, batches
    if (whole := _to_arrow(data)) is not None:
        return whole
    if isinstance(data, str | bytes) or not isinstance(data, Iterable) or is_model(type(data)):
        raise InvalidArgumentError(
            f"cannot write {type(data).__name__}; give a table, a data frame, batches or rows"
        )
    items = iter(data)
    first = next(items, None)
    if first is None:
        raise InvalidArgumentError("the data is empty and has no schema; give an empty table")
    if is_model(type(first)):
        items = to_tables(type(first), itertools.chain([first], items), columns)
        first = next(items)
    elif isinstance(first, Mapping):
        return _from_dicts([first, *items])
    head = _reader(first)
    rest = itertools.chain.from_iterable(map(_reader, items))
    return head.schema, itertools.chain(head, rest)


def _reader(piece: Data) -> pa.RecordBatchReader:
    stream = _to_arrow(piece)
    if stream is None:
        raise InvalidArgumentError(f"cannot write {type(piece).__name__} as a row or a batch")
    return pa.RecordBatchReader.from_stream(stream)


def _to_arrow(data: Data) -> Any:
    """An object with `__arrow_c_stream__`, or None if `data` is not a whole table."""
    pandas = if_imported("pandas")
    with converting():
        if pandas and isinstance(data, pandas.DataFrame):
            # A named index is data. An unnamed one only numbers the rows.
            named = [
                name for name in data.index.names if name is not None and name not in data.columns
            ]
            frame = data.reset_index(named) if named else data
            for name, values in frame.items():
                if isinstance(values.dtype, pandas.PeriodDtype):
                    raise ValueError(f"column {name!r} has periods; convert them to timestamps")
                if values.dtype == object:
                    check_kinds(name, values.dropna().tolist())
            return pa.Table.from_pandas(frame, preserve_index=False)
        if _is_relation(data):
            return data.select("*")  # One that rows were fetched from would seem to have no more.
        if hasattr(data, "__arrow_c_stream__"):
            return data
        if hasattr(data, "__arrow_c_array__"):
            return pa.record_batch(data)
        if isinstance(data, Mapping):
            return pa.table({name: infer_column(name, values) for name, values in data.items()})
    return None


def _from_dicts(records: Sequence[Any]) -> pa.Table:
    if odd := [it for it in set(map(type, records)) if not issubclass(it, Mapping)]:
        raise InvalidArgumentError(f"the rows mix dicts and {odd[0].__name__}; give all as one")
    columns = dict.fromkeys(itertools.chain.from_iterable(records))
    with converting():
        return pa.table(
            {name: infer_column(name, [row.get(name) for row in records]) for name in columns}
        )
