using System.Text.Json.Nodes;

namespace Ebro;

using Parameters = IReadOnlyDictionary<string, string>;

/// <summary>A handle that follows its table. Filters and values are Spark SQL. Thread-safe.</summary>
public sealed class DeltaTable : IDisposable
{
    private readonly TableHandle table;

    internal DeltaTable(TableHandle table) => this.table = table;

    public long Version
    {
        get
        {
            using Call call = new();
            call.Check(Native.ebro_table_describe(table, out long version, 0));
            return version;
        }
    }

    /// <summary>Streams rows in bounded memory. Disposing of the stream stops the scan.</summary>
    public ArrowStream Scan(string? filter = null, Parameters? parameters = null, IReadOnlyList<string>? columns = null, long? limit = null)
    {
        using Call call = new();
        ArrowStream rows = new();
        call.Check(Native.ebro_table_scan(table, Query(call, filter, parameters, columns, limit), rows));
        return rows;
    }

    /// <summary>The change data feed, with both versions included.</summary>
    public ArrowStream Changes(long firstVersion, long? lastVersion = null, string? filter = null, Parameters? parameters = null)
    {
        using Call call = new();
        ArrowStream rows = new();
        call.Check(Native.ebro_table_changes(table, firstVersion, call.Number(lastVersion), Query(call, filter, parameters), rows));
        return rows;
    }

    public long Count(string? filter = null, Parameters? parameters = null, CancellationToken token = default)
    {
        using Call call = new(token);
        call.Check(Native.ebro_table_count(table, Query(call, filter, parameters), out long count));
        return count;
    }

    public JsonArray History(long? limit = null, CancellationToken token = default)
    {
        using Call call = new(token);
        call.Check(Native.ebro_table_history(table, call.Number(limit), call.Cancel, out nint json));
        return Call.TakeJson(json).AsArray();
    }

    public WriteReport Write(ArrowStream rows, SaveMode mode = SaveMode.Append, WriteOptions? options = null, CancellationToken token = default) =>
        Call.Change(options, token, (call, in commit, ref report) =>
            Native.ebro_table_write(table, rows, call.Write(mode, options), commit, ref report));

    public WriteReport Delete(string where, CommitOptions? options = null, CancellationToken token = default) =>
        Call.Change(options, token, (call, in commit, ref report) =>
            Native.ebro_table_delete(table, call.Text(where), commit, ref report));

    /// <param name="set">Such as "price = price * 2, note = 'sold'".</param>
    public WriteReport Update(string set, string? where = null, CommitOptions? options = null, CancellationToken token = default) =>
        Call.Change(options, token, (call, in commit, ref report) =>
            Native.ebro_table_update(table, call.Text(set), call.Text(where), commit, ref report));

    /// <summary>An upsert that is safe to replay.</summary>
    public WriteReport MergeKeyed(
        ArrowStream source, IReadOnlyList<string> keys, bool deleteMissing = false, CommitOptions? options = null,
        CancellationToken token = default, bool allowEmpty = false) =>
        Merge(source, options, token, call => new()
        {
            Keys = call.Texts(keys), DeleteMissing = deleteMissing ? 1 : 0, AllowEmpty = allowEmpty ? 1 : 0,
        });

    /// <param name="on">Such as "t.id = s.id".</param>
    /// <param name="clauses">Such as "WHEN MATCHED AND s.gone THEN DELETE".</param>
    public WriteReport Merge(
        ArrowStream source, string on, IReadOnlyList<string> clauses, CommitOptions? options = null, CancellationToken token = default) =>
        Merge(source, options, token, call => new() { On = call.Text(on), Clauses = call.Texts(clauses) });

    public JsonNode Optimize(CommitOptions? options = null, CancellationToken token = default)
    {
        using Call call = new(token);
        call.Check(Native.ebro_table_optimize(table, 0, call.Commit(options), out nint json));
        return Call.TakeJson(json);
    }

    public JsonNode Vacuum(long? retainHours = null, bool force = false, bool dryRun = false, CancellationToken token = default)
    {
        using Call call = new(token);
        Native.VacuumOptions options = new(
            Call.SizeOf<Native.VacuumOptions>(), call.Cancel, call.Number(retainHours), force ? 1 : 0, 0, dryRun ? 1 : 0);
        call.Check(Native.ebro_table_vacuum(table, options, out nint json));
        return Call.TakeJson(json);
    }

    public void Dispose() => table.Dispose();

    private static Native.ScanOptions Query(
        Call call, string? filter, Parameters? parameters, IReadOnlyList<string>? columns = null, long? limit = null) =>
        new(Call.SizeOf<Native.ScanOptions>(), call.Cancel, call.Text(filter), call.Pairs(parameters), call.Texts(columns), call.Number(limit));

    private WriteReport Merge(ArrowStream source, CommitOptions? options, CancellationToken token, Func<Call, Native.MergeOptions> plan) =>
        Call.Change(options, token, (call, in commit, ref report) =>
            Native.ebro_table_merge(table, source, plan(call) with { Size = Call.SizeOf<Native.MergeOptions>() }, commit, ref report));
}
