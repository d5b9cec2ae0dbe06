import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings, strategies as st

import genlib as gl
from genlib.runtime.native import loader
from support.depth import examples, sweep
from support.formats import NAMES
from support.memory import peak_memory
from support.processes import python

UNARY = [
    operator.neg,
    operator.invert,
    abs,
    np.sign,
    np.square,
    np.rint,
    np.floor,
    np.ceil,
    np.sqrt,
    np.isnan,
    np.isinf,
    np.isfinite,
    lambda x: x**2,
    lambda x: x.astype("f4"),
    lambda x: np.clip(x, 1, 300),
]
BINARY = [
    getattr(operator, name)
    for name in (
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "and_",
        "or_",
        "xor",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    )
] + [np.minimum, np.maximum]
DTYPES = ["?", "i1", ">i2", "u2", "i4", ">i8", "u8", ">f2", "f4", ">f8"]
SHAPES = [(5, 37), (37,), (5, 1), ()]


@st.composite
def leaves(draw):
    shape, dtype = draw(st.sampled_from(SHAPES)), np.dtype(draw(st.sampled_from(DTYPES)))
    # No zeros: NumPy leaves open which of two zeros `minimum` picks.
    pool = (
        [1.5, -2.25, 7, 100, np.inf, np.nan] if dtype.kind == "f" else [0, 1, -1, 2, -7, 100, -128]
    )
    a = np.random.default_rng(draw(st.integers(0, 9))).choice(pool, shape[::-1])
    return np.asarray(a).astype(dtype).T


def branches(children):
    operands = children | st.sampled_from([0, 3, -7, 2.5, True, 1000, np.float32(2), np.int8(-3)])
    return (
        st.tuples(st.sampled_from(UNARY), children)
        | st.tuples(st.sampled_from(BINARY), children, operands)
        | st.tuples(st.sampled_from(BINARY), operands, children)
        | st.tuples(st.just(np.where), children, operands, children)
    )


def compute(tree):
    """By NumPy, and lazily. Integers are cast back after each step, to wrap as NumPy's do."""
    if not isinstance(tree, tuple):
        return tree, gl.lazy(tree) if isinstance(tree, np.ndarray) else tree
    function, (arrays, expressions) = tree[0], zip(*map(compute, tree[1:]), strict=True)
    try:
        want = np.asarray(function(*arrays))
    except TypeError:
        with pytest.raises(TypeError):
            function(*expressions)
        reject()
    except OverflowError:  # of a Python integer, for which genlib widens
        reject()
    assume(not (function is np.where and want.dtype == np.uint64 and type(arrays[1]) is int))
    e = function(*expressions)
    return want, e.astype(want.dtype) if e.dtype.kind in "iu" and want.dtype.kind in "iu" else e


@settings(max_examples=examples(12, 100))
@given(branches(st.recursive(leaves(), branches, max_leaves=5)))
def test_random_trees_agree_with_numpy(tree):
    with np.errstate(all="ignore"):
        want, e = compute(tree)
    assert (e.shape, e.dtype) == (want.shape, want.dtype.newbyteorder("="))
    np.testing.assert_array_equal(e.evaluate(), want)


@pytest.mark.parametrize("dtype", sweep(["u1", "f4", "f8"], "f4"))
def test_the_math_library_and_powers(dtype):
    a = np.arange(1, 40).astype(dtype)
    functions = [
        np.cbrt,
        np.log,
        np.log2,
        np.log10,
        np.tanh,
        lambda x: np.exp(x / 8),
        lambda x: x**0.5,
        lambda x: x**-1.0,
        lambda x: (x**3).astype(x.dtype),
        lambda x: (2 ** (x % 4)).astype(x.dtype),
    ]
    for function in functions:
        got, want = function(gl.lazy(a)).evaluate(), function(a)
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, 4 * np.finfo(np.result_type(want, "f2")).eps)


