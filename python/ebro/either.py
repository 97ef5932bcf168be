"""`DeltaTable` with errors as values: each call returns `Ok` or `Err`.

>>> match either.DeltaTable("orders").count():
...     case either.Ok(rows): ...
...     case either.Err(error): ...

Each method is the one of `ebro.DeltaTable`, wrapped, with its arguments and its docstring.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any, Concatenate

from ebro import _alter, _merge
from ebro._engine import without_secrets
from ebro._lazy import pa
from ebro._options import Path, StorageOptions, Time
from ebro._outcomes import Err, Ok, Result, attempt, attempting
from ebro._results import Metadata, Protocol
from ebro._table import DeltaTable as _Table

__all__ = ["Alter", "DeltaTable", "Err", "MergeBuilder", "Ok", "Result"]


class _Wrapper[Inner]:
    def _inner(self) -> Inner:
        raise NotImplementedError


def _plain[Inner, **P, T](
    method: Callable[Concatenate[Inner, P], T],
) -> Callable[Concatenate[_Wrapper[Any], P], T]:
    @functools.wraps(method)
    def call(self: _Wrapper[Inner], /, *args: P.args, **options: P.kwargs) -> T:
        return method(self._inner(), *args, **options)

    return call


def _lift[Inner, **P, T](
    method: Callable[Concatenate[Inner, P], T],
) -> Callable[Concatenate[_Wrapper[Any], P], Result[T]]:
    return attempting(_plain(method))


def _then[**P, T, U](function: Callable[P, T], wrap: Callable[[T], U]) -> Callable[P, U]:
    @functools.wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> U:
        return wrap(function(*args, **options))

    return call


class MergeBuilder(_Wrapper[_merge.MergeBuilder]):
    """The clauses of a merge. `execute` returns any error that one of them had."""

    def __init__(self, builder: Result[_merge.MergeBuilder]) -> None:
        self._builder = builder

    def _inner(self) -> _merge.MergeBuilder:
        return self._builder.value

    @staticmethod
    def _of(builder: Result[_merge.MergeBuilder]) -> MergeBuilder:
        return MergeBuilder(builder)

    when_matched_update = _then(_lift(_merge.MergeBuilder.when_matched_update), _of)
    when_matched_update_all = _then(_lift(_merge.MergeBuilder.when_matched_update_all), _of)
    when_matched_delete = _then(_lift(_merge.MergeBuilder.when_matched_delete), _of)
    when_not_matched_insert = _then(_lift(_merge.MergeBuilder.when_not_matched_insert), _of)
    when_not_matched_insert_all = _then(_lift(_merge.MergeBuilder.when_not_matched_insert_all), _of)
    when_not_matched_by_source_update = _then(
        _lift(_merge.MergeBuilder.when_not_matched_by_source_update), _of
    )
    when_not_matched_by_source_delete = _then(
        _lift(_merge.MergeBuilder.when_not_matched_by_source_delete), _of
    )
    execute = _lift(_merge.MergeBuilder.execute)


class Alter(_Wrapper[_alter.Alter]):
    def __init__(self, table: DeltaTable) -> None:
        self._table = table

    def _inner(self) -> _alter.Alter:
        return self._table._inner().alter

    add_column = _lift(_alter.Alter.add_column)
    rename_column = _lift(_alter.Alter.rename_column)
    drop_column = _lift(_alter.Alter.drop_column)
    move_column = _lift(_alter.Alter.move_column)
    widen_column = _lift(_alter.Alter.widen_column)
    set_comment = _lift(_alter.Alter.set_comment)
    set_nullable = _lift(_alter.Alter.set_nullable)
    set_default = _lift(_alter.Alter.set_default)
    add_constraint = _lift(_alter.Alter.add_constraint)
    drop_constraint = _lift(_alter.Alter.drop_constraint)
    set_properties = _lift(_alter.Alter.set_properties)
    unset_properties = _lift(_alter.Alter.unset_properties)
    cluster_by = _lift(_alter.Alter.cluster_by)
    add_feature = _lift(_alter.Alter.add_feature)
    set_domain_metadata = _lift(_alter.Alter.set_domain_metadata)
    remove_domain_metadata = _lift(_alter.Alter.remove_domain_metadata)


def _builder(builder: _merge.MergeBuilder) -> MergeBuilder:
    return MergeBuilder(Ok(builder))


def _opened(table: _Table) -> DeltaTable:
    wrapper = DeltaTable(table.location)
    wrapper._table = table
    return wrapper


class DeltaTable(_Wrapper[_Table]):
    """It opens the table in its first call that can, so making one never fails."""

    def __init__(
        self,
        path: Path,
        version: int | None = None,
        timestamp: Time | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        self._arguments = path, version, timestamp, storage_options
        self._table: _Table | None = None

    def _inner(self) -> _Table:
        if self._table is None:
            self._table = _Table(*self._arguments)
        return self._table

    def __repr__(self) -> str:
        # A URI with a password or a signature is refused, but only by the first call.
        shown = re.sub(r"(?<=://)[^/]*:[^/]*@|\?.*", "", os.fsdecode(self._arguments[0]))
        return f"either.DeltaTable({shown!r})"

    def _repr_html_(self) -> str | None:
        return attempt(lambda: self._inner()._repr_html_()).unwrap_or(None)

    def __reduce__(self) -> tuple[object, ...]:
        if self._table is not None:
            return _opened, (self._table,)
        path, version, timestamp, storage_options = self._arguments
        return DeltaTable, (path, version, timestamp, without_secrets(path, storage_options))

    def __copy__(self) -> DeltaTable:
        return self

    def __deepcopy__(self, memo: object) -> DeltaTable:
        return self

    @property
    def location(self) -> Result[str]:
        return attempt(lambda: self._inner().location)

    @property
    def version(self) -> Result[int]:
        return attempt(lambda: self._inner().version)

    @property
    def schema(self) -> Result[pa.Schema]:
        return attempt(lambda: self._inner().schema)

    @property
    def protocol(self) -> Result[Protocol]:
        return attempt(lambda: self._inner().protocol)

    @property
    def metadata(self) -> Result[Metadata]:
        return attempt(lambda: self._inner().metadata)

    @property
    def domain_metadata(self) -> Result[dict[str, str]]:
        return attempt(lambda: self._inner().domain_metadata)

    @property
    def alter(self) -> Alter:
        return Alter(self)

    create = staticmethod(attempting(_then(_Table.create, _opened)))
    write_arrow = staticmethod(attempting(_Table.write_arrow))

    scan_batches = _plain(_Table.scan_batches)
    __arrow_c_stream__ = _plain(_Table.__arrow_c_stream__)
    __arrow_c_schema__ = _plain(_Table.__arrow_c_schema__)

    merge = _lift(_then(_Table.merge, _builder))
    with_secrets = _lift(_then(_Table.with_secrets, _opened))
    read_arrow = _lift(_Table.read_arrow)
    read = _lift(_Table.read)
    scan = _lift(_Table.scan)
    to_pandas = _lift(_Table.to_pandas)
    to_polars = _lift(_Table.to_polars)
    scan_polars = _lift(_Table.scan_polars)
    count = _lift(_Table.count)
    files = _lift(_Table.files)
    history = _lift(_Table.history)
    load_cdf = _lift(_Table.load_cdf)
    scan_cdf = _lift(_Table.scan_cdf)
    added_files = _lift(_Table.added_files)
    append = _lift(_Table.append)
    overwrite = _lift(_Table.overwrite)
    delete = _lift(_Table.delete)
    update = _lift(_Table.update)
    merge_keyed = _lift(_Table.merge_keyed)
    apply_changes = _lift(_Table.apply_changes)
    transaction = _lift(_Table.transaction)
    appender = _lift(_Table.appender)
    optimize = _lift(_Table.optimize)
    purge = _lift(_Table.purge)
    vacuum = _lift(_Table.vacuum)
    checkpoint = _lift(_Table.checkpoint)
    clean_log = _lift(_Table.clean_log)
    compact_log = _lift(_Table.compact_log)
    drop_feature = _lift(_Table.drop_feature)
    restore = _lift(_Table.restore)
    revert = _lift(_Table.revert)
    clone = _lift(_Table.clone)
    diff = _lift(_Table.diff)
    scan_diff = _lift(_Table.scan_diff)
    explain = _lift(_Table.explain)
    doctor = _lift(_Table.doctor)
    verify = _lift(_Table.verify)
