"""The elementary functions' errors in ULP, against long double or mpmath, on awkward arguments."""

import math

import mpmath
import numpy as np

from genlib.fusion.builders import build

ONE = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh"
TWO = ("pow", "arctan2", "hypot", "logaddexp")
FUNCTIONS = [*ONE.split(), "erf", "expit", "deg2rad", "rad2deg", *TWO]
PI = np.longdouble("3.14159265358979323846264338327950288")


def _erf(x):
    if not x.size or x.astype("f4").tolist() == x.tolist():
        return np.vectorize(math.erf, [float])(x.astype(float))
    with mpmath.workprec(80):
        digits = [
            mpmath.nstr(mpmath.erf(min(max(float(v), -9), 9)), 24) if v == v else "nan" for v in x
        ]
    return np.copysign(np.array(digits, np.longdouble), x)


_REFERENCES = {
    "erf": _erf,
    "expit": lambda x: np.where(x < 0, np.exp(x), 1) / (1 + np.exp(-abs(x))),
    "pow": np.power,
    "deg2rad": lambda x: x * (PI / 180),
    "rad2deg": lambda x: x * (180 / PI),
}


def beside(centres, dtype, reach=2):
    """The floats nearest to each centre, and their negatives."""
    with np.errstate(over="ignore"):
        words = np.asarray(centres).astype(dtype).view(f"i{np.dtype(dtype).itemsize}")
    near = (words[:, None] + np.arange(-reach, reach + 1, dtype=words.dtype)).view(dtype).ravel()
    return np.concatenate([near, -near])


def specials(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.5,
        1,
        2,
        2.5,
        3,
        2**info.nmant + 1,
        info.max,
        np.inf,
        np.nan,
    ]
    return np.array([*sizes, *(-np.array(sizes))], dtype)


def arguments(name, dtype, count, seed=0):
    rng, info = np.random.default_rng(seed), np.finfo(dtype)

    def anything():
        bits = rng.integers(0, 256, count * info.bits // 8, "u1").view(dtype)
        everyday = rng.standard_normal(count) * 10.0 ** rng.uniform(-2, 3, count)
        return np.concatenate([bits, everyday, rng.uniform(-1.6, 1.6, count)], dtype=dtype)

    if name in TWO:
        pairs = [np.meshgrid(specials(dtype), specials(dtype)), (anything(), anything())]
        if name == "pow":  # every size of result, from bases near the reduction's edges and near 1
            for base in (
                rng.uniform(0.7, 1.42, count),
                1 + rng.normal(0, 1e-6, count),
                abs(anything()),
            ):
                base = base.astype(dtype)
                size = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, len(base))
                pairs.append((base, (size / np.log2(base)).astype(dtype)))
        return [np.concatenate([pair[n].ravel() for pair in pairs]) for n in (0, 1)]
    halves = np.arange(1, 2 * (info.nmant - info.minexp + 4), dtype="g") / 2
    edges = [halves, halves * np.log(np.longdouble(2)), 2.0 ** (halves + info.minexp - info.nmant)]
    edges += [2.0**halves, halves * np.log(np.longdouble(2)) / 2, [20, 40, 80, 6000, 6e6]]
    if name in ("sin", "cos", "tan"):
        edges.append(np.concatenate([np.arange(9000), rng.integers(0, 10**7, count)]) * PI / 4)
    if name == "erf":
        edges = [[1, 6]]
    return [np.concatenate([specials(dtype), anything(), beside(np.concatenate(edges), dtype)])]


def worst_error(name, *given):
    """Asserts that special results and the signs of zeros are right."""
    got = build(name, *given).evaluate()
    exact = (_REFERENCES.get(name) or getattr(np, name))(*(x.astype("g") for x in given))
    want = exact.astype(got.dtype)
    assert got.dtype == given[0].dtype
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want), name)
    # An infinity is as far past the largest number as the next one would be.
    top = 2 * np.ldexp(np.longdouble(1), np.finfo(got.dtype).maxexp - 1)
    size = np.maximum(abs(want), abs(np.maximum(*given))) if name == "logaddexp" else abs(want)
    size = np.minimum(size, np.nextafter(np.finfo(got.dtype).max, 0, dtype=got.dtype))
    errors = abs(np.clip(got.astype("g"), -top, top) - np.clip(exact, -top, top)) / np.spacing(size)
    is_exact = ~np.isfinite(exact) | (exact == 0) & (name != "logaddexp")
    np.testing.assert_array_equal(got[is_exact], want[is_exact], name)
    is_signed = (want == want) & (name != "logaddexp")
    np.testing.assert_array_equal(np.signbit(got[is_signed]), np.signbit(want[is_signed]), name)
    at = np.nanargmax(errors)
    return float(errors[at]), [x[at] for x in given]


def measure(name, dtype, count, seed=0):
    with np.errstate(all="ignore"):
        return worst_error(
            name, *arguments(name, dtype, count // (20 if name == "erf" else 1), seed)
        )
