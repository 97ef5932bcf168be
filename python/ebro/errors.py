"""The errors that Ebro raises."""

from __future__ import annotations


class DeltaError(Exception):
    """Any failure of Ebro. `code` is stable; the message is for people and may change."""

    code = "internal"


class InvalidArgumentError(DeltaError, ValueError):
    """An option has a value that is not allowed, or that would be ignored."""

    code = "invalid_argument"


class InvalidExpressionError(DeltaError, ValueError):
    """A filter cannot be parsed, bound or evaluated."""

    code = "invalid_expression"


class TableNotFoundError(DeltaError):
    """There is no table at the path, or not the one that was opened."""

    code = "table_not_found"


class TableReplacedError(TableNotFoundError):
    """Another table has taken the place of the one that a handle or a stream knows."""

    code = "table_replaced"


class TableExistsError(DeltaError):
    """There is a table at the path already."""

    code = "table_exists"


class VersionNotFoundError(DeltaError):
    """The log does not hold the version or time that was asked for."""

    code = "version_not_found"


class DataVacuumedError(VersionNotFoundError):
    """The commits or files that a stream has yet to read are gone."""

    code = "data_vacuumed"


class DataChangedError(DeltaError):
    """A stream of new rows has met a delete or an update."""

    code = "data_changed"


class RestoredElsewhereError(DeltaError):
    """Another engine has restored a job's target, and so may have undone its batches."""

    code = "restored_elsewhere"


class UnsupportedFeatureError(DeltaError):
    """The table needs something that Ebro does not fully honour."""

    code = "unsupported_feature"


class CorruptTableError(DeltaError):
    """A file of the table is damaged."""

    code = "corrupt_table"


class SchemaMismatchError(DeltaError):
    """The data's columns, types or values do not fit the table."""

    code = "schema_mismatch"


class SchemaChangedError(SchemaMismatchError):
    """A stream has met a change of columns that its earlier rows do not fit."""

    code = "schema_changed"


class ConstraintViolationError(DeltaError):
    """The change would break a rule of the table, such as NOT NULL."""

    code = "constraint_violation"


class ConflictError(DeltaError):
    """Another writer got in first. Nothing was committed."""

    code = "conflict"


class OutcomeUnknownError(DeltaError):
    """The commit may or may not have landed. Look at the history before writing again."""

    code = "outcome_unknown"


class StorageError(DeltaError):
    """A file could not be read or written."""

    code = "io"


class BucketNotFoundError(StorageError):
    """The store has no such bucket or container."""

    code = "bucket_not_found"


class AccessDeniedError(StorageError):
    """A permission is lacking, the disk is read-only, or the credentials are missing or wrong."""

    code = "access_denied"


class UnreachableError(StorageError):
    """The store's endpoint does not answer."""

    code = "unreachable"


_BY_CODE: dict[str, type[DeltaError]] = {
    **{
        it.code: it for kind in DeltaError.__subclasses__() for it in (kind, *kind.__subclasses__())
    },
    "file_not_found": StorageError,
    "file_exists": StorageError,
}


def error_for(code: str, message: str) -> DeltaError:
    """The exception for one of the engine's error codes."""
    error = _BY_CODE.get(code, DeltaError)(message)
    error.code = code
    return error
