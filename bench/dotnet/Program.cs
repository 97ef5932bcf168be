// Does "drain" and "copy" of native.cc through the C# binding, and is asked in the same way.

using Ebro;

using Lake lake = new();
while (Console.ReadLine()?.Split('\t') is [string work, string path, string target])
{
    using (DeltaTable table = lake.Open(path))
    using (ArrowStream rows = table.Scan())
    {
        if (work == "copy") lake.Write(target, rows);
        else Drain(rows.Address);
    }
    Console.WriteLine("done");
}

static unsafe void Drain(nint stream)
{
    const int ReleaseAt = 8;  // In a struct ArrowArray, which is ten words.
    nint* batch = stackalloc nint[10];
    var next = (delegate* unmanaged<nint, nint*, int>)((nint*)stream)[1];
    while (true)
    {
        if (next(stream, batch) != 0) throw new IOException("The scan failed.");
        if (batch[ReleaseAt] == 0) return;
        ((delegate* unmanaged<nint*, void>)batch[ReleaseAt])(batch);
    }
}
