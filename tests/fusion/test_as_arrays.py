"""An expression stands in for an array, or says that it cannot."""

import pickle

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import examples, library, sweep
from support.formats import cast

rng = np.random.default_rng(0)
CUBE, ROW, COLUMN = (rng.normal(0, 3, shape).astype("f4") for shape in ((3, 4, 5), (5,), (4, 1)))
PAIRS = {
    "broadcast": (gl.lazy(CUBE) * ROW + COLUMN, CUBE * ROW + COLUMN),
    "stack": (gl.stack(CUBE) * ROW + COLUMN, CUBE * ROW + COLUMN),
    "inner stack": (gl.stack(CUBE[0]) * CUBE + ROW, CUBE[0] * CUBE + ROW),
    "stack of one": (gl.stack(CUBE[:1]) * CUBE + ROW, CUBE[:1] * CUBE + ROW),
}


@pytest.mark.parametrize("kind", PAIRS)
@settings(max_examples=examples(60, 300))
@given(basic_indices((3, 4, 5), allow_newaxis=True))
def test_indexing(kind, index):
    e, values = PAIRS[kind]
    assert_array_equal(e[index].evaluate(), values[index], strict=True)


@given(st.permutations(range(3)))
def test_transposes(order):
    for kind, (e, values) in PAIRS.items():
        fixed = {"broadcast": 0, "inner stack": 2}.get(kind, 1)
        if order[:fixed] == list(range(fixed)):
            assert_array_equal(e.transpose(order).evaluate(), values.transpose(order), strict=True)
        else:
            with pytest.raises(ValueError, match="evaluate"):
                e.transpose(*order)


TEXTS = [
    "e.T[1:]",
    "e.reshape(12, 5) + np.reshape(e, (-1, 5))",
    "np.moveaxis(e, 0, -1) + np.swapaxes(e, 0, 2).swapaxes(0, 1)",
    "np.squeeze(np.expand_dims(e, (0, 2)), 0) + len(e)",
    "sum(e)",
    "e.sum(0, 'f8') + np.nanmean(e, 0) + np.amax(e, axis=0) + e.argmin(0)",
    "np.quantile(e.astype('f8'), [0.1, 0.9], 1, keepdims=True) + np.std(e, None, None, None, 1)",
    "np.cumsum(e, 1) + np.histogram(e, 5)[0] + np.average(e, weights=abs(e))",
    "np.round(e, 2) + np.round(e * 100, -1) + e.round() + np.round(e.astype('i4') * 7, -1)",
    "np.nan_to_num(np.log(np.trunc(e)), nan=2, neginf=-5) + np.nan_to_num(1 / np.trunc(e)) / 2",
    "np.isclose(e, 1, atol=1) ^ np.isclose(np.sqrt(e), np.sqrt(e[0]), 0.5, equal_nan=True)",
    "np.logical_xor(e.astype('i1'), np.logical_not(e > 1)) | np.bitwise_count(e.astype('i2'))",
    "np.conj(e + 2j).imag + abs(e + 1j) + np.real(e * 1j) + np.imag(e) + np.degrees(e).clip(0, 99)",
    "np.isclose(e.astype('c8') + np.inf, e.astype('c8') + np.inf)",
    "np.copysign(e.astype('i1'), abs(e).astype('u1')) + np.round(abs(e).astype('u1') | 15, -1)",
    "special.erf(e) + special.expit(e.astype('i1'))",
]


@pytest.mark.parametrize("text", sweep(TEXTS, *TEXTS[:4], *TEXTS[8:]))
def test_as_numpy_does(text):
    names = {"np": np, "special": scipy.special}
    with np.errstate(all="ignore"):
        want = eval(text, names | {"e": CUBE + ROW})
    got = eval(text, names | {"e": gl.lazy(CUBE) + ROW})
    got = got if isinstance(got, np.ndarray) else got.evaluate()
    assert_allclose(got, want, 3e-6, 1e-5, strict=True)


