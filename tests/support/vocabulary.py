"""Every operation of the vocabulary on awkward values.

The right answers are NumPy's, or worked out in Python's own numbers where NumPy has none.
"""

import contextlib
import itertools
import math
import warnings
from fractions import Fraction

import numpy as np
import scipy.special

from genlib.spec import expr
from genlib.spec.mistakes import SpecError
from genlib.spec.vocabulary import ELEMENTARY, OPERATIONS
from support.formats import cast

TYPES = [
    "bool",
    "int8",
    "uint16",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
]
INEXACT = {*ELEMENTARY, "hypot", "deg2rad", "rad2deg"}


def awkward(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [n for n in (0, 1, -1, 2, -3, 7, 64, limits.min, limits.max) if n >= limits.min]
    if dtype.kind == "c":
        return [0, 1, -2.5j, 3 + 4j, -0.5 + 7j]
    return [
        0.0,
        -0.0,
        1,
        -1,
        0.5,
        2.5,
        -3.5,
        7,
        1e-7,
        6e4,
        np.finfo(dtype).smallest_subnormal,
        np.inf,
        -np.inf,
        np.nan,
    ]


def triples(name, repeat=1):
    """The arrays a, b and c."""
    rows = list(itertools.product(awkward(np.dtype(name)), repeat=3)) * repeat
    return list(np.array(rows, name).T.copy())


def operations(name):
    """Those that the type has, as expressions of a, b and c."""
    nodes = {}
    for op, rule in OPERATIONS.items():
        # Integers are cast to floats for these, so only the floats' own need compiling.
        if op[0] == "_" or (op in ELEMENTARY - {"pow", "exp"} and "float" not in name):
            continue
        with contextlib.suppress(SpecError):
            nodes[op] = expr.apply(op, *(expr.name(v, name) for v in "abc"[: rule.arity]))
    assert {"eq", "where", "abs"} <= nodes.keys()
    return nodes


def _extreme(pick, skips_nan):
    def choose(a, b):
        numbers = [x for x in (a, b) if x == x]
        if len(numbers) < (1 if skips_nan else 2):
            return math.nan
        return pick(numbers, key=lambda x: (x, math.copysign(1, x)))

    return choose


def _power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) * (abs(a) == 1)


def _exponent(x):
    larger = max(abs(x.real), abs(x.imag))
    return (
        1022 if larger == math.inf else math.frexp(larger)[1] - 1 if larger >= 2**-1022 else -1022
    )


def _ldexp(x, power):
    if isinstance(x, complex):
        return complex(_ldexp(x.real, power), _ldexp(x.imag, power))
    try:
        return math.ldexp(x, max(-9999, min(power, 9999)))
    except OverflowError:
        return math.copysign(math.inf, x)


def _sum_error(a, b, dtype):
    if isinstance(a, complex):
        half = np.finfo(dtype).dtype
        return complex(_sum_error(a.real, b.real, half), _sum_error(a.imag, b.imag, half))
    a, b = (float(dtype.type(x)) for x in (a, b))
    rounded = float(dtype.type(a) + dtype.type(b))
    return (
        float(Fraction(a) + Fraction(b) - Fraction(rounded)) if math.isfinite(rounded) else math.nan
    )


def expected(op, inputs, dtype):
    """`dtype` is used only where NumPy has no opinion."""
    a, b, _ = inputs
    models = {
        "minimum": _extreme(min, False),
        "maximum": _extreme(max, False),
        "fmin": _extreme(min, True),
        "fmax": _extreme(max, True),
        "abs2": lambda x, _: x.real * x.real + x.imag * x.imag,
        "complex_of": complex,
        "difference": lambda x, y: x - y,
        "sum_error": lambda x, y: _sum_error(x, y, dtype),
        "exponent": lambda x, _: _exponent(x * 1.0),
        "mantissa": lambda x, _: _ldexp(x * 1.0, -_exponent(x * 1.0)),
        "ldexp": lambda x, power: _ldexp(x * 1.0, cast(power, "int64")[0]),
    }
    if a.dtype.kind in "biu":
        models |= {"pow": _power, "reciprocal": lambda x, _: x * (abs(x) == 1)}
    if op not in models:
        rule = OPERATIONS[op]
        return getattr(scipy.special if op in ("erf", "expit") else np, rule.ufunc or op)(
            *inputs[: rule.arity]
        )
    answers = list(map(models[op], a.tolist(), b.tolist()))
    if dtype.kind in "iu":
        return np.array([n % 2**64 for n in answers], "u8").astype(dtype)
    return np.array(answers).astype(dtype)


def check(op, inputs, got):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        want = expected(op, inputs, got.dtype)
    assert got.dtype == want.dtype, op
    if got.dtype.kind in "fc" and (op in INEXACT or inputs[0].dtype.kind == "c"):
        info = np.finfo(got.dtype)
        np.testing.assert_allclose(got, want, 4 * info.eps, info.smallest_subnormal, err_msg=op)
        return
    np.testing.assert_array_equal(got, want, err_msg=op)
    if got.dtype.kind == "f" and op not in ("clip", "sum_error"):  # which leave a zero's sign open
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]), op)


def cuda_kernel(nodes, name):
    """A kernel that writes the bits of each expression to a row of 64-bit words."""
    from genlib.generator.code import cuda_imports
    from genlib.generator.scalars import ScalarCode, compounds_in, from_bits, to_bits

    code, lines = ScalarCode(list(nodes), 8), ["@gpu.kernel", "def run(inputs, results):"]
    lines.append("    for n in range(cuda.grid(1), inputs.shape[1], cuda.gridsize(1)):")
    for row, variable in enumerate("abc"):
        lines.append(f"        {variable} = {from_bits(f'inputs[{row}, n]', name)}")
    for row, node in enumerate(nodes):
        lines.append("        " + code.statement("result = ", node))
        slots = f"results[{row}, n, 0]" + f", results[{row}, n, 1]" * (node.type == "complex128")
        lines.append(f"        {slots} = {to_bits('result', node.type)}")
    for signature, value in compounds_in("\n".join(lines)).items():
        body = ScalarCode([value], 4).statement("return ", value)
        lines += ["@gpu.device", f"def {signature}:", f"    {body}"]
    source, namespace = "\n".join(lines), {"__name__": "vocabulary"}
    exec(f"{cuda_imports(source)}\n{source}", namespace)
    return namespace["run"]
