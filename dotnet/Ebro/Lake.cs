namespace Ebro;

/// <summary>How to reach tables: a store's options, or a catalog. Thread-safe.</summary>
public sealed class Lake : IDisposable
{
    private readonly ConnectionHandle connection;

    /// <param name="storageOptions">Settings and credentials of a cloud store.</param>
    /// <param name="catalog">A warehouse or a Unity Catalog, which makes every path a table's name.</param>
    public Lake(
        IReadOnlyDictionary<string, string>? storageOptions = null, string? catalog = null,
        string? catalogToken = null, string? catalogName = null, int threads = 0, long memoryLimit = 0)
    {
        using Call call = new();
        Native.ConnectOptions options = new(
            Call.SizeOf<Native.ConnectOptions>(), call.Pairs(storageOptions), call.Text(catalog),
            call.Text(catalogToken), call.Text(catalogName), threads, memoryLimit);
        call.Check(Native.ebro_connect(options, out connection));
    }

    /// <summary>With a version or a time, the table is pinned and read-only.</summary>
    public DeltaTable Open(string path, long? version = null, DateTimeOffset? time = null, CancellationToken token = default)
    {
        using Call call = new(token);
        string? timestamp = time?.UtcDateTime.ToString("yyyy-MM-dd HH:mm:ss.ffffff", System.Globalization.CultureInfo.InvariantCulture);
        Native.OpenOptions options = new(Call.SizeOf<Native.OpenOptions>(), call.Cancel, call.Number(version), call.Text(timestamp));
        call.Check(Native.ebro_table_open(connection, call.Text(path), options, out TableHandle table));
        return new DeltaTable(table);
    }

    /// <summary>Writes all of the rows in one commit, or nothing. A missing table is created.</summary>
    public WriteReport Write(
        string path, ArrowStream rows, SaveMode mode = SaveMode.Append, WriteOptions? options = null, CancellationToken token = default) =>
        Call.Change(options, token, (call, in commit, ref report) =>
            Native.ebro_write(connection, call.Text(path), rows, call.Write(mode, options), commit, ref report));

    public void Dispose() => connection.Dispose();
}