def test_writing():
    a = same = np.ones(5, ">f4")
    a -= gl.lazy(ROW) * 2
    assert a is same and a.tolist() == (1 - ROW * 2).tolist()
    assert np.negative(gl.lazy(a)[::-1], out=a) is a and a.tolist() == (ROW * 2 - 1)[::-1].tolist()
    np.copyto(a, gl.lazy(ROW))
    assert np.clip(gl.lazy(a), 0, 1, out=a).tolist() == ROW.clip(0, 1).tolist()
    counts = np.ones(5, "i4")
    with pytest.raises(TypeError, match="same_kind"):
        counts += gl.lazy(ROW)
    assert counts.all()


@pytest.mark.parametrize("name", sweep(["bfloat16", "float8_e4m3fn", "int24", "ibm32"], "bfloat16"))
def test_a_cast_to_any_format(name):
    want = np.array([cast(x, name)[0] for x in (ROW * 3).tolist()])
    held = (gl.lazy(ROW) * 3).astype(f">{name}")
    for e in (held, pickle.loads(pickle.dumps(held)), gl.stack([held])[0]):
        assert e.evaluate().tolist() == want.tolist()
    assert (held[1:] * 2).evaluate().tolist() == (want[1:] * 2).tolist()
    assert held.max() == want.max()


def test_pytorchs_dtypes_name_formats():
    torch = library("torch")
    assert (
        gl.lazy(ROW).astype(torch.bfloat16).evaluate().tolist()
        == torch.tensor(ROW).bfloat16().tolist()
    )
    assert gl.astype(ROW, torch.half).dtype == np.float16
    with pytest.raises(gl.UnsupportedDTypeError):
        gl.astype(ROW, torch.qint8)


def test_views_keep_dimension_names_and_units():
    image = library("xarray").DataArray(np.ones((2, 2), "f4"), dims=("y", "x"))
    assert (gl.lazy(image).T + image.T)[0].sum() == (gl.lazy(image)[0] + image[0]).sum() == 4
    assert (gl.lazy(image)[:, 0] + image[0]).shape == (2, 2)
    with pytest.raises(ValueError, match="dimensions"):
        gl.lazy(image)[:, None, 0] + image.T
    units = library("astropy.units")
    with pytest.raises(ValueError, match="units"):
        gl.lazy(ROW * units.m)[1:] + ROW[1:] * units.km
    with pytest.raises(ValueError, match="radians"):
        np.sin(gl.lazy(ROW * units.deg))


@pytest.mark.parametrize(
    ("text", "error", "name"),
    [
        ("e[[0, 1], [0, 1]]", IndexError, "list"),
        ("e[e > 0]", IndexError, "Expression"),
        ("e.reshape(-1)", ValueError, "reshape"),
        ("gl.stack(e).reshape(12, 5)", ValueError, "stack"),
        ("e.sort()", AttributeError, "sort"),
        ("np.sort(e)", TypeError, "sort"),
        ("np.linalg.norm(e)", TypeError, "norm"),
        ("np.arcsinh(e)", TypeError, "arcsinh"),
        ("np.add.reduce(e)", TypeError, "add.reduce"),
        ("np.add(e, 1, where=True)", TypeError, "where="),
        ("np.var(e, mean=0)", TypeError, "mean="),
        ("np.where(e)", TypeError, "where"),
    ],
)
def test_what_is_not_supported_says_so(text, error, name):
    with pytest.raises(error, match=f"{name}.*evaluate"):
        eval(text, {"np": np, "gl": gl, "e": gl.lazy(CUBE) + ROW})


def test_the_most_arrays():
    arrays = rng.integers(0, 9, (250, 70)).astype("f4")
    e = sum(map(gl.lazy, arrays[1:]), gl.lazy(arrays[0]))
    assert e.evaluate().tolist() == arrays.sum(0).tolist() and e.sum() == arrays.sum()
    with pytest.raises(ValueError, match="250 arrays"):
        (e + ROW[0]).evaluate()
