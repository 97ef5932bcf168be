using System.Runtime.InteropServices;

namespace Ebro;

/// <summary>
/// Owns a struct ArrowArrayStream. An Arrow library exports rows to its address, or imports them
/// from there. A call that takes a stream uses it up.
/// </summary>
public sealed unsafe class ArrowStream : SafeHandle
{
    // The struct is five pointers.
    private const int Pointers = 5;
    private const int ReleaseAt = 3;

    /// <summary>An empty one, to export rows to.</summary>
    public ArrowStream() : base(0, ownsHandle: true) =>
        SetHandle((nint)NativeMemory.AllocZeroed(Pointers, (nuint)sizeof(nint)));

    /// <summary>Valid until this is disposed.</summary>
    public nint Address
    {
        get
        {
            ObjectDisposedException.ThrowIf(IsClosed, this);
            return handle;
        }
    }

    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        var release = (delegate* unmanaged<nint, void>)((nint*)handle)[ReleaseAt];
        if (release != null) release(handle);
        NativeMemory.Free((void*)handle);
        return true;
    }
}
