using System.Runtime.InteropServices;

namespace Ebro;

/// <summary>The part of ebro.h that the binding uses. A struct may end early, as its size says.</summary>
internal static unsafe partial class Native
{
    private const string Library = "ebro_c";

    internal record struct List(nint Items, nuint Count);

    internal record struct ConnectOptions(
        nint Size, List StorageOptions, nint Catalog, nint CatalogToken, nint CatalogName,
        long Threads, long MemoryLimit);

    internal record struct OpenOptions(nint Size, nint Cancel, nint Version, nint Timestamp);

    internal record struct ScanOptions(
        nint Size, nint Cancel, nint Filter, List Parameters, List Columns, nint Limit);

    internal record struct CommitOptions(
        nint Size, nint Cancel, List Parameters, long DryRun, nint AppId, long AppVersion);

    internal record struct WriteOptions(
        nint Size, nint Mode, nint SchemaMode, nint ReplaceWhere, long DynamicPartitions,
        List PartitionBy, List ClusterBy, List TableProperties, nint Description);

    internal record struct MergeOptions(
        nint Size, List Keys, long DeleteMissing, nint On, List Clauses, long MergeSchema, long AllowEmpty);

    internal record struct VacuumOptions(nint Size, nint Cancel, nint RetainHours, long Force, long Lite, long DryRun);

    internal record struct Report(
        nint Size, long Version, long Inserted, long Updated, long Deleted, long FilesAdded,
        long FilesRemoved, long FilesMasked, long Skipped);

    [LibraryImport(Library)] internal static partial int ebro_error_code(nint error);
    [LibraryImport(Library)] internal static partial nint ebro_error_message(nint error);
    [LibraryImport(Library)] internal static partial void ebro_error_free(nint error);
    [LibraryImport(Library)] internal static partial void ebro_text_free(nint text);
    [LibraryImport(Library)] internal static partial nint ebro_cancel_new(out nint cancel);
    [LibraryImport(Library)] internal static partial void ebro_cancel_request(nint cancel);
    [LibraryImport(Library)] internal static partial void ebro_cancel_free(nint cancel);
    [LibraryImport(Library)] internal static partial void ebro_connection_free(nint connection);
    [LibraryImport(Library)] internal static partial void ebro_table_free(nint table);

    [LibraryImport(Library)]
    internal static partial nint ebro_connect(in ConnectOptions options, out ConnectionHandle connection);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_open(ConnectionHandle connection, nint path, in OpenOptions options, out TableHandle table);

    [LibraryImport(Library)]
    internal static partial nint ebro_write(
        ConnectionHandle connection, nint path, ArrowStream rows, in WriteOptions options, in CommitOptions commit, ref Report report);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_describe(TableHandle table, out long version, nint schema);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_scan(TableHandle table, in ScanOptions options, ArrowStream rows);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_count(TableHandle table, in ScanOptions options, out long count);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_changes(TableHandle table, long first, nint last, in ScanOptions options, ArrowStream rows);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_history(TableHandle table, nint limit, nint cancel, out nint json);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_write(
        TableHandle table, ArrowStream rows, in WriteOptions options, in CommitOptions commit, ref Report report);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_delete(TableHandle table, nint where, in CommitOptions commit, ref Report report);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_update(TableHandle table, nint set, nint where, in CommitOptions commit, ref Report report);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_merge(
        TableHandle table, ArrowStream source, in MergeOptions options, in CommitOptions commit, ref Report report);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_optimize(TableHandle table, nint options, in CommitOptions commit, out nint json);

    [LibraryImport(Library)]
    internal static partial nint ebro_table_vacuum(TableHandle table, in VacuumOptions options, out nint json);
}

internal sealed class ConnectionHandle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        Native.ebro_connection_free(handle);
        return true;
    }
}

internal sealed class TableHandle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        Native.ebro_table_free(handle);
        return true;
    }
}