def test_exact_integer_comparisons_and_division():
    signed, unsigned = np.array([-1, 2**63 - 1, -(2**63)]), np.array([2**64 - 1, 2**63, 0], "u8")
    for op in (operator.lt, operator.ge, operator.eq):
        assert op(gl.lazy(signed), unsigned).evaluate().tolist() == op(signed, unsigned).tolist()
        assert op(unsigned, gl.lazy(signed)).evaluate().tolist() == op(unsigned, signed).tolist()
        assert op(gl.lazy(unsigned), -(10**400)).evaluate().tolist() == [op(1, -1)] * 3
    assert (gl.lazy(signed) // [0, 0, -1]).evaluate().tolist() == [0, 0, -(2**63)]


def test_every_format_is_read_in_one_kernel():
    arrays = [gl.astype(np.arange(70) % 2, ">" + name) for name in NAMES]
    e = sum(map(gl.lazy, arrays))
    assert e.evaluate().tolist() == [0, len(NAMES)] * 35
    assert "_decode_ibm32" in e.source()


@pytest.mark.parametrize(
    "op",
    sweep(["sum", "max", "argmin", "var", "nanmean", "any", "minmax"], "sum", "argmin", "minmax"),
)
def test_reductions_along_any_axis(op):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 99, (3, 70, 41)).astype(">i2"), rng.random((41, 70)).T
    e = abs(gl.lazy(a) - b)
    for axis in (None, 0, 1, 2, (0, 2)):
        np.testing.assert_allclose(
            getattr(gl, op)(e, axis), getattr(gl, op)(abs(a - b), axis), 1e-12
        )
    assert gl.sum(gl.lazy(np.empty((0, 3))) + 1, 0).tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", sweep(["?", "i1", ">f2", "f4", "c8"], "f4"))
def test_reductions_of_every_kind_of_value(dtype):
    a = (np.arange(3 * 2003).reshape(3, 2003) % 7).astype(dtype)
    e = np.where(gl.lazy(a) == 3, a[0, 1], a)
    for op in ("sum", "var") if dtype == "c8" else ("nanmean", "min", "argmax"):
        for axis in (0, 1):
            np.testing.assert_allclose(
                getattr(gl, op)(e, axis), getattr(gl, op)(e.evaluate(), axis), 1e-6
            )
    assert gl.sum(e, dtype="c16") == gl.sum(e.evaluate(), dtype="c16")


def test_an_expression_stands_wherever_an_array_is_read():
    e = gl.lazy(np.array([[1, 2], [3, 4]], ">i2")) * 100
    out = gl.Buffer.zeros((3, 2, 2), ">int24")
    gl.assign(out, e)
    assert np.asarray(out).tolist() == [[[100, 200], [300, 400]]] * 3
    assert bytes(gl.encode(e, "u1", overflow="saturate")) == b"\x64\xc8\xff\xff"
    assert gl.astype(e, "bfloat16")[1, 1] == gl.Buffer.copy_of(e)[1, 1] == gl.stats(e).max == 400
    assert gl.mean(e, 0, dtype="f4", out=np.zeros(2, ">f4")).tolist() == [200, 300]
    with pytest.raises(OverflowError, match=r"300 at index \(1, 0\)"):
        gl.encode(e, "u1")
    for call, error in [
        (lambda: gl.assign(out, e / 2), TypeError),
        (lambda: gl.assign(np.zeros(3), e), ValueError),
        (lambda: gl.assign(e, 1), TypeError),
        (lambda: gl.astype(e, "i2", overflow="no"), ValueError),
    ]:
        with pytest.raises(error):
            call()


def test_the_destination_may_overlap_operands():
    a = np.arange(600.0 * 600).reshape(600, 600)
    want = a[1:] * 2 + a[:-1] + a.T[1:]
    gl.assign(a[1:], gl.lazy(a[1:]) * 2 + a[:-1] + a.T[1:])
    np.testing.assert_array_equal(a[1:], want)
    b = np.array([1, 100, 2], "i1")
    with pytest.raises(OverflowError, match="200 at index 1"):
        gl.assign(b, gl.lazy(b).astype("i2") * 2, overflow="raise")


def test_constants_and_shapes_compile_nothing_new(monkeypatch):
    def run(k):
        return gl.sum(gl.lazy(np.ones(k + 1, "f4")) * k + 1)

    run(5)
    monkeypatch.setattr(loader, "_load_built", lambda *args: pytest.fail("a new kernel"))
    assert [run(k) for k in range(1, 5)] == [4, 9, 16, 25]


