using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json.Nodes;

[assembly: DisableRuntimeMarshalling]

namespace Ebro;

/// <summary>The native memory and the cancellation of one call.</summary>
internal sealed class Call : IDisposable
{
    private readonly List<nint> memory = [];
    private readonly CancellationToken token;
    private readonly CancellationTokenRegistration registration;

    public Call(CancellationToken token = default)
    {
        this.token = token;
        if (!token.CanBeCanceled) return;
        Check(Native.ebro_cancel_new(out nint cancel));
        Cancel = cancel;
        registration = token.Register(() => Native.ebro_cancel_request(cancel));
    }

    public nint Cancel { get; }

    public static nint SizeOf<T>() => Unsafe.SizeOf<T>();

    public nint Text(string? text)
    {
        // C would end the text there, and a shortened condition matches more rows.
        if (text?.Contains('\0') == true) throw new ArgumentException("A text cannot hold a NUL character.");
        return Keep(Marshal.StringToCoTaskMemUTF8(text));
    }

    public nint Number(long? number) => number is long value ? Copy<long>([value]) : 0;

    public Native.List Texts(IReadOnlyCollection<string>? texts) =>
        texts is null ? default : new(Copy<nint>([.. texts.Select(Text)]), (nuint)texts.Count);

    public Native.List Pairs(IReadOnlyDictionary<string, string>? pairs) =>
        pairs is null
            ? default
            : new(Copy<nint>([.. pairs.SelectMany(it => new[] { Text(it.Key), Text(it.Value) })]), (nuint)pairs.Count);

    public Native.CommitOptions Commit(CommitOptions? options) =>
        new(SizeOf<Native.CommitOptions>(), Cancel, Pairs(options?.Parameters), options?.DryRun == true ? 1 : 0,
            Text(options?.AppTransaction?.Id), options?.AppTransaction?.Version ?? 0);

    public Native.WriteOptions Write(SaveMode mode, WriteOptions? options) =>
        new(SizeOf<Native.WriteOptions>(),
            Text(mode == SaveMode.ErrorIfExists ? "error" : mode.ToString().ToLowerInvariant()),
            Text(options?.SchemaMode?.ToString().ToLowerInvariant()), Text(options?.ReplaceWhere),
            options?.DynamicPartitions == true ? 1 : 0, Texts(options?.PartitionBy), Texts(options?.ClusterBy),
            Pairs(options?.TableProperties), Text(options?.Description));

    public delegate nint Statement(Call call, in Native.CommitOptions commit, ref Native.Report report);

    public static WriteReport Change(CommitOptions? options, CancellationToken token, Statement statement)
    {
        using Call call = new(token);
        Native.Report done = new() { Size = SizeOf<Native.Report>() };
        call.Check(statement(call, call.Commit(options), ref done));
        return new(done.Version, done.Inserted, done.Updated, done.Deleted, done.FilesAdded, done.FilesRemoved, done.Skipped != 0);
    }

    public void Check(nint error)
    {
        if (error == 0) return;
        var code = (ErrorCode)Native.ebro_error_code(error);
        string message = Marshal.PtrToStringUTF8(Native.ebro_error_message(error))!;
        Native.ebro_error_free(error);
        throw code == ErrorCode.Cancelled ? new OperationCanceledException(token) : new DeltaException(code, message);
    }

    public static JsonNode TakeJson(nint json)
    {
        string text = Marshal.PtrToStringUTF8(json)!;
        Native.ebro_text_free(json);
        return JsonNode.Parse(text)!;
    }

    public void Dispose()
    {
        registration.Dispose();
        Native.ebro_cancel_free(Cancel);
        memory.ForEach(Marshal.FreeCoTaskMem);
    }

    private nint Keep(nint block)
    {
        memory.Add(block);
        return block;
    }

    private unsafe nint Copy<T>(T[] values) where T : unmanaged
    {
        nint block = Keep(Marshal.AllocCoTaskMem(sizeof(T) * values.Length));
        values.CopyTo(new Span<T>((void*)block, values.Length));
        return block;
    }
}
