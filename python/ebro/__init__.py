"""Ebro reads and writes Delta Lake tables.

>>> import ebro
>>> ebro.write("orders", [{"id": 1, "item": "tea"}])
>>> ebro.DeltaTable("orders").read_arrow(filters="id = 1")
"""

import importlib
from typing import TYPE_CHECKING

from ebro import _native
from ebro.errors import (
    AccessDeniedError,
    BucketNotFoundError,
    ConflictError,
    ConstraintViolationError,
    CorruptTableError,
    DataChangedError,
    DataVacuumedError,
    DeltaError,
    InvalidArgumentError,
    InvalidExpressionError,
    OutcomeUnknownError,
    RestoredElsewhereError,
    SchemaChangedError,
    SchemaMismatchError,
    StorageError,
    TableExistsError,
    TableNotFoundError,
    TableReplacedError,
    UnreachableError,
    UnsupportedFeatureError,
    VersionNotFoundError,
)

__version__ = _native.version

if TYPE_CHECKING:
    from ebro import either
    from ebro._appender import Appender
    from ebro._catalog import Catalog, TableWriter
    from ebro._engine import configure
    from ebro._merge import MergeBuilder
    from ebro._reports import (
        CleanLogReport,
        CompactLogReport,
        Diff,
        DropFeatureReport,
        Explanation,
        FollowReport,
        Health,
        NewTableReport,
        OptimizeReport,
        RestoreReport,
        VacuumReport,
        Verification,
    )
    from ebro._results import BatchStream, MergeReport, Metadata, Protocol, WriteReport
    from ebro._streams import Checkpoint, DeltaSink, DeltaSource, SourceBatch, follow
    from ebro._table import DeltaTable
    from ebro._transaction import Transaction
    from ebro._types import Identity, column, variant, variant_from_json, variant_to_json
    from ebro._upkeep import convert
    from ebro._write import WritePlan, replace, write
else:
    # Each comes before those that import it, so that a lookup loads little else.
    _MODULE_NAMES = (
        *("_results", "_types", "_engine", "_write", "_appender", "_merge", "_transaction"),
        *("_upkeep", "_table", "_reports", "_streams", "_catalog"),
    )

    def __getattr__(name: str) -> object:
        """Everything is imported on first use. Two modules need a cluster's packages."""
        if name in ("either", "jobs", "ray", "spark"):
            return importlib.import_module(f"ebro.{name}")
        for module_name in _MODULE_NAMES if name in __all__ else ():
            if value := getattr(importlib.import_module(f"ebro.{module_name}"), name, None):
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'ebro' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AccessDeniedError",
    "Appender",
    "BatchStream",
    "BucketNotFoundError",
    "Catalog",
    "Checkpoint",
    "CleanLogReport",
    "CompactLogReport",
    "ConflictError",
    "ConstraintViolationError",
    "CorruptTableError",
    "DataChangedError",
    "DataVacuumedError",
    "DeltaError",
    "DeltaSink",
    "DeltaSource",
    "DeltaTable",
    "Diff",
    "DropFeatureReport",
    "Explanation",
    "FollowReport",
    "Health",
    "Identity",
    "InvalidArgumentError",
    "InvalidExpressionError",
    "MergeBuilder",
    "MergeReport",
    "Metadata",
    "NewTableReport",
    "OptimizeReport",
    "OutcomeUnknownError",
    "Protocol",
    "RestoreReport",
    "RestoredElsewhereError",
    "SchemaChangedError",
    "SchemaMismatchError",
    "SourceBatch",
    "StorageError",
    "TableExistsError",
    "TableNotFoundError",
    "TableReplacedError",
    "TableWriter",
    "Transaction",
    "UnreachableError",
    "UnsupportedFeatureError",
    "VacuumReport",
    "Verification",
    "VersionNotFoundError",
    "WritePlan",
    "WriteReport",
    "column",
    "configure",
    "convert",
    "either",
    "follow",
    "replace",
    "variant",
    "variant_from_json",
    "variant_to_json",
    "write",
]
