"""Tables by name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Self, Unpack

from ebro import _native
from ebro._data import Data
from ebro._engine import connect, without_secrets
from ebro._filters import Filters
from ebro._lazy import pa
from ebro._options import Mode, Names, Path, StorageOptions, Time
from ebro._results import WriteReport
from ebro._table import DeltaTable
from ebro._write import Target, WriteOptions, replace, run, write
from ebro.errors import InvalidArgumentError


class Catalog:
    """Knows tables by name: "table" in the namespace "default", or "namespace.table".

    Any call that takes a path takes a name instead, given `storage_options={"catalog": catalog}`.

    Args:
        warehouse: A directory or URI, or the http(s) URL of a Unity Catalog server.
        storage_options: For the tables' store. Unity Catalog vends the credentials.
        token, name: Unity Catalog's bearer token, and its catalog for names that give none.
    """

    def __init__(
        self,
        warehouse: Path,
        storage_options: StorageOptions | None = None,
        token: str | None = None,
        name: str | None = None,
    ) -> None:
        place = os.fspath(warehouse)
        self._native_catalog = _native.Catalog.open(
            os.fsencode(place), connect(storage_options), token or "", name or ""
        )
        self._place = place if ":/" in place else os.path.abspath(place)
        self._storage_options, self._token, self._name = dict(storage_options or {}), token, name
        self._pickles_secrets = False

    def __repr__(self) -> str:
        return f"Catalog({self._place!r})"

    def __reduce__(self) -> tuple[object, ...]:
        if self._pickles_secrets:
            return _with_secrets, (self._place, self._storage_options, self._token, self._name)
        # Which store a Unity Catalog's options are for is not known, so each store's are kept.
        places = (
            ("s3://b", "az://b", "gs://b") if self._place.startswith("http") else (self._place,)
        )
        options = {
            k: v for it in places for k, v in without_secrets(it, self._storage_options).items()
        }
        return Catalog, (self._place, options, None, self._name)

    def _pickled(self, with_secrets: bool) -> Self:
        other = type(self).__new__(type(self))
        vars(other).update(vars(self), _pickles_secrets=with_secrets)
        return other

    def list_namespaces(self) -> list[str]:
        return self._native_catalog.namespaces()

    def list_tables(self, namespace: str = "default") -> list[str]:
        """Their names, without the namespace."""
        return self._native_catalog.tables(namespace)

    def create_namespace(self, namespace: str) -> None:
        """One that exists is left as it is."""
        self._native_catalog.create_namespace(namespace)

    def drop_namespace(self, namespace: str) -> None:
        """It must have no tables."""
        self._native_catalog.drop_namespace(namespace)

    def drop_table(self, name: str) -> None:
        """In a warehouse, this deletes the table's files."""
        self._native_catalog.drop_table(name)

    def table(
        self, name: str, version: int | None = None, timestamp: Time | None = None
    ) -> DeltaTable:
        return DeltaTable(name, version, timestamp, {"catalog": self})

    def create_table(
        self,
        name: str,
        schema: pa.Schema | type,
        partition_by: Names | None = None,
        table_properties: Mapping[str, object] | None = None,
        *,
        description: str | None = None,
        cluster_by: Names | None = None,
    ) -> DeltaTable:
        """Create a table without rows, as `DeltaTable.create` does."""
        return DeltaTable.create(
            name,
            schema,
            partition_by,
            table_properties,
            {"catalog": self},
            description=description,
            cluster_by=cluster_by,
        )

    def save_as_table(
        self,
        name: str,
        data: Data,
        mode: Mode = "error",
        overwrite_schema: bool = False,
        **options: Unpack[WriteOptions],
    ) -> WriteReport:
        """Spark's `saveAsTable`. The other options are those of `ebro.write`.

        "overwrite" replaces the rows and keeps the definition. With `overwrite_schema` it takes the
        data's schema, and still keeps the table's id, description, properties and constraints.
        """
        if overwrite_schema:
            if options.get("schema_mode") == "merge":
                raise InvalidArgumentError("a schema is merged or overwritten, not both")
            options["schema_mode"] = "overwrite"
        return write(name, data, mode, storage_options={"catalog": self}, **options)

    def write_to(self, name: str) -> TableWriter:
        """Spark's `writeTo`, as in `catalog.write_to("orders").create_or_replace(data)`."""
        return TableWriter(self, name)


def _with_secrets(*arguments: Any) -> Catalog:
    return Catalog(*arguments)._pickled(with_secrets=True)


class TableWriter:
    """Only the calls with "create" in their names make a table. All take `ebro.write`'s options."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self._catalog, self._name = catalog, name

    def create(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        return self._catalog.save_as_table(self._name, data, "error", **options)

    def create_or_replace(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        return replace(self._name, data, storage_options={"catalog": self._catalog}, **options)

    def replace(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        """Replace the rows and the whole definition. The history stays."""
        table = self._catalog.table(self._name)._table
        return run(Target(table.write, table.describe), data, "replace", options)

    def append(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        return self._catalog.table(self._name).append(data, **options)

    def overwrite(self, data: Data, where: Filters, **options: Unpack[WriteOptions]) -> WriteReport:
        """Replace the rows that match, as every written one must. For all, say `where="true"`."""
        if where is None or "replace_where" in options:
            raise InvalidArgumentError('overwrite takes one condition; for every row, give "true"')
        options["replace_where"] = where
        return self._catalog.table(self._name).overwrite(data, **options)

    def overwrite_partitions(self, data: Data, **options: Unpack[WriteOptions]) -> WriteReport:
        """Replace the partitions that the data has rows in."""
        options["partition_overwrite"] = "dynamic"
        return self._catalog.table(self._name).overwrite(data, **options)
