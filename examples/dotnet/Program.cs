// Upserts the rows of one table into another, by the column id: Example FROM TO

using Ebro;

using Lake lake = new();
using DeltaTable source = lake.Open(args[0]);
using (ArrowStream none = source.Scan(limit: 0)) lake.Write(args[1], none, SaveMode.Ignore);

using DeltaTable target = lake.Open(args[1]);
using ArrowStream rows = source.Scan();
WriteReport report = target.MergeKeyed(rows, ["id"]);
Console.WriteLine($"Inserted {report.RowsInserted} rows and updated {report.RowsUpdated}.");
