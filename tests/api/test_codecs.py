import itertools
import math
import random
import struct
import sys

import numpy as np
import pytest

import genlib as gl
from genlib_kernels._manifest import PACKAGE
from support import formats
from support.depth import sweep
from support.formats import NAMES, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")

MODES = ("ignore", "raise", "saturate")
SMALL_FLOATS = ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")


def awkward_numbers():
    """Values at and around every format's limits, ties and underflows."""
    numbers = [0, 1, 2, 0.5, 1.5, 2.5, 0.1, 0.9, math.inf, math.nan, 0.0, 5e-324, 1e-45, 1e300]
    for power in (7, 8, 11, 15, 16, 23, 24, 25, 31, 32, 53, 63, 64):
        numbers += [2**power + step for step in (-129, -2, -1, 0, 1, 3)]
        numbers += [2.0**power - 0.5, 2.0**power + 0.5, 2**power + 2 ** max(power - 24, 0) + 1]
    for edge in (448, 464, 57344, 61440, 65504, 65520, 2.0**-25, 2.0**-10, 2.0**-134, 2.0**-281):
        numbers += [edge, math.nextafter(edge, 0), math.nextafter(edge, math.inf)]
    for edge in ((2 - 2**-8) * 2**127, (2 - 2**-24) * 2**127, (1 - 2**-25) * 2**252):
        numbers += [edge, math.nextafter(edge, 0), edge * (1 - 2**-23)]
    return numbers + [-number for number in numbers]


def awkward_bytes(name, order):
    """Those numbers as the format holds them, then random bits."""
    numbers = awkward_numbers()
    if name in formats.HALVES:
        numbers += [complex(a, b) for a, b in zip(numbers, reversed(numbers), strict=True)]
    held = [formats.cast(number, name, saturate=True)[0] for number in numbers]
    data = bytes(
        gl.encode(np.array(held, formats.value_type(name)), order + name, overflow="ignore")
    )
    assert_same(formats.decode(data, name, order), held)
    return data + random.Random(0).randbytes(67 * formats.itemsize(name))


def check_cast(source, target, source_order, target_order, modes=MODES):
    data = awkward_bytes(source, source_order)
    a, dtype = gl.Buffer.wrap(data, source_order + source), target_order + target
    numbers = formats.decode(data, source, source_order)
    for mode in modes:
        want, fits = zip(
            *(formats.cast(n, target, mode == "saturate") for n in numbers), strict=True
        )
        if mode != "raise":
            got = formats.decode(gl.encode(a, dtype, overflow=mode), target, target_order)
            assert_same(got, want, numbers)
            continue
        for at, number in enumerate(numbers):
            if fits[at]:
                got = formats.decode(gl.encode(a[at : at + 1], dtype), target, target_order)
                assert_same(got, [want[at]], [number])
            else:
                with pytest.raises(OverflowError):
                    gl.encode(a[at : at + 1], dtype)
        if not all(fits):
            with pytest.raises(OverflowError, match=f"at index {fits.index(False)} "):
                gl.encode(a, dtype)


@pytest.mark.parametrize("name", sweep(NAMES, "int16", "bfloat16"))
def test_every_load_and_store_stage(name):
    codec, native = PACKAGE.codecs[name], "<" if sys.byteorder == "little" else ">"
    for order in sweep(formats.orders(name), ">"):
        for target in codec.loads:
            check_cast(name, target, order, native, ["ignore"])
        for source in sweep(codec.stores, "int64", "float32", "complex64"):
            check_cast(source, name, native, order)


@pytest.mark.parametrize("source", sweep(NAMES, "int24"))
def test_composed_pairs(source):
    rng = random.Random(source)
    for target in rng.sample(NAMES, 4):
        check_cast(source, target, rng.choice("<>"), rng.choice("<>"), [rng.choice(MODES)])


@pytest.mark.parametrize(
    "name", [name for name in sweep(NAMES, *SMALL_FLOATS) if formats.itemsize(name) <= 2]
)
def test_every_bit_pattern(name):
    size = formats.itemsize(name)
    data = np.arange(256**size, dtype=f"u{size}").tobytes()
    for order in formats.orders(name):
        want = formats.decode(data, name, order)
        values = gl.decode(data, order + name)
        assert_same(values.tolist(), want)
        assert_same(formats.decode(gl.encode(values, order + name), name, order), want)


