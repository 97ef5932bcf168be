"""The calls that look into a table. See docs/upkeep.md."""

from __future__ import annotations

from ebro import _native, _options
from ebro._filters import Filters, Params
from ebro._handle import TableHandle, make_query
from ebro._lazy import reports
from ebro._options import Names, Time
from ebro._results import BatchStream


class Insight(TableHandle):
    _table: _native.Table

    def diff(self, v1: int, v2: int | None = None, keys: Names | None = None) -> reports.Diff:
        """Compare two versions, without the change data feed. `v2` is by default the latest.

        `keys` pair an old row with a new one. Without them, row ids do if both versions have
        them; otherwise an update shows as a delete and an insert.
        """
        printed, rows = self._table.diff(v1, v2, _options.names(keys) or [])
        return reports.Diff._of(printed, rows=BatchStream(rows).read_all())

    def scan_diff(self, v1: int, v2: int | None = None, keys: Names | None = None) -> BatchStream:
        """Stream the `rows` of `diff`, in bounded memory."""
        return BatchStream(self._table.diff(v1, v2, _options.names(keys) or [])[1])

    def explain(
        self,
        filters: Filters | None = None,
        version: int | None = None,
        timestamp: Time | None = None,
        *,
        params: Params | None = None,
    ) -> reports.Explanation:
        """Say what a read with these filters skips, and why not more. It reads no rows."""
        return reports.Explanation._of(
            self._table.explain(make_query(filters, params, version, timestamp))
        )

    def doctor(self) -> reports.Health:
        """Report on the table's health. Each finding has the command that mends it."""
        return reports.Health._of(self._table.doctor())

    def verify(
        self, *, deep: bool = False, repair: bool = False, dry_run: bool = False
    ) -> reports.Verification:
        """Check the log, checksums, files and deletion vectors against each other.

        Args:
            deep: Also decode every row, and check the statistics against them.
            repair: Take the files out of the table that are missing, or whose deletion vector is.
            dry_run: Only report what a repair would lose.
        """
        return reports.Verification._of(self._table.verify(deep, repair, dry_run))
