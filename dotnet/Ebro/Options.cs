namespace Ebro;

/// <summary>What a write does to a table that exists.</summary>
public enum SaveMode
{
    Append,
    /// <summary>Replaces the rows, and keeps the definition.</summary>
    Overwrite,
    /// <summary>Replaces the rows and the whole definition.</summary>
    Replace,
    ErrorIfExists,
    Ignore,
}

public enum SchemaMode { Merge, Overwrite }

public record CommitOptions
{
    /// <summary>The values for :name in the call's SQL. They never become part of its text.</summary>
    public IReadOnlyDictionary<string, string>? Parameters { get; init; }
    public bool DryRun { get; init; }
    /// <summary>The change is skipped if the table has recorded this version or a later one.</summary>
    public (string Id, long Version)? AppTransaction { get; init; }
}

public sealed record WriteOptions : CommitOptions
{
    public SchemaMode? SchemaMode { get; init; }
    public string? ReplaceWhere { get; init; }
    public bool DynamicPartitions { get; init; }
    public IReadOnlyList<string>? PartitionBy { get; init; }
    public IReadOnlyList<string>? ClusterBy { get; init; }
    public IReadOnlyDictionary<string, string>? TableProperties { get; init; }
    public string? Description { get; init; }
}

public sealed record WriteReport(
    long Version, long RowsInserted, long RowsUpdated, long RowsDeleted, long FilesAdded, long FilesRemoved, bool Skipped);

/// <summary>As in ebro.h.</summary>
public enum ErrorCode
{
    InvalidArgument = 1, TableNotFound, TableExists, TableReplaced, VersionNotFound, UnsupportedFeature,
    CorruptTable, InvalidExpression, SchemaMismatch, ConstraintViolation, Conflict, OutcomeUnknown,
    FileNotFound, FileExists, IO, Cancelled, OutOfMemory, Internal, BucketNotFound, AccessDenied,
    Unreachable, DataChanged, DataVacuumed, SchemaChanged, RestoredElsewhere,
}

/// <summary>Unless the code is <see cref="ErrorCode.OutcomeUnknown"/>, the table is as it was.</summary>
public sealed class DeltaException(ErrorCode code, string message) : Exception(message)
{
    public ErrorCode Code { get; } = code;
}
