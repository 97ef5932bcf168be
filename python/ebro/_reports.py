"""What the calls of upkeep and insight return. After a dry run, it is what would be done."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from typing import Any, Self, get_args, get_origin, get_type_hints

from ebro._lazy import ArrowTable, pa, pc
from ebro._results import Protocol

_hints = cache(get_type_hints)


def _typed(kind: Any, value: Any) -> Any:
    """A value of JSON, with its objects as the dataclasses that `kind` has in their places."""
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{key: _typed(hints[key], it) for key, it in value.items()})
    item = get_args(kind)[-1] if get_origin(kind) in (list, dict) else None
    if not is_dataclass(item):
        return value
    if isinstance(value, list):
        return [_typed(item, it) for it in value]
    return {key: _typed(item, it) for key, it in value.items()}


@dataclass(frozen=True, kw_only=True)
class Report:
    """As a string, it is what the command line prints."""

    _printed: tuple[str, str] = field(repr=False, compare=False)

    @classmethod
    def _of(cls, printed: tuple[str, str], **more: object) -> Self:
        report: Self = _typed(cls, json.loads(printed[0]) | {"_printed": printed} | more)
        return report

    def __str__(self) -> str:
        return self._printed[1].removesuffix("\n")

    def to_json(self) -> str:
        return self._printed[0]


@dataclass(frozen=True)
class OptimizeReport(Report):
    """`rows_purged` were masked, and are no longer stored. A dry run adds no files or bytes."""

    version: int
    files_removed: int
    files_added: int
    bytes_removed: int
    bytes_added: int
    rows_purged: int
    partitions: int
    dry_run: bool


@dataclass(frozen=True)
class VacuumReport(Report):
    """`files` are the deleted ones, relative to the table."""

    version: int
    files_deleted: int
    bytes_freed: int
    directories_removed: int
    files: list[str] = field(repr=False)
    dry_run: bool


@dataclass(frozen=True)
class CleanLogReport(Report):
    earliest_version: int
    files_deleted: int
    bytes_freed: int
    dry_run: bool


@dataclass(frozen=True)
class CompactLogReport(Report):
    """`actions` is 0 if there was nothing to compact."""

    first_version: int
    last_version: int
    actions: int
    dry_run: bool


@dataclass(frozen=True)
class DropFeatureReport(Report):
    version: int
    feature: str
    files_rewritten: int
    protocol: Protocol
    dry_run: bool


@dataclass(frozen=True)
class RestoreReport(Report):
    """Of a restore or a revert. `app_transactions` has those that went back; -1 means none.

    The counts are of all the rows in the files that come and go, of which some may be the same.
    """

    @dataclass(frozen=True)
    class Commit:
        version: int
        timestamp: int
        operation: str

    version: int
    rows_inserted: int
    rows_deleted: int
    files_added: int
    files_removed: int
    files_masked: int
    schema_changes: list[str]
    app_transactions: dict[str, int]
    discarded: list[RestoreReport.Commit]
    dry_run: bool


@dataclass(frozen=True)
class NewTableReport(Report):
    """Of a clone or a conversion."""

    location: str
    files: int
    rows: int
    bytes: int
    bytes_copied: int
    schema_changes: list[str]
    dry_run: bool


@dataclass(frozen=True)
class FollowReport(Report):
    """`source_version` is the last of the source that the target has in full; -1 for none."""

    batches: int
    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    source_version: int


@dataclass(frozen=True)
class Diff(Report):
    """`rows` has the columns of `to_version`, and `_change_type` as in the change data feed."""

    @dataclass(frozen=True)
    class PropertyChange:
        before: str | None
        after: str | None

    from_version: int
    to_version: int
    schema_changes: list[str]
    property_changes: dict[str, Diff.PropertyChange]
    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    files_read: int
    rows: ArrowTable = field(repr=False)

    def _of_type(self, change: str) -> pa.Table:
        return self.rows.filter(pc.field("_change_type") == change).drop_columns("_change_type")

    @property
    def inserted(self) -> pa.Table:
        return self._of_type("insert")

    @property
    def deleted(self) -> pa.Table:
        return self._of_type("delete")

    @property
    def updated(self) -> pa.Table:
        """The updated rows as they are in `to_version`."""
        return self._of_type("update_postimage")

    @property
    def updated_from(self) -> pa.Table:
        """The same rows, in the same order, as they were."""
        return self._of_type("update_preimage")


@dataclass(frozen=True)
class Explanation(Report):
    """What a scan skips, and why not more."""

    @dataclass(frozen=True)
    class Counts:
        """Each level counts only within what the level before it has left."""

        partitions: int
        files: int
        row_groups: int
        pages: int

    @dataclass(frozen=True)
    class Part:
        """An operand of the filter's outermost AND, with the files that it did not rule out."""

        condition: str
        skipped: Explanation.Counts
        can_skip: bool
        files_matching: int
        files_without_statistics: int
        files_overlapping: int
        why: str

    version: int
    rows_to_test: int
    considered: Explanation.Counts
    skipped: Explanation.Counts
    parts: list[Explanation.Part]


@dataclass(frozen=True)
class Health(Report):
    """`overlap` says, by ordered column, in how many files a value may be. 1 is best."""

    @dataclass(frozen=True)
    class SizeClass:
        below: int | None
        files: int

    @dataclass(frozen=True)
    class Reader:
        name: str
        lacks: list[str]

    @dataclass(frozen=True)
    class Finding:
        problem: str
        command: str

    version: int
    partitions: int
    files: int
    bytes: int
    rows: int
    masked_rows: int
    commits: int
    commits_since_checkpoint: int
    reclaimable_bytes: int
    overlap: dict[str, float]
    file_sizes: list[Health.SizeClass]
    readers: list[Health.Reader]
    findings: list[Health.Finding]


@dataclass(frozen=True)
class Verification(Report):
    """`files_lost` and `rows_lost` are what a repair drops; None if the log does not count them."""

    @dataclass(frozen=True)
    class Problem:
        kind: str
        file: str
        detail: str
        repaired: bool

    ok: bool
    version: int
    files_checked: int
    files_lost: int
    rows_lost: int | None
    problems: list[Verification.Problem]