@pytest.mark.parametrize("source", sweep(["float32", "float64", "int64"], "float32"))
@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_every_tie_rounds_to_even_and_only_once(name, source):
    size = formats.itemsize(name)
    grid = formats.decode(np.arange(256**size // 2, dtype=f"<u{size}").tobytes(), name, "<")
    grid = [x for x in grid if math.isfinite(x)]
    ties = [((a + b) / 2, word) for word, (a, b) in enumerate(itertools.pairwise(grid))]
    if source == "int64":
        ties = [(int(tie), word) for tie, word in ties if tie == int(tie) and 2 < tie < 2**63]
    exact, words = np.array([t for t, _ in ties], source), np.array([w for _, w in ties])
    if source == "int64":
        below, above = exact - 1, exact + 1
    else:
        below, above = (np.nextafter(exact, exact.dtype.type(end)) for end in (0, np.inf))
    for numbers, want in ((below, words), (exact, words + words % 2), (above, words + 1)):
        for sign, bit in ((1, 0), (-1, 256**size // 2)):
            got = gl.encode(sign * numbers, "<" + name).view(f"<u{size}")
            np.testing.assert_array_equal(got, want | bit)


@pytest.mark.parametrize("source", ["float32", "float64", "int64"])
def test_ibm32_ties_at_every_exponent(source):
    fractions = [2**20, 2**20 + 1, 2**21 + 2, 2**22 + 3, 2**24 - 2, 2**24 - 1, 0, 1]
    ties = [math.ldexp(f + 0.5, 4 * e - 280) for e in range(127) for f in fractions]
    if source == "int64":
        numbers = [
            s * (int(t) + d) for t in ties if 1 < t < 2**62 for d in (-1, 0, 1) for s in (1, -1)
        ]
    else:
        near = np.array([t for t in ties if t < float(np.finfo(source).max)], source)
        numbers = np.concatenate(
            [near, np.nextafter(near, 0 * near), -np.nextafter(near, near + np.inf)]
        ).tolist()
    got = formats.decode(gl.encode(np.array(numbers, source), ">ibm32"), "ibm32", ">")
    assert_same(got, [formats.cast(n, "ibm32")[0] for n in numbers], numbers)


@pytest.mark.parametrize("name", sweep(NAMES, "int24", "float32"))
def test_every_tail_length_and_alignment(name):
    size, dtype = formats.itemsize(name), formats.value_type(name)
    values = (np.arange(1100) % (2 if name == "bool" else 8)).astype(dtype)
    for order in formats.orders(name):
        data = bytes(gl.encode(values, order + name))
        assert formats.decode(data, name, order) == values.tolist()
        for count, offset in itertools.product([*range(70), 1099], (0, 1, 4, 16, 33)):
            frame = bytearray(b"\xaa" * (offset + count * size + 70))
            gl.encode(values[:count], order + name, out=memoryview(frame)[offset:-70])
            assert frame == b"\xaa" * offset + data[: count * size] + b"\xaa" * 70
            got = gl.decode(frame, order + name, count=count, offset=offset)
            assert got.dtype == dtype and got.tolist() == values[:count].tolist()


@pytest.mark.parametrize("name", sweep(NAMES, "bool", "int24", "complex64"))
def test_changing_only_the_byte_order_keeps_every_bit(name):
    unit = formats.itemsize(name) // (2 if name in formats.HALVES else 1)
    data = random.Random(1).randbytes(formats.itemsize(name) * 3001)
    want = np.frombuffer(data, "u1").reshape(-1, unit)[:, ::-1].tobytes()
    a = gl.Buffer.wrap(bytearray(data), ">" + name)
    assert gl.byteswap(a).tobytes() == want
    if name != "bool":
        assert gl.astype(a, "<" + name).tobytes() == want
    assert gl.byteswap(a, inplace=True) is a and a.tobytes() == want


def test_byteswap_is_numpys():
    a = np.arange(24, dtype=">i4").reshape(4, 6)
    for view in (a, a.T, a[::2, ::-1], a[0, 0, ...]):
        got = gl.byteswap(view)
        assert (got.dtype, got.strides, got.tolist()) == (
            view.dtype,
            view.byteswap().strides,
            view.byteswap().tolist(),
        )


@pytest.mark.parametrize("offset", [0, 1, 4, 20])
def test_streamed_output_at_any_alignment(offset):
    a = np.arange(3_000_001, dtype=">i4")
    out = np.frombuffer(bytearray(offset + a.nbytes), "f4", offset=offset)
    gl.decode(a, ">i4", out=out)
    np.testing.assert_array_equal(out, a)


def test_overflow_names_the_first_index_in_c_order():
    a = np.zeros((700, 3000), "i4").T
    a[2000, 1] = a[5, 600] = 70_000
    with pytest.raises(OverflowError, match=r"70000 at index \(5, 600\) does not fit in int16"):
        gl.encode(a, ">i2")


def test_large_python_integers_stay_exact():
    assert bytes(gl.encode([2**64 - 1, 1], ">u8")) == struct.pack(">2Q", 2**64 - 1, 1)
    assert gl.astype([2**70 + 2**46 + 1], "f4")[0] == 2**70 + 2**47
    assert gl.astype([2**63 + 2**39 + 1, -1], "f4")[0] == 2**63 + 2**40
    for numbers in ([2**64], [-1, 2**63], [-(2**63) - 1]):
        with pytest.raises(OverflowError):
            gl.encode(numbers, "i8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "10 bytes are 2 int32 elements of 4 bytes and 2 left over"),
        ({"count": 3}, "need 12 bytes, but only 10"),
        ({"count": -2}, "-2"),
        ({"offset": 11}, "offset 11"),
        ({"offset": -1}, "offset -1"),
        ({"count": 2, "out": np.zeros(3, "i4")}, r"\(3,\), but there are 2"),
        ({"count": 2, "out": np.frombuffer(bytes(8), "i4")}, "read-only"),
        ({"count": 2, "out": np.zeros(2, "i4"), "to": "f4"}, "float32, but out is int32"),
    ],
)
def test_decode_refuses_before_writing(options, message):
    with pytest.raises(ValueError, match=message):
        gl.decode(b"\x01" * 10, ">i4", **options)
    assert not np.any(options.get("out", 0))


def test_encode_refuses_a_bad_destination_or_mode():
    for options in (
        {"out": bytearray(3)},
        {"out": bytes(4)},
        {"out": np.zeros(8, "u1")[::2]},
        {"overflow": "wrap"},
    ):
        with pytest.raises(ValueError):
            gl.encode([1, 2], ">i2", **options)
    with pytest.raises(TypeError):
        gl.encode([1, 2], ">i2", out=[0] * 4)


def test_a_repeated_call_is_checked_like_the_first():
    a, out = np.array([1, 2], "i4"), np.zeros(4, "u1")
    for _ in range(2):
        assert gl.encode(a, ">i2", out=out).tolist() == [0, 1, 0, 2]
    with pytest.raises(OverflowError):
        gl.encode(a * 30_000, ">i2", out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        gl.encode(a, ">i2", out=out)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (">i2", ">int16"),
        (">Float32", ">float32"),
        ("=BFLOAT16", "bfloat16"),
        (int, "int64"),
        ("UIntP", "uint64"),
        (">u1", "uint8"),
        ("?", "bool"),
        (">double", ">float64"),
        ("I", "uint32"),
    ],
)
def test_ways_to_name_a_format(dtype, name):
    assert gl.Buffer.empty(0, dtype).dtype == gl.Buffer.empty(0, name).dtype


@pytest.mark.parametrize(
    "dtype",
    ["I8", "flaot", "M8[s]", "U3", "V3", object, "i2,i2", "(2,)f4", [("a", "i2")], 3, ">>i2", ""],
)
def test_unknown_formats_are_named(dtype):
    with pytest.raises(gl.UnsupportedDTypeError, match=r"decode does not support .* bool, int8"):
        gl.decode(bytes(24), dtype)


def test_native_byte_order():
    assert gl.decode(b"\x01\x00", "=u2")[0] == int.from_bytes(b"\x01\x00", gl.native_byte_order())
