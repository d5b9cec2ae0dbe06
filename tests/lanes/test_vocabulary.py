"""Every operation of the vocabulary, compiled, against NumPy on all pairs of awkward values."""

import itertools

import numba
import numpy as np
import pytest

from genlib import lanes
from genlib.generator.code import Code, imports, type_name
from genlib.runtime.native.loader import Module
from genlib.runtime.planning.axes import Axis
from genlib.runtime.planning.program import Nest, assemble
from genlib.runtime.planning.staging import Window
from genlib.spec import expr
from genlib.spec.errors import SpecError
from genlib.spec.vocabulary import OPERATIONS
from genlib.verification.interpreter import evaluate

WIDTH = 4
LIBM = {"pow", "cbrt", "exp", "log", "log2", "log10", "tanh"}


def awkward(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array(
            [n for n in (0, 1, -1, 2, -3, 7, 64, limits.min, limits.max) if n >= limits.min], dtype
        )
    if dtype.kind == "c":
        return np.array([0, 1, -2.5j, 3 + 4j, -0.5 + 7j], dtype)
    return np.array(
        [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 7, 1e-7, 6e4, np.inf, -np.inf, np.nan], dtype
    )


def run(nodes, inputs, path):
    """Compile one kernel that stores every expression."""
    names, code = "abc", Code(nodes, 8)
    lines = ["@abi.kernel", "def _all(operands, rows, columns, flags):"]
    lines += [
        f"    tiles = abi.tiles(operands, {3 + len(nodes)})",
        f"    for j in range(0, columns, {WIDTH}):",
    ]
    for n, x in enumerate(inputs):
        lines.append(
            f"        {names[n]} = abi.load(tiles[{n}], 0, j, "
            f"{type_name(x.dtype.name)}, {WIDTH}, {WIDTH}, 'native')"
        )
    for n, node in enumerate(nodes, start=3):
        lines.append(
            "        "
            + code.statement(
                f"abi.store(tiles[{n}], 0, j, {type_name(node.type)}, ",
                node,
                f", {WIDTH}, False, 'native')",
            )
        )
    source = "\n".join([*lines, "    return 0\n"])
    path.write_text(f"{imports(source)}\n{source}")
    arrays = [*inputs, *(np.empty(len(inputs[0]), node.type) for node in nodes)]
    axes = [Axis(extent, tuple(a.itemsize for a in arrays)) for extent in (1, len(inputs[0]))]
    window = Window(Nest(axes, 0, 1, 1, len(inputs[0])))
    window.add(
        Module("vocabulary", str(path)).address("all"),
        *(window.nest.place(n, n, 0) for n in range(len(arrays))),
    )
    assemble(window.nest, window.steps).run(*arrays)
    return arrays[3:]


@pytest.mark.parametrize(
    "name",
    [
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
    ],
)
def test_vocabulary(name, tmp_path):
    triples = list(itertools.product(awkward(np.dtype(name)), repeat=3)) * WIDTH
    inputs = list(np.array(triples, name).T.copy())
    nodes = {}
    for op, rule in OPERATIONS.items():
        try:
            nodes[op] = expr.apply(op, *(expr.name(v, name) for v in "abc"[: rule.arity]))
        except SpecError as error:
            assert "is not defined for" in str(error)
    for (op, node), got in zip(
        nodes.items(), run(list(nodes.values()), inputs, tmp_path / "k.py"), strict=True
    ):
        with np.errstate(all="ignore"):
            want = evaluate(node, dict(zip("abc", inputs, strict=True)))
        if got.dtype.kind in "fc" and (op in LIBM or name == "complex64"):
            np.testing.assert_allclose(got, want, 4 * np.finfo(got.dtype).eps, err_msg=op)
            continue
        np.testing.assert_array_equal(got, want, err_msg=op)
        if got.dtype.kind == "f" and op != "clip":
            np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]), op)


def test_mixing_types_is_an_error_not_a_promotion():
    with pytest.raises(numba.TypingError, match="float32 and int16"):
        numba.njit(lambda: lanes.first(lanes.float32(1) + lanes.int16(1)))()
    with pytest.raises(TypeError, match="only from compiled code"):
        lanes.float32(1)
