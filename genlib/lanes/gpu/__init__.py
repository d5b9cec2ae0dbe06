"""The vocabulary of `lanes` for CUDA, where a lane is a thread and values are scalars.

It is plain `cuda.jit` code, with no extension of Numba, and means the same in the simulator.
"""

from genlib.lanes.gpu._bits import (
    bits_of_complex64,
    bits_of_complex128,
    complex64_of_bits,
    complex128_of_bits,
    narrow_to_half,
    odd_float32,
    odd_float64_signed,
    odd_float64_unsigned,
    read_bits,
    swap16,
    swap32,
    swap64,
    truncate_int8,
    truncate_int16,
    truncate_int32,
    truncate_int64,
    truncate_uint8,
    truncate_uint16,
    truncate_uint32,
    truncate_uint64,
    widen_half,
)
from genlib.lanes.gpu._operations import (
    divide,
    divmod_floats,
    divmod_signed,
    divmod_unsigned,
    isnan,
    maximum,
    minimum,
    multiply,
    power_integers,
    shift_left,
    shift_right_signed,
    shift_right_unsigned,
    where,
)
from genlib.lanes.gpu._places import Place, locate
from genlib.lanes.gpu._reduction_parts import ReductionParts
from genlib.lanes.gpu._target import (
    SIMULATED,
    cbrt,
    ceil,
    cos,
    cuda,
    device,
    exp,
    floor,
    hypot,
    kernel,
    log,
    log2,
    log10,
    power,
    rint,
    sin,
    sqrt,
    tan,
    tanh,
    times32,
    times64,
)
