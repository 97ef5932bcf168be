"""Modules on demand. Importing PyArrow takes longer than importing all of Ebro."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__all__ = ["ArrowSchema", "ArrowTable", "futures", "if_imported", "logging", "pa", "pc", "reports"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import logging
    from concurrent import futures

    import pyarrow as pa
    import pyarrow.compute as pc

    from ebro import _reports as reports
else:
    pa, pc = _Module("pyarrow"), _Module("pyarrow.compute")
    futures, logging = _Module("concurrent.futures"), _Module("logging")
    reports = _Module("ebro._reports")

# For the fields of dataclasses, which look up the names in their annotations.
type ArrowSchema = pa.Schema
type ArrowTable = pa.Table


def if_imported(name: str) -> Any:
    """The module if the program uses it, or else None. Waits for a thread that is importing it."""
    return sys.modules.get(name) and importlib.import_module(name)
