import itertools

import numpy as np
import pytest

import genlib as gl
from genlib.fusion.formulas import formula_for
from support.depth import sweep


def frames(count, shape=(5, 70), dtype=">i2"):
    return list(np.random.default_rng(0).integers(0, 50, (count, *shape)).astype(dtype))


def test_scaled_floats():
    stored = np.array([-32768, 3, 32767], ">i2")
    got = gl.scaled(stored, np.float32(0.5), 100, missing=-32768).evaluate()
    assert got.dtype == np.float64
    np.testing.assert_array_equal(got, [np.nan, 101.5, 16483.5])
    assert gl.scaled(stored, missing=99_999, dtype="f4").evaluate().tolist() == stored.tolist()
    assert gl.stats(gl.scaled(np.array([1e20, 1], "f4"), missing=np.float64(1e20))).count == 1
    assert gl.scaled(np.array([100_000]), 0.001, dtype="f2").evaluate().tolist() == [100]
    assert gl.scaled(np.ones((2, 2), "u1"), [2, 3]).evaluate().tolist() == [[2, 3]] * 2


@pytest.mark.parametrize("name", sweep(["float32", "ibm32", "bfloat16", "float16"], "ibm32"))
def test_missing_values_are_compared_as_the_format_stores_them(name):
    a = gl.Buffer.copy_of([[-999.9, -888], [5, 7]], ">" + name)
    for missing in ([-999.9, -888], np.array([-888, -999.9]), (np.array(-999.9), -888, 1e300)):
        assert gl.nanmean(gl.scaled(a, missing=missing)) == 6
    for missing in (-999.9, np.array(-999.9), np.float64(-999.9), [-999.9]):
        assert gl.nanmin(gl.scaled(a, missing=missing)) == -888
    assert gl.stats(gl.scaled(a, missing=[])).nan_count == 0


def test_missing_values_of_integers_and_of_stacks():
    a = np.array([0, -999, 2**63 - 1, 2**63 - 2])
    holes = np.isnan(gl.scaled(a, missing=[0.5, -999.0, 2**63 - 1, 2**70, np.nan]).evaluate())
    assert holes.tolist() == [False, True, True, False]
    # bfloat16 stores -9999 as -9984, which in the other item is data.
    items = [gl.Buffer.copy_of([-9999, 1], "bfloat16"), np.array([-9999.0, -9984])]
    assert gl.nansum(gl.scaled(gl.stack(items), missing=-9999)) == -9983


def test_scaled_integers_are_exact():
    stored = np.array([-(2**63), 2**63 - 1], ">i8")
    assert gl.scaled(stored, 1.0, 2.0**63, dtype="u8").evaluate().tolist() == [0, 2**64 - 1]
    assert gl.scaled(np.array([0, 255], "u1"), bias=-128, dtype="i1").evaluate().tolist() == [
        -128,
        127,
    ]
    for a, options in ((stored, {"scale": 0.5}), (stored, {"missing": 0}), (np.ones(1), {})):
        with pytest.raises(ValueError):
            gl.scaled(a, dtype="i8", **options)


@pytest.mark.parametrize("op", sweep(["sum", "mean", "argmax", "var", "minmax"], "sum", "argmax"))
@pytest.mark.parametrize("shape", [(), (3,), (5, 70)])
def test_reducing_a_stack(op, shape):
    items = frames(29, shape)
    items[3], items[4] = np.asarray(items[3], "u1"), np.array(items[4], order="F")
    e, whole = gl.stack(items), np.stack(items)
    for axis in (None, 0, -1, (0, -1)[: whole.ndim], ()):
        for keepdims in (False, True):
            got, want = (getattr(gl, op)(x, axis, keepdims=keepdims) for x in (e, whole))
            assert (type(got), np.shape(got)) == (type(want), np.shape(want))
            np.testing.assert_allclose(got, want, 1e-12)


def test_many_large_items_share_one_kernel(threads):
    items = [gl.scaled(frame, 2, missing=0) for frame in frames(300, (9001,))]
    items[0].evaluate()
    known, want = formula_for.cache_info().misses, np.stack([x.evaluate() for x in items])
    totals = []
    for count in (1, 3):
        threads(count)
        np.testing.assert_allclose(gl.nanmean(gl.stack(items), 0), np.nanmean(want, 0), 1e-14)
        totals.append(gl.nanvar(gl.stack(items)))
    assert totals[0] == totals[1] == pytest.approx(np.nanvar(want))
    assert gl.nanargmax(gl.stack(items)) == np.nanargmax(want)
    assert formula_for.cache_info().misses == known


def test_stacks_take_part_in_expressions_and_nest():
    items, whole = frames(4), np.stack(frames(4))
    e = gl.stack(items)
    deep = np.arange(3).reshape(3, 1, 1, 1)
    pairs = [
        (e * 2 - items[0], whole * 2 - items[0]),
        (gl.stack(items[:1]) + (gl.lazy(whole) - whole[:1]), items[0] + whole - whole[:1]),
        (e + deep, whole + deep),
        (gl.stack([e, gl.lazy(whole) + 1]), np.stack([whole, whole + 1])),
    ]
    for got, want in pairs:
        np.testing.assert_array_equal(got.evaluate(), want)
        for axis in (0, 1, (1, -1), None):
            np.testing.assert_array_equal(gl.sum(got, axis), want.sum(axis))
        np.testing.assert_array_equal(gl.argmin(got, 1), want.argmin(1))


def test_writing_a_stack_and_reducing_into_out():
    a = np.stack(frames(3, dtype="i2"))
    want = a[::-1].copy()
    gl.assign(a, gl.stack(a[::-1]))
    np.testing.assert_array_equal(a, want)
    wide = np.zeros((2, 4, 5, 70))
    gl.assign(wide, gl.stack([a[0]]))
    assert (wide == a[0]).all()
    gl.max(gl.stack(a), 0, out=a[1])
    np.testing.assert_array_equal(a[1], want.max(0))
    np.testing.assert_array_equal(
        gl.sum(gl.stack(want), 2, out=gl.Buffer.empty((3, 5), "int24")), want.sum(2)
    )
    with pytest.raises(OverflowError, match=r"300 at index \(1, 0\)"):
        gl.encode(gl.stack([[1, 2], [300, 4]]), "u1")
    with pytest.raises(ValueError, match="out has shape"):
        gl.sum(gl.stack(a), 0, out=np.zeros(3))


def test_bad_stacks():
    for items in ([], [np.ones(2), np.ones(3)]):
        with pytest.raises(ValueError):
            gl.stack(items)
    assert gl.sum(gl.stack([np.empty(0)] * 2), 1).tolist() == [0, 0]


def test_items_stacked_to_different_depths():
    plain = np.array([[10.0, 20], [30, 40]])
    nested, once = gl.stack([gl.stack([1.0, 2]), gl.stack([3.0, 4])]), gl.stack([*plain])
    for items in itertools.permutations([plain, nested, once + plain]):
        e = gl.stack(items)
        for axis in (None, 0, 1, (0, 2)):
            np.testing.assert_array_equal(gl.sum(e, axis), e.evaluate().sum(axis))
        assert gl.sum(e) == 310


def test_a_stack_broadcasts_without_being_repeated():
    pair = gl.stack([np.ones(2), np.zeros(2)])
    assert gl.sum(pair + np.ones((100_000, 2, 2))) == 600_000
    rows, columns = gl.stack([np.ones(1)] * 5000), gl.stack([1.0] * 5000)
    with pytest.raises(ValueError, match="16777216 items"):
        gl.sum(rows + columns)