def test_a_remembered_plan_never_serves_a_different_expression():
    a, b, out = np.full(9, 2.0), np.full(9, 5.0), np.empty(9)
    x, y = gl.lazy(a), gl.lazy(b)
    cases = [
        (x - x, 0),
        (gl.lazy(a) - gl.lazy(a), 0),
        (x - y, -3),
        (y - x, 3),
        ((x + 1) * (x + 1), 9),
        ((x + 1) * (x + 2), 12),
        ((x + 1) * (y + 1), 18),
    ]
    for e, want in cases * 2:
        gl.assign(out, e)
        assert (out[0], gl.max(e)) == (want, want)
    gl.assign(out, gl.lazy(np.ones(9)[::-1]) + 0)
    out[:] = range(9)
    gl.assign(out, gl.lazy(out[::-1]) + 0)
    assert out.tolist() == list(range(9))[::-1]


def test_a_remembered_plan_runs_in_place_only_where_elements_coincide():
    a, b = np.arange(90_000.0).reshape(300, 300), np.empty((300, 300))
    for view in (lambda x: x, np.transpose, lambda x: x[::-1]):
        for _ in range(2):
            gl.assign(b, gl.lazy(view(a)) + 1)
        c = a.copy()
        gl.assign(c, gl.lazy(view(c)) + 1)
        np.testing.assert_array_equal(c, view(a) + 1)


def test_a_repeated_subexpression_is_computed_once():
    a = np.full(3, 2.0)
    assert (np.exp(gl.lazy(a) + 1) * np.exp(gl.lazy(a) + 1)).source().count("exp(") == 1
    assert "square(" in (gl.lazy(a) ** 2.0).source() and "sqrt(" in (gl.lazy(a) ** 0.5).source()
    root = gl.lazy(a)
    for _ in range(40):
        root = (root + a / root) / 2
    np.testing.assert_allclose(root.evaluate(), 2**0.5)


def test_copies_and_pickles_have_the_same_values():
    a = np.arange(60, dtype=">i2").reshape(6, 10)[::-2, ::3]
    for e in (gl.lazy(a) * 2 + a, gl.stack([a, gl.lazy(a) + 1])):
        want = e.evaluate()
        for twin in (pickle.loads(pickle.dumps(e)), copy.deepcopy(e), copy.copy(e)):
            np.testing.assert_array_equal(twin.evaluate(), want)


def test_the_deepest_expression_can_be_copied():
    e = sum([gl.lazy(np.ones(2, "i2"))] * 399)
    for twin in (pickle.loads(pickle.dumps(e)), copy.deepcopy(e)):
        assert twin.evaluate().tolist() == [399, 399]


def test_a_second_process_compiles_nothing(tmp_path):
    code = "import sys; print((gl.lazy([1.0]) + 2).evaluate(), 'numba' in sys.modules)"
    assert python(code, GENLIB_CACHE_DIR=tmp_path) == "[3.] True"
    (source,) = tmp_path.glob("*.py")
    text = source.read_text()
    source.write_text(text.replace("x0 + c1", "x0 - c1"))
    assert python(code, GENLIB_CACHE_DIR=tmp_path) == "[3.] False"
    assert source.read_text() == text and text.startswith((gl.lazy([1.0]) + 2).source())


def test_nothing_is_evaluated_silently():
    e = gl.lazy(np.ones(3)) + 1
    calls = [
        np.arcsinh,
        np.sort,
        np.asarray,
        np.add.reduce,
        bool,
        np.where,
        lambda x: np.concatenate([x, x]),
        lambda x: np.sqrt(x * 1j),
        lambda x: x + "1",
    ]
    for call in calls:
        with pytest.raises(TypeError):
            call(e)
    with pytest.raises(ValueError):
        e + np.ones(2)
    with pytest.raises(ValueError, match="negative"):
        gl.lazy([2]) ** -1


def test_memory_does_not_grow_with_the_input():
    a = np.ones((4000, 4000), ">f4")
    out = np.empty_like(a)
    for work in (
        lambda: gl.var(gl.lazy(a.T) * a, 0),
        lambda: gl.assign(out, gl.lazy(out) * 0 + a.T),
        lambda: gl.sum(gl.stack([a] * 9)),
    ):
        assert peak_memory(work) < 4 << 20


def test_one_object_that_gives_different_arrays():
    total, weights = gl.lazy(np.zeros(2)), [0.0, 0.0]
    for n in (1.0, 2.0, 3.0):
        weights[:] = n, n
        total = total + weights
    assert total.evaluate().tolist() == [6, 6]
