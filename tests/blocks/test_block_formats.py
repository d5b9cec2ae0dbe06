"""Blocks, streams and the small formats against their models, and the libraries that have them."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import genlib as gl
from support import block_models as models
from support.block_models import BLOCKS, STREAMS, WORDS
from support.depth import library, sweep
from support.formats import assert_same
from support.memory import guarded

rng = np.random.default_rng(0)
INTEGERS = [name for name in STREAMS if "int" in name]
GGUF = [name for name in BLOCKS if models.unit(name) > 1]


@pytest.mark.parametrize("order", sweep("<>", "<"))
@pytest.mark.parametrize("name", sweep(BLOCKS, "uint12p", "q4_0", "q6_k"))
def test_random_bytes_at_every_tail_length_between_guard_pages(name, order):
    unit = models.unit(name)
    most = 150 if unit == 1 else 4 * unit
    memory, landing = guarded(models.nbytes(name, most)), guarded(8 * most)
    data = rng.bytes(models.nbytes(name, most))
    want = models.decode(data, name, order, most)
    for length in range(0, most + 1, unit):
        size = models.nbytes(name, length)
        out = landing[len(landing) - length * want.itemsize :].view(want.dtype)
        for raw in (memory[:size], memory[len(memory) - size :]):
            raw[:] = list(data[:size])
            gl.decode(raw, order + name, count=length, out=out)
            assert_same(out.tolist(), want[:length].tolist())


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", sweep(INTEGERS, "uint12p"))
def test_a_stream_is_written_at_every_tail_length(name, order):
    low, high = models.limits(name)
    numbers, memory = rng.integers(low, high + 1, 150), guarded(300)
    for length in range(151):
        out = memory[len(memory) - models.nbytes(name, length) :]
        memory[:] = 0xFF
        gl.encode(numbers[:length], order + name, out=out)
        assert bytes(out) == models.pack(numbers[:length].tolist(), models.bits_of(name), order)
        assert memory[: len(memory) - len(out)].min() == 0xFF


@pytest.mark.parametrize("name", sweep(["uint12p", "int4p"], "uint12p"))
def test_the_overflow_rules_hold_for_a_stream(name):
    low, high = models.limits(name)
    given = [low, high + 1, low - 1]

    def stored(values, overflow):
        return gl.decode(gl.encode(values, name, overflow=overflow), name, count=3).tolist()

    assert stored(given, "ignore") == [low, low, high]
    assert stored(given, "saturate") == stored([-1e9, 1e9, low], "ignore") == [low, high, low]
    out = np.full(models.nbytes(name, 9001), 7, "u1")
    for _ in range(2):
        with pytest.raises(OverflowError, match=f"{high + 1} at index 9000 does not fit in {name}"):
            gl.encode(np.r_[np.zeros(9000, int), high + 1], name, out=out)
        assert set(out) == {7}
        gl.encode(np.zeros(9001, int), name, out=out.copy())


@pytest.mark.parametrize("name", sweep(GGUF, "q4_0"))
def test_values_are_ggufs(name):
    gguf = library("gguf")
    raw = rng.integers(0, 256, models.nbytes(name, 1 << 15), "u1")
    with np.errstate(all="ignore"):
        want = gguf.dequantize(raw, gguf.GGMLQuantizationType[name.upper()])
    assert_array_equal(gl.decode(raw, name), want)


@pytest.mark.parametrize("name", sweep(["q8_0", "q4_0"], "q4_0"))
def test_bytes_are_ggufs(name):
    gguf = library("gguf")
    weights = rng.standard_normal((400, 32)) * 10.0 ** rng.uniform(-9, 5, (400, 1))
    ties = rng.integers(-254, 255, (400, 32)) / 2
    ties[:, 3:5] = [[127, -127], [-127, 127]] * 200
    weights = np.r_[weights, ties, np.zeros((1, 32)), np.nextafter(ties, 0, dtype="f4")].astype(
        "f4"
    )
    want = gguf.quantize(weights, gguf.GGMLQuantizationType[name.upper()])
    assert_array_equal(gl.encode(weights, name), want.ravel())


@pytest.mark.parametrize("name, most", sweep([("q8_0", 127), ("q4_0", 8)], ("q4_0", 8)))
def test_finite_weights_stay_finite_or_overflow(name, most):
    limit = np.float32(65520 * most)
    sizes = np.r_[2.0 ** np.arange(-149, 18), np.nextafter(limit, 0)]
    weights = (sizes[:, None] * np.linspace(-1, 1, 32)).astype("f4")
    got = np.asarray(gl.Buffer.copy_of(weights, name))
    assert (abs(got - weights) <= sizes[:, None] / 7 + 1e-5).all()
    for misfit in (limit, -3e38, np.inf, np.nan):
        with pytest.raises(OverflowError, match=name):
            gl.encode(np.full(32, misfit, "f4"), name)
    assert gl.astype(np.full(32, 3e38, "f4"), name, overflow="saturate")[0] == 65504 * most


@pytest.mark.parametrize("dtype", sweep(["<cint8", ">cint8", "<cint16", ">cint16"], ">cint16"))
def test_iq_samples_are_interleaved(dtype):
    pairs = rng.integers(-128, 128, 2 * 37)
    stored = np.dtype(f"{dtype[0]}i{int(dtype[5:]) // 8}")
    samples, edge = pairs.astype("f4").view("c8"), np.iinfo(stored).max
    assert bytes(gl.encode(samples, dtype)) == pairs.astype(stored).tobytes()
    for misfit in (edge + 1, 1j * (-edge - 2), np.nan):
        with pytest.raises(OverflowError):
            gl.encode(np.array([misfit], "c8"), dtype)
    assert gl.astype(np.array([1e9 - 1e9j], "c8"), dtype)[0] == edge - 1j * (edge + 1)


@pytest.mark.parametrize("name", sweep(WORDS, "mulaw"))
def test_every_word(name):
    assert_same(gl.decode(bytes(range(256)), name).tolist(), models.decode_words(name).tolist())


@pytest.mark.parametrize("name", sweep(["mulaw", "alaw"], "mulaw"))
def test_every_sample_gets_its_g711_code(name):
    samples = np.arange(-32768, 32768, dtype="i2")
    assert_array_equal(gl.encode(samples, name), models.encode_samples(name))


@pytest.mark.parametrize("name", sweep([x for x in (*WORDS, *STREAMS) if x.startswith("float")]))
def test_small_floats_round_as_ml_dtypes_does(name):
    theirs = getattr(ml_dtypes, name.replace("m1p", "m1fn"))
    ties = np.arange(1 << 14, dtype="i4") << 18
    x = np.r_[ties - 1, ties, ties + 1].view("f4")
    # ml_dtypes rounds subnormals up to 2**-126 from too far below; and float4 has no NaN.
    x = x[~((x > 0) & (x < 2.0**-126))] if "e8m0" in name else x[~np.isnan(x) | ("float8" in name)]
    want = x.astype(theirs).astype("f4")
    assert_same(np.asarray(gl.astype(x, name)).tolist(), want.tolist(), x)
    fits = abs(x) < 7 if "float4" in name else ~np.isnan(want) | np.isnan(x)
    gl.encode(x[fits], name)
    for misfit in (abs(x[~fits & (x != 0) & ~(x < 0)]).min(), np.inf):
        with pytest.raises(OverflowError):
            gl.encode([misfit], name)


def test_the_least_power_of_two_is_nearest_to_what_is_below_it():
    x = np.array([1e-45, 2.0**-127, 1.49 * 2.0**-127, 1.5 * 2.0**-127], "f4")
    assert gl.encode(x, "float8_e8m0fnu").tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: gl.decode(bytes(35), "q4_0"), ValueError, "1 q4_0 blocks of 18 bytes and 17 left"),
        (lambda: gl.decode(bytes(4), "uint12p"), ValueError, "2 uint12p elements .* 1 left over"),
        (lambda: gl.decode(bytes(36), "q4_0", count=33), ValueError, "whole blocks of 32"),
        (lambda: gl.decode(bytes(4), "uint12p", count=3), ValueError, "need 5 bytes"),
        (lambda: gl.encode(np.ones((32, 3)), "q4_0"), ValueError, "whole blocks of 32"),
        (lambda: gl.encode([1] * 3, "uint12p", out=bytearray(4)), ValueError, "need 5 bytes"),
        (lambda: gl.encode(np.ones(256), "q6_k"), TypeError, "q6_k, which declares no `encode`"),
        (lambda: gl.astype(1, "uint4p"), ValueError, "needs a last axis"),
        (lambda: gl.byteswap(gl.Buffer.empty(2, "uint12p")), TypeError, "share bytes"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
