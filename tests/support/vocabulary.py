"""Every operation of the vocabulary on awkward values, and what NumPy makes of them."""

import contextlib
import itertools

import numpy as np

from genlib.spec import expr
from genlib.spec.mistakes import SpecError
from genlib.spec.vocabulary import OPERATIONS
from genlib.verification.interpreter import evaluate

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
LIBM = {"pow", "cbrt", "exp", "log", "log2", "log10", "tanh"}


def awkward(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [n for n in (0, 1, -1, 2, -3, 7, 64, limits.min, limits.max) if n >= limits.min]
    if dtype.kind == "c":
        return [0, 1, -2.5j, 3 + 4j, -0.5 + 7j]
    return [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 7, 1e-7, 6e4, np.inf, -np.inf, np.nan]


def triples(name, repeat=1):
    """The arrays a, b and c."""
    rows = list(itertools.product(awkward(np.dtype(name)), repeat=3)) * repeat
    return list(np.array(rows, name).T.copy())


def operations(name):
    """Those that the type has, as expressions of a, b and c."""
    nodes = {}
    for op, rule in OPERATIONS.items():
        with contextlib.suppress(SpecError):
            nodes[op] = expr.apply(op, *(expr.name(v, name) for v in "abc"[: rule.arity]))
    assert {"eq", "where", "abs"} <= nodes.keys()
    return nodes


def check(op, node, inputs, got):
    with np.errstate(all="ignore"):
        want = evaluate(node, dict(zip("abc", inputs, strict=True)))
    if got.dtype.kind in "fc" and (op in LIBM or inputs[0].dtype.kind == "c"):
        np.testing.assert_allclose(got, want, 4 * np.finfo(got.dtype).eps, err_msg=op)
        return
    np.testing.assert_array_equal(got, want, err_msg=op)
    if got.dtype.kind == "f" and op != "clip":
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]), op)


def cuda_kernel(nodes, name):
    """A kernel that writes the bits of each expression to a row of 64-bit words."""
    from genlib.generator.code import cuda_imports
    from genlib.generator.scalars import ScalarCode, from_bits, to_bits

    code, lines = ScalarCode(list(nodes), 8), ["@gpu.kernel", "def run(inputs, results):"]
    lines.append("    for n in range(cuda.grid(1), inputs.shape[1], cuda.gridsize(1)):")
    for row, variable in enumerate("abc"):
        lines.append(f"        {variable} = {from_bits(f'inputs[{row}, n]', name)}")
    for row, node in enumerate(nodes):
        lines.append("        " + code.statement("result = ", node))
        slots = f"results[{row}, n, 0]" + f", results[{row}, n, 1]" * (node.type == "complex128")
        lines.append(f"        {slots} = {to_bits('result', node.type)}")
    source, namespace = "\n".join(lines), {"__name__": "vocabulary"}
    exec(f"{cuda_imports(source)}\n{source}", namespace)
    return namespace["run"]
