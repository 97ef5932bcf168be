"""Many small batches in few commits."""

from __future__ import annotations

import os
import threading
from collections import deque
from functools import cache
from typing import Self

from ebro import _native
from ebro._data import Data, as_stream
from ebro._lazy import futures, logging
from ebro._rows import Columns
from ebro.errors import DeltaError


class Appender:
    """Appends batches in the background, and lets those that come together share a commit.

    It is thread-safe. Leaving a `with` block, or the program, commits what is still waiting.
    """

    def __init__(self, appender: _native.Appender, columns: Columns) -> None:
        self._appender = appender
        self._columns = cache(columns)
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._pending: deque[tuple[_native.Pending, futures.Future[int]]] = deque()
        self._settler: threading.Thread | None = None

    def append(self, data: Data) -> futures.Future[int]:
        """Copy rows for one of the next commits. Waits while too much is not committed yet.

        The future gets the commit's version once that is durable. Rows that do not fit the table
        fail alone.
        """
        with as_stream(data, self._columns) as rows:
            pending = self._appender.append(rows)
        future: futures.Future[int] = futures.Future()
        future.set_running_or_notify_cancel()
        if not threading.main_thread().is_alive():
            # The program is ending, and no new thread would be waited for.
            self._complete(pending, future)
            return future
        with self._lock:
            self._pending.append((pending, future))
            if self._settler is None:
                self._settler = threading.Thread(target=self._settle, daemon=False)
                self._settler.start()
        return future

    def flush(self) -> None:
        """Wait for all that has been appended, and raise the first failure since the last call."""
        try:
            self._appender.flush()
        finally:
            self._wait_for_futures()

    def close(self) -> None:
        """Flush, and take no more rows."""
        try:
            self._appender.close()
        finally:
            self._wait_for_futures()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait_for_futures(self) -> None:
        if os.getpid() != self._process or threading.current_thread() is self._settler:
            return
        with self._lock:
            finished = [future for pending, future in self._pending if pending.is_done(0)]
        for future in finished:
            future.exception()

    def _settle(self) -> None:
        """Complete the futures in order. Their callbacks run here, and so hold up no commit."""
        while True:
            with self._lock:
                if not self._pending:
                    self._settler = None
                    return
                pending, future = self._pending[0]
            self._complete(pending, future)
            with self._lock:
                self._pending.popleft()

    def _complete(self, pending: _native.Pending, future: futures.Future[int]) -> None:
        # A child of multiprocessing runs no exit handlers, but like any program waits for threads.
        while threading.main_thread().is_alive() and not pending.is_done(0.05):
            pass
        if not pending.is_done(0):
            try:
                self._appender.flush()
            except DeltaError as error:
                logging.getLogger("ebro").error("rows were not appended: %s", error)
        try:
            future.set_result(pending.wait())
        except DeltaError as error:
            future.set_exception(error)
