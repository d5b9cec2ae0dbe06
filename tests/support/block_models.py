"""Exact models of the formats that are in no group. They share no code with genlib."""

import math
import struct

import ml_dtypes
import numpy as np

from genlib_kernels._manifest import PACKAGE

BLOCKS = [name for name, codec in PACKAGE.codecs.items() if codec.block]
STREAMS = [name for name in BLOCKS if PACKAGE.codecs[name].block[2]]
WORDS = [name for name, codec in PACKAGE.codecs.items() if codec.is_recent and not codec.block]

_E2M1 = [sign * x for sign in (1.0, -1.0) for x in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
f32 = np.float32


def bits_of(name):
    return 4 if name == "float4_e2m1p" else int(name.strip("uintp"))


def limits(name):
    low = 0 if name[0] == "u" else -(1 << bits_of(name) - 1)
    return low, low + (1 << bits_of(name)) - 1


def unit(name):
    """The fewest elements that a row may have."""
    return 1 if name in STREAMS else _LAYOUTS[name][0]


def nbytes(name, length):
    if name in STREAMS:
        return -(-length * bits_of(name) // 8)
    return length // unit(name) * struct.calcsize("<" + _LAYOUTS[name][1])


def pack(numbers, bits, order):
    """One row of a stream, padded with zeros."""
    text = "".join(f"{n % (1 << bits):0{bits}b}"[:: -1 if order == "<" else 1] for n in numbers)
    text += "0" * (-len(text) % 8)
    return bytes(
        int(text[at : at + 8][:: -1 if order == "<" else 1], 2) for at in range(0, len(text), 8)
    )


def decode(data, name, order, length):
    """One row, as an array of the value type."""
    data, to = bytes(data), PACKAGE.codecs[name].value
    if name not in STREAMS:
        _, layout, model = _LAYOUTS[name]
        with np.errstate(all="ignore"):
            blocks = [list(model(*x)) for x in struct.iter_unpack(order + layout, data)]
        return np.array(blocks, to).ravel()[:length]
    bits, way = bits_of(name), -1 if order == "<" else 1
    text = "".join(f"{byte:08b}"[::way] for byte in data)
    codes = [int(text[n * bits : (n + 1) * bits][::way], 2) for n in range(length)]
    if name == "float4_e2m1p":
        return np.array([_E2M1[code] for code in codes], to)
    return np.array([x - (1 << bits) * (x > limits(name)[1]) for x in codes], to)


def _nibbles(codes):
    return [byte & 15 for byte in codes] + [byte >> 4 for byte in codes]


def _fives(tops, codes):
    high = int.from_bytes(tops, "little")
    return [low + 16 * (high >> n & 1) for n, low in enumerate(_nibbles(codes))]


def _runs(scale, drop, packed, tops, codes):
    lows = [x for at in range(0, 128, 32) for x in _nibbles(codes[at : at + 32])]
    for run in range(8):
        if run < 4:
            up, down = packed[run] % 64, packed[run + 4] % 64
        else:
            up = packed[run + 4] % 16 + packed[run - 4] // 64 * 16
            down = packed[run + 4] // 16 + packed[run] // 64 * 16
        for n in range(32):
            code = lows[32 * run + n] + 16 * (tops[n] >> run & 1)
            yield f32(scale) * up * code - f32(drop) * down


def _sixes(codes, tops, multiples, scale):
    lows = _nibbles(codes[:64]) + _nibbles(codes[64:])
    highs = [x >> by & 3 for half in (tops[:32], tops[32:]) for by in (0, 2, 4, 6) for x in half]
    for n, (low, high) in enumerate(zip(lows, highs, strict=True)):
        yield f32(scale) * struct.unpack("16b", multiples)[n // 16] * (low + 16 * high - 32)


def _microscaled(power, codes):
    return (f32(math.ldexp(_E2M1[code] + 0, power - 127)) for code in _nibbles(codes))


# Each one's elements, its layout for `struct`, and its values.
_LAYOUTS = {
    "cint8": (1, "bb", lambda *parts: [complex(*parts)]),
    "cint16": (1, "hh", lambda *parts: [complex(*parts)]),
    "q8_0": (32, "e32b", lambda d, *codes: (f32(d) * q for q in codes)),
    "q4_0": (32, "e16s", lambda d, codes: (f32(d) * (q - 8) for q in _nibbles(codes))),
    "q4_1": (32, "ee16s", lambda d, m, codes: (f32(d) * q + f32(m) for q in _nibbles(codes))),
    "q5_0": (32, "e4s16s", lambda d, *rest: (f32(d) * (q - 16) for q in _fives(*rest))),
    "q5_1": (32, "ee4s16s", lambda d, m, *rest: (f32(d) * q + f32(m) for q in _fives(*rest))),
    "q4_k": (256, "ee12s128s", lambda d, m, packed, codes: _runs(d, m, packed, bytes(32), codes)),
    "q5_k": (256, "ee12s32s128s", _runs),
    "q6_k": (256, "128s64s16se", _sixes),
    "mxfp4": (32, "B16s", _microscaled),
}


def _g711(name):
    """Each code's value, and the least and greatest sample that it stands for, from G.711."""
    for code in range(256):
        word = code ^ (0xFF if name == "mulaw" else 0x55)
        segment, step = word >> 4 & 7, word & 15
        if name == "mulaw":  # in 14 bits
            low, size, scale = ((16 + step) << segment + 1) - 33, 2 << segment, 4
        else:  # in 13
            low, size, scale = (
                (16 * (segment > 0) + step) << max(segment, 1),
                1 << max(segment, 1),
                8,
            )
        high = 8192 if word & 127 == 127 else low + size - 1
        middle, low = scale * (low + size // 2), max(low, 0)
        if code < 128:
            shift = name == "alaw"  # which takes the ones' complement
            yield -middle, -scale * (high + shift), min(-1, -scale * (low + shift - 1) - 1)
        else:
            yield middle, scale * low, scale * (high + 1) - 1


def decode_words(name):
    """The value of each byte."""
    if name.endswith("law"):
        return np.array([value for value, _, _ in _g711(name)], "i2")
    return np.arange(256, dtype="u1").view(getattr(ml_dtypes, name)).astype("f4")


def encode_samples(name):
    """The code of each int16, from the least up."""
    codes = np.full(1 << 16, -1)
    for code, (_, low, high) in enumerate(_g711(name)):
        codes[max(0, low + 32768) : high + 32769] = code
    return codes
