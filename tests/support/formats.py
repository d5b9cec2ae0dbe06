"""The built-in formats, and exact models of them that share no code with genlib."""

import math
import struct
from fractions import Fraction

import numpy as np

import genlib as gl
from genlib_kernels._manifest import PACKAGE
from support.depth import sweep

# Those that have kernels of their own. `block_models` has the others.
NAMES = [name for name, codec in PACKAGE.codecs.items() if not codec.is_recent]
REAL = [name for name in NAMES if not name.startswith("complex")]
# What most sweeps run on. The samples overlap, so that the quick suite compiles few kernels.
SWEPT = sweep(NAMES, "int16", "float32")

# Exponent and fraction bits.
IEEE = {
    "float16": (5, 10),
    "float32": (8, 23),
    "float64": (11, 52),
    "bfloat16": (8, 7),
    "float8_e4m3fn": (4, 3),
    "float8_e5m2": (5, 2),
}
HALVES = {"complex64": "float32", "complex128": "float64"}


def itemsize(name):
    return PACKAGE.codecs[name].itemsize


def value_type(name):
    return np.dtype(PACKAGE.codecs[name].value)


def orders(name):
    return "<>" if itemsize(name) > 1 else "<"


def in_both_orders(names):
    return [order + name for name in names for order in orders(name)]


def stored(values, dtype, offset=0):
    """A Buffer of `values`, `offset` bytes into read-only memory."""
    data = bytes(offset) + bytes(gl.encode(values, dtype, overflow="saturate"))
    return gl.Buffer.wrap(data, dtype, shape=np.shape(values), offset=offset)


def decode(data, name, order):
    """Python numbers from bytes."""
    if name in HALVES:
        parts = decode(data, HALVES[name], order)
        return list(map(complex, parts[::2], parts[1::2]))
    size, data, ending = itemsize(name), bytes(data), {"<": "little", ">": "big"}[order]
    words = [
        int.from_bytes(data[at : at + size], ending, signed=name.startswith("int"))
        for at in range(0, len(data), size)
    ]
    if name in IEEE:
        return [_ieee(word, name) for word in words]
    if name == "ibm32":
        return [
            (-1.0) ** (w >> 31) * math.ldexp(w & 0xFFFFFF, 4 * (w >> 24 & 127) - 280) for w in words
        ]
    return [bool(word) for word in words] if name == "bool" else words


def _ieee(word, name):
    if name == "float64":
        return struct.unpack("<d", word.to_bytes(8, "little"))[0]
    exponent_bits, fraction_bits = IEEE[name]
    sign = (-1.0) ** (word >> exponent_bits + fraction_bits)
    exponent, fraction = divmod(word % (1 << exponent_bits + fraction_bits), 1 << fraction_bits)
    if exponent == 2**exponent_bits - 1 and (name != "float8_e4m3fn" or fraction == 7):
        return math.nan if fraction else sign * math.inf
    power = max(exponent, 1) - 2 ** (exponent_bits - 1) + 1 - fraction_bits
    return sign * math.ldexp(fraction + (exponent > 0) * 2**fraction_bits, power)


def limits(name):
    if name == "bool":
        return 0, 1
    if "int" in name:
        bits = 8 * itemsize(name)
        return (0, 2**bits - 1) if name[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if name in IEEE and name != "float8_e4m3fn":
        exponent_bits, fraction_bits = IEEE[name]
        largest = math.ldexp(2 - 2.0**-fraction_bits, 2 ** (exponent_bits - 1) - 1)
    else:
        largest = {"float8_e4m3fn": 448.0, "ibm32": (1 - 2**-24) * 2.0**252}[name]
    return -largest, largest


def cast(number, name, saturate=False):
    """What the format holds after `number` is stored in it, and whether that fitted."""
    if name in HALVES:
        (real, real_fits), (imag, imag_fits) = (
            cast(part, HALVES[name], saturate) for part in (number.real, number.imag)
        )
        return complex(real, imag), real_fits and imag_fits
    if isinstance(number, complex):
        held, fits = cast(number.real, name, saturate)
        held = number != 0 if name == "bool" and not saturate else held
        return held, fits and number.imag == 0
    low, high = limits(name)
    if name == "bool":
        return not (number == 0 or (saturate and -math.inf < number < 0)), low <= number <= high
    if "int" in name:
        if isinstance(number, float) and not math.isfinite(number):
            return (0 if math.isnan(number) else high if number > 0 else low), False
        whole = int(number)
        wrapped = (whole - low) % (high - low + 1) + low
        clamps = saturate or isinstance(number, float)
        return (min(max(whole, low), high) if clamps else wrapped), low <= whole <= high
    beyond = {"float8_e4m3fn": math.nan, "ibm32": high}.get(name, math.inf)
    if math.isnan(number):
        return (0.0, False) if name == "ibm32" else (math.nan, True)
    if math.isinf(number):
        return math.copysign(beyond, number), math.isinf(beyond)
    rounded = _round(abs(Fraction(number)), name)
    held = float(rounded) if rounded <= high else high if saturate else beyond
    return math.copysign(held, number), rounded <= high


def _round(magnitude, name):
    if not magnitude:
        return magnitude
    power = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    if name == "ibm32":
        spacing = Fraction(2) ** (4 * max(power // 4 + 1, -64) - 24)
    else:
        exponent_bits, fraction_bits = IEEE[name]
        spacing = Fraction(2) ** (max(power, 2 - 2 ** (exponent_bits - 1)) - fraction_bits)
    return round(magnitude / spacing) * spacing


def assert_same(got, want, inputs=None):
    """Equal, with NaN equal to NaN and the signs of zeros told apart."""
    assert len(got) == len(want)
    for at, (a, b) in enumerate(zip(got, want, strict=True)):
        assert repr(a) == repr(b), f"at {at}, from {None if inputs is None else inputs[at]!r}"
