"""Changes to a table's definition."""

from __future__ import annotations

from collections.abc import Mapping

from ebro import _native, _options
from ebro._lazy import pa
from ebro._options import Change, Names
from ebro._results import WriteReport
from ebro._types import ColumnType, to_arrow_type


class Alter:
    """Each call is one commit, and with `if_version` only the direct successor of that version.

    A column is a name or a dotted path, in which "element", "key" and "value" lead into arrays
    and maps.
    """

    def __init__(self, table: _native.Table) -> None:
        self._table = table

    def _run(self, if_version: int | None, *changes: Change) -> WriteReport:
        return WriteReport(*self._table.alter(list(changes), if_version))

    def add_column(
        self,
        column: str,
        kind: ColumnType,
        comment: str | None = None,
        *,
        if_version: int | None = None,
    ) -> WriteReport:
        """Add a column, or a field to a struct, at the end. Existing rows have null in it."""
        return self._run(if_version, Change("add_column", column, comment, _holding(kind)))

    def rename_column(self, old: str, new: str, *, if_version: int | None = None) -> WriteReport:
        """Rename a column or field. The table needs column mapping."""
        return self._run(if_version, Change("rename_column", old, new))

    def drop_column(self, column: str, *, if_version: int | None = None) -> WriteReport:
        """Drop a column or field. The table needs column mapping."""
        return self._run(if_version, Change("drop_column", column))

    def move_column(
        self, column: str, after: str | None = None, *, if_version: int | None = None
    ) -> WriteReport:
        """Move a column or field after a sibling, or to the front."""
        return self._run(if_version, Change("move_column", column, after))

    def widen_column(
        self, column: str, kind: ColumnType, *, if_version: int | None = None
    ) -> WriteReport:
        """Widen a type without rewriting data. The table needs `delta.enableTypeWidening`."""
        return self._run(if_version, Change("widen_column", column, None, _holding(kind)))

    def set_comment(
        self, column: str, comment: str | None, *, if_version: int | None = None
    ) -> WriteReport:
        return self._run(if_version, Change("set_comment", column, comment))

    def set_nullable(
        self, column: str, nullable: bool, *, if_version: int | None = None
    ) -> WriteReport:
        """Allow or forbid nulls. Forbidding them is checked against the existing rows."""
        return self._run(
            if_version, Change("set_nullable", column, "true" if nullable else "false")
        )

    def set_default(
        self, column: str, sql: str | None, *, if_version: int | None = None
    ) -> WriteReport:
        """Set or remove the value for later writes that leave the column out."""
        return self._run(if_version, Change("set_default", column, sql))

    def add_constraint(self, name: str, sql: str, *, if_version: int | None = None) -> WriteReport:
        """Require a condition to be true, and not null, for every row, existing ones included."""
        return self._run(if_version, Change("add_constraint", name, sql))

    def drop_constraint(self, name: str, *, if_version: int | None = None) -> WriteReport:
        return self._run(if_version, Change("drop_constraint", name))

    def set_properties(
        self, properties: Mapping[str, object], *, if_version: int | None = None
    ) -> WriteReport:
        """Set properties. The protocol rises as far as they need."""
        return self._run(
            if_version, Change("set_properties", properties=_options.text_values(properties))
        )

    def unset_properties(self, keys: Names, *, if_version: int | None = None) -> WriteReport:
        return self._run(
            if_version, *(Change("unset_property", key) for key in _options.names(keys) or [])
        )

    def cluster_by(self, columns: Names | None, *, if_version: int | None = None) -> WriteReport:
        """Name up to four columns by which `optimize` orders rows from now on, or none."""
        return self._run(if_version, Change("cluster_by", columns=_options.names(columns) or []))

    def add_feature(self, name: str, *, if_version: int | None = None) -> WriteReport:
        """List a table feature in the protocol. That shuts out the clients that lack it."""
        return self._run(if_version, Change("add_feature", name))

    def set_domain_metadata(
        self, domain: str, configuration: str, *, if_version: int | None = None
    ) -> WriteReport:
        """Store text under a name. This adds the writer feature domainMetadata."""
        return self._run(if_version, Change("set_domain", domain, configuration))

    def remove_domain_metadata(self, domain: str, *, if_version: int | None = None) -> WriteReport:
        return self._run(if_version, Change("set_domain", domain))


def _holding(kind: ColumnType) -> pa.Schema:
    return pa.schema({"": to_arrow_type(kind)})
