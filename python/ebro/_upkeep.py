"""The calls that keep a table in shape. See docs/upkeep.md."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Unpack

from ebro import _filters, _native, _options
from ebro._engine import connect
from ebro._filters import Filters, Params
from ebro._handle import TableHandle, make_commit, make_query
from ebro._lazy import pa, reports
from ebro._options import CommitOptions, Names, Path, StorageOptions, Time
from ebro._types import ColumnType, to_arrow_type
from ebro.errors import InvalidArgumentError


def _milliseconds(hours: float | None) -> int | None:
    if hours is None:
        return None
    if isinstance(hours, bool) or not isinstance(hours, int | float) or not 0 <= hours <= 1e9:
        raise InvalidArgumentError(f"retain_hours is a number, 0 or more, not {hours!r}")
    return round(hours * 3_600_000)


class Upkeep(TableHandle):
    """Where a call takes `options`, they are those of `delete`, such as `dry_run`."""

    _table: _native.Table

    def optimize(
        self,
        z_order_by: Names | None = None,
        *,
        sort_by: Names | None = None,
        filters: Filters | None = None,
        params: Params | None = None,
        target_size: int | None = None,
        full: bool = False,
        **options: Unpack[CommitOptions],
    ) -> reports.OptimizeReport:
        """Join small files and drop masked rows, or order the rows. A second run does nothing.

        Args:
            z_order_by: Keep rows together that are close in all of these columns.
            sort_by: Sort by one column after another.
            filters, params: Take only the files that may hold matching rows.
            target_size: In bytes. By default `delta.targetFileSize`, or 128 MiB.
            full: Cluster all of a clustered table's rows anew, and not only the new ones.
        """
        plan = _options.Optimize(
            _filters.translate(filters, params),
            target_size,
            _options.names(z_order_by) or [],
            _options.names(sort_by) or [],
            full,
        )
        return reports.OptimizeReport._of(self._table.optimize(plan, make_commit(options)))

    def purge(
        self,
        filters: Filters | None = None,
        *,
        params: Params | None = None,
        **options: Unpack[CommitOptions],
    ) -> reports.OptimizeReport:
        """Rewrite the files that still store masked rows, dropped columns or narrower types."""
        query = make_query(filters, params, None, None)
        return reports.OptimizeReport._of(self._table.purge(query, make_commit(options)))

    def vacuum(
        self,
        retain_hours: float | None = None,
        dry_run: bool = False,
        force: bool = False,
        *,
        lite: bool = False,
        assume_no_writers: bool = False,
    ) -> reports.VacuumReport:
        """Delete the files that no version within the retention needs.

        Args:
            retain_hours: By default `delta.deletedFileRetentionDuration`, or seven days.
            dry_run: Only report what would go.
            force: Allow a retention that is shorter than that.
            lite: Only the files that the log names, which spares a remote store the listing.
            assume_no_writers: Apply the retention to files that the log does not name as well.
                Otherwise those get seven days, as a writer may be about to commit them.
        """
        plan = _options.Vacuum(_milliseconds(retain_hours), force, lite, assume_no_writers, dry_run)
        return reports.VacuumReport._of(self._table.vacuum(plan))

    def checkpoint(self) -> int:
        """Write a checkpoint of the latest version, and return that version."""
        return self._table.checkpoint()

    def clean_log(
        self, retain_hours: float | None = None, dry_run: bool = False, force: bool = False
    ) -> reports.CleanLogReport:
        """Delete expired commits and checkpoints, as happens after each checkpoint.

        The retention is by default `delta.logRetentionDuration`, or 30 days. Less needs `force`.
        """
        return reports.CleanLogReport._of(
            self._table.clean_log(_milliseconds(retain_hours), force, dry_run)
        )

    def compact_log(
        self,
        from_version: int | None = None,
        to_version: int | None = None,
        *,
        dry_run: bool = False,
    ) -> reports.CompactLogReport:
        """Sum some commits up in one file. By default, those after the last checkpoint."""
        return reports.CompactLogReport._of(
            self._table.compact_log(from_version, to_version, dry_run)
        )

    def drop_feature(self, name: str, *, dry_run: bool = False) -> reports.DropFeatureReport:
        """Take a feature out of the files and the protocol. If that is cut short, run it again."""
        return reports.DropFeatureReport._of(self._table.drop_feature(name, dry_run))

    def restore(
        self,
        version: int | None = None,
        timestamp: Time | None = None,
        **options: Unpack[CommitOptions],
    ) -> reports.RestoreReport:
        """Commit the rows, definition and application transactions of an earlier version.

        A time needs a zone. It is a `ConflictError` if another writer commits meanwhile.
        """
        past = _options.as_of(version, timestamp)
        return reports.RestoreReport._of(self._table.restore(past, make_commit(options)))

    def revert(self, version: int, **options: Unpack[CommitOptions]) -> reports.RestoreReport:
        """Undo one commit and keep the later ones. It is a `ConflictError` if they build on it."""
        return reports.RestoreReport._of(self._table.revert(version, make_commit(options)))

    def clone(
        self,
        path: Path,
        version: int | None = None,
        timestamp: Time | None = None,
        *,
        shallow: bool = False,
        storage_options: StorageOptions | None = None,
        dry_run: bool = False,
    ) -> reports.NewTableReport:
        """Make a new table of one version of this one.

        A shallow clone refers to this table's files, and lasts only until a vacuum deletes them.
        `storage_options` are the new table's; by default, this one's if the two have one scheme.
        """
        connection = None if storage_options is None else connect(storage_options)
        plan = _options.Clone(shallow, _options.as_of(version, timestamp), connection, dry_run)
        return reports.NewTableReport._of(self._table.clone(os.fsencode(path), plan))


def convert(
    path: Path,
    partition_types: Mapping[str, ColumnType] | None = None,
    *,
    storage_options: StorageOptions | None = None,
    dry_run: bool = False,
) -> reports.NewTableReport:
    """Make a table of a directory of Parquet files, which stay as they are.

    Directories such as `day=2026-01-01` become partitions, of the types that `partition_types`
    gives or else that their values suggest.
    """
    types = pa.schema({name: to_arrow_type(it) for name, it in (partition_types or {}).items()})
    printed = _native.convert(os.fsencode(path), types, dry_run, connect(storage_options))
    return reports.NewTableReport._of(printed)
