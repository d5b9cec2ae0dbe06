"""Explicit, portable SIMD for Numba.

A vector has an element type and a fixed number of lanes, which LLVM maps onto whatever
registers the CPU has. The lane count fixes the order of arithmetic, so results do not depend
on the CPU. Operators work lane by lane and never change the element type; a scalar or a
one-lane vector stands for that value in every lane.

These functions can be called only from compiled code. Generated packages import them, so
their names and meanings are permanent.
"""

from genlib.lanes import _operators
from genlib.lanes._across import argmax, max, min, sum
from genlib.lanes._casts import (
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int24,
    int32,
    int64,
    round_to_odd,
    uint8,
    uint16,
    uint24,
    uint32,
    uint64,
    view,
)
from genlib.lanes._compounds import (
    abs2,
    arccos,
    arcsin,
    arctan,
    arctan2,
    bitwise_count,
    cbrt,
    clip,
    conj,
    copysign,
    cos,
    cosh,
    deg2rad,
    difference,
    erf,
    exp,
    exp2,
    expit,
    expm1,
    exponent,
    fmax,
    fmin,
    hypot,
    isclose,
    isfinite,
    isinf,
    ldexp,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    mantissa,
    nan_to_num,
    rad2deg,
    reciprocal,
    round,
    sign,
    signbit,
    sin,
    sinh,
    square,
    sum_error,
    tan,
    tanh,
    trunc,
)
from genlib.lanes._functions import (
    ceil,
    complex_of,
    floor,
    imag,
    isnan,
    maximum,
    minimum,
    real,
    rint,
    sqrt,
    where,
)
from genlib.lanes._lookups import lookup, table
from genlib.lanes._memory import load, load_fields, move, store, store_fields, store_rows
from genlib.lanes._numba import Vector
from genlib.lanes._ordering import (
    count_true,
    first_true,
    gather,
    pack,
    partition,
    sort,
)
from genlib.lanes._shuffles import (
    all_true,
    any_true,
    deinterleave,
    first,
    interleave,
    live,
    reverse,
    rotate,
    splat,
    transpose,
)
