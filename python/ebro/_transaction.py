"""Several statements in one commit."""

from __future__ import annotations

from typing import Self

from ebro import _native
from ebro._handle import TableHandle
from ebro._results import WriteReport


class Transaction(TableHandle):
    """Reads and statements on one version of a table. Each sees the changes of those before it.

    Leaving a `with` block commits them all at once, or after an exception none. `report` then
    has the totals.
    """

    _table: _native.Transaction

    def __init__(self, transaction: _native.Transaction) -> None:
        self._table = transaction
        self._ended = False
        self.report: WriteReport | None = None

    def commit(self) -> WriteReport:
        """Raises `ConflictError` if another writer has changed rows that were read or sought."""
        self._ended = True
        self.report = WriteReport(*self._table.commit())
        return self.report

    def rollback(self) -> None:
        self._ended = True
        self._table.rollback()

    def __del__(self) -> None:
        # This deletes files, which the native object's own end would do while holding the GIL.
        self._table.rollback()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None:
            self.rollback()
        elif not self._ended:
            self.commit()
