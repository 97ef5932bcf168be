// Runs one scenario: Tests SCENARIO ROWS PATH KEY=VALUE...
// ROWS is a local table of (id, writer), whose scans stand in for an Arrow library's exports.

using Ebro;

string path = args[2];
using Lake local = new();
using DeltaTable rows = local.Open(args[1]);
using Lake lake = new(args[3..].Select(it => it.Split('=', 2)).ToDictionary(it => it[0], it => it[1]));

if (args[0] == "append-and-merge") AppendAndMerge();
else if (args[0] == "ten-appenders") await TenAppenders();
else Misuse();

WriteReport Write(string filter, SaveMode mode = SaveMode.Append, WriteOptions? options = null)
{
    using ArrowStream some = rows.Scan(filter);
    return lake.Write(path, some, mode, options);
}

void AppendAndMerge()
{
    Expect(0, Write("id < 10").Version);
    Expect(1, Write("id BETWEEN 10 AND 19").Version);
    using DeltaTable table = lake.Open(path);
    Expect(5, table.Update("writer = :who", "id >= 15", new() { Parameters = new Dictionary<string, string> { ["who"] = "77" } }).RowsUpdated);
    using ArrowStream upserts = rows.Scan("id BETWEEN 18 AND 24");
    WriteReport merged = table.MergeKeyed(upserts, ["id"]);
    Expect((2L, 5L), (merged.RowsUpdated, merged.RowsInserted));
    using ArrowStream gone = rows.Scan("id < 3");
    Expect(3, table.Merge(gone, "t.id = s.id", ["WHEN MATCHED THEN DELETE"]).RowsDeleted);
    Expect(1, table.Delete("id = 3").RowsDeleted);
    Expect(1, (int)table.Optimize()["files_added"]!);
    Expect((21L, 6L, 7), (table.Count(), table.Version, table.History().Count));
    Expect(true, table.Vacuum(0, force: true, dryRun: true)["files"]!.AsArray().Count > 0);
    using DeltaTable first = lake.Open(path, version: 0);
    Expect(10, first.Count());
}

async Task TenAppenders()
{
    Write("id = 1000");
    await Task.WhenAll(Enumerable.Range(0, 10).Select(writer =>
        Task.Factory.StartNew(() => Write($"writer = {writer}"), TaskCreationOptions.LongRunning)));
    using DeltaTable table = lake.Open(path);
    Expect(1001, table.Count());
}

void Misuse()
{
    Expect(ErrorCode.TableNotFound, Throws<DeltaException>(() => lake.Open(path)).Code);
    Write("id < 10", SaveMode.ErrorIfExists, new() { Description = "Ten", PartitionBy = ["writer"] });
    Expect(ErrorCode.TableExists, Throws<DeltaException>(() => Write("id < 5", SaveMode.ErrorIfExists)).Code);
    Expect(true, Write("id < 5", SaveMode.Ignore).Skipped);
    Expect(10, Write("id < 5", SaveMode.Overwrite).RowsDeleted);
    Expect(5, Write("id < 2", SaveMode.Replace, new() { TableProperties = new Dictionary<string, string> { ["delta.enableChangeDataFeed"] = "true" } }).RowsDeleted);

    DeltaTable table = lake.Open(path);
    using ArrowStream once = rows.Scan("id = 7");
    table.Write(once);
    table.Changes(3).Dispose();
    Expect(ErrorCode.InvalidArgument, Throws<DeltaException>(() => table.Write(once, SaveMode.Overwrite)).Code);
    Throws<ArgumentException>(() => table.Delete("true\0 AND id = 1"));
    Throws<OperationCanceledException>(() => table.Delete("id = 1", token: new CancellationToken(canceled: true)));
    Expect(3, table.Count());
    table.Dispose();
    Throws<ObjectDisposedException>(() => table.Count());
}

static void Expect<T>(T expected, T found)
{
    if (!Equals(expected, found)) throw new InvalidOperationException($"Expected {expected}, but found {found}.");
}

static T Throws<T>(Action work) where T : Exception
{
    try
    {
        work();
    }
    catch (T exception)
    {
        return exception;
    }
    throw new InvalidOperationException($"Expected a {typeof(T).Name}.");
}
