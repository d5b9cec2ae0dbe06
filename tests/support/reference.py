"""Every reduction of one row of Python numbers, in exact arithmetic. Slow and obvious."""

import cmath
import math
from fractions import Fraction

import numpy as np

import genlib as gl
from genlib_kernels._manifest import PACKAGE
from support import formats

OPERATIONS = [
    name
    for name, entry in PACKAGE.reductions.items()
    if entry.labels == [""] and hasattr(np, name) and name not in ("average", "cov", "vecdot")
]


def formats_of(op):
    return list(PACKAGE.reductions[op].formats)


def result_type(op, value):
    op = op.removeprefix("nan")
    if op in ("sum", "prod", "mean", "var", "std") and value == np.float16:
        value = np.dtype("f4")
    return np.asarray(getattr(np, op)(np.ones((2, 2), value), axis=0)).dtype


def check(op, a, axis=None):
    """Assert that genlib's result for finite or NaN data is right, within the stated bounds."""
    values = np.asarray(a)
    values = values.astype(values.dtype.newbyteorder("="))
    axes = (
        tuple(range(values.ndim))
        if axis is None
        else tuple(sorted(np.atleast_1d(axis) % values.ndim))
    )
    kept = [n for n in range(values.ndim) if n not in axes]
    shape = tuple(values.shape[n] for n in kept)
    rows = values.transpose(*kept, *axes).reshape(math.prod(shape), -1).tolist()
    got = getattr(gl, op)(a, axis)
    assert (got.shape, got.dtype) == (shape, result_type(op, values.dtype))
    assert isinstance(got, np.ndarray) == bool(shape)
    for answer, row in zip(np.ravel(got).tolist(), rows, strict=True):
        check_one(op, answer, list(enumerate(row)), got.dtype)


def check_one(op, answer, numbered, dtype):
    """`numbered` pairs each element's index with its value."""
    want, bound = _exact(op, numbered, dtype)
    if cmath.isnan(want):
        assert cmath.isnan(answer), (op, numbered)
    elif bound:
        assert abs(answer - want) <= bound * float(np.finfo(dtype).eps), (op, numbered)
    else:
        assert answer == want, (op, numbered)


def _exact(op, row, result):
    """The answer, and its allowed error in units of eps."""
    numbered = [(x, n) for n, x in row if not (op.startswith("nan") and x != x)]
    op, row = op.removeprefix("nan"), [x for x, _ in numbered]
    if op in ("any", "all", "count_nonzero"):
        return {"any": any, "all": all, "count_nonzero": sum}[op](x != 0 for x in row), 0
    nans = [n for x, n in numbered if x != x]
    if op in ("argmin", "argmax"):
        pick = min if op == "argmin" else max
        return nans[0] if nans else pick(numbered, key=lambda pair: pair[0])[1], 0
    if nans or (not row and op not in ("sum", "prod")):
        return math.nan, 0
    if op in ("min", "max"):
        return min(row) if op == "min" else max(row), 0
    if result.kind in "iu":
        low = int(np.iinfo(result).min)
        return ((sum(row) if op == "sum" else math.prod(row)) - low) % 2**64 + low, 0
    parts = [[Fraction(x.real) for x in row], [Fraction(x.imag) for x in row]]
    if op == "prod":
        return _product(zip(*parts, strict=True), result, len(row))
    totals, scale = [sum(part) for part in parts], 8 * float(sum(map(abs, parts[0] + parts[1])))
    if op in ("sum", "mean"):
        count = len(row) if op == "mean" else 1
        return complex(totals[0] / count, totals[1] / count), scale / count
    squares = sum(x * x for x in parts[0] + parts[1]) - sum(t * t for t in totals) / len(row)
    answer = float(squares / len(row)) ** (1 if op == "var" else 0.5)
    return answer, 256 * answer


def _product(pairs, result, count):
    real, imag = Fraction(1), Fraction(0)
    for a, b in pairs:
        real, imag = real * a - imag * b, real * b + imag * a
    limits = np.finfo(result)
    if max(abs(real), abs(imag)) > float(limits.max):
        return (math.inf if real > 0 else -math.inf), 0
    answer = complex(real, imag)
    return answer, (2 * count + 2) * abs(answer) + float(limits.smallest_normal)


def draw(op, name, shape, seed=0):
    """Numbers over the format's range, with ties; and NaN where the operation skips it."""
    rng, dtype = np.random.default_rng(seed), formats.value_type(name)
    if dtype.kind in "biu":
        pool = rng.integers(
            *formats.limits(name), 40, dtype if dtype.kind != "b" else "u1", endpoint=True
        )
        pool[:3] = (*formats.limits(name), 0)
        return rng.choice(pool | 1 if "prod" in op and name != "bool" else pool, shape)
    if "prod" in op:
        return rng.choice(
            [
                1,
                -1,
                np.nan if op == "nanprod" and name != "ibm32" else 1,
                1,
                1.25,
                0.75,
                1j if dtype.kind == "c" else 1,
            ],
            shape,
        )
    values = rng.normal(1, 3, shape).round(1) + (
        1j * rng.normal(size=shape) if dtype.kind == "c" else 0
    )
    if op.startswith("nan") and name != "ibm32":
        holes = rng.random(shape) < 0.3
        values = np.where(holes & (np.indices(shape).sum(0) % 2 == 1), np.nan, values)
    return values
