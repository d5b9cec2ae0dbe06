"""float16 to and from float32: an instruction where the CPU has one, else integer arithmetic."""

from llvmlite import ir

from genlib.lanes._elements import FLOAT16, FLOAT32, INT32, UINT16
from genlib.lanes._values import Value, builder, emitter

_REBIAS = (127 - 15) << 23
_INFINITY = 0x7C00
_QUIET_NAN = 0x7E00


def widen_half(x: Value) -> Value:
    if emitter().converts_half:
        half = builder().bitcast(x.llvm, ir.VectorType(ir.HalfType(), x.width))
        return Value(builder().fpext(half, FLOAT32.vector(x.width)), FLOAT32)
    bits = x.view(UINT16).cast("zext", INT32)
    magnitude = bits & 0x7FFF
    normal = (magnitude << 13) + _REBIAS
    subnormal = (magnitude.cast("sitofp", FLOAT32) * 2.0**-24).view(INT32)
    wide = (magnitude >= _INFINITY).select(normal + _REBIAS, normal)
    wide = (magnitude < 0x0400).select(subnormal, wide)
    return (wide | (bits & 0x8000) << 16).view(FLOAT32)


def narrow_to_half(x: Value) -> Value:
    if emitter().converts_half:
        half = builder().fptrunc(x.llvm, ir.VectorType(ir.HalfType(), x.width))
        return Value(builder().bitcast(half, FLOAT16.vector(x.width)), FLOAT16)
    bits = x.view(INT32)
    magnitude = bits & 0x7FFFFFFF
    normal = (magnitude - _REBIAS + 0xFFF + (magnitude >> 13 & 1)) >> 13
    # Next to 0.5, float32's spacing is that of float16's subnormals, so the addition rounds.
    subnormal = (abs(x) + 0.5).view(INT32) - 0x3F000000
    narrow = (abs(x) < 2.0**-14).select(subnormal, normal.at_most(_INFINITY))
    narrow = x.is_nan().select(narrow.like(_QUIET_NAN), narrow)
    return (narrow | bits >> 16 & 0x8000).cast("trunc", UINT16).view(FLOAT16)
