"""Every operation of the vocabulary, compiled and interpreted, on all triples of awkward values."""

import numba
import numpy as np
import pytest

from genlib import lanes
from genlib.generator.code import Code, imports, type_name
from genlib.runtime.native.loader import Module
from genlib.runtime.planning.axes import Axis
from genlib.runtime.planning.program import Nest, assemble
from genlib.runtime.planning.staging import TileSteps
from genlib.verification.interpreter import evaluate
from support import vocabulary
from support.depth import sweep

WIDTH = 4


def run(nodes, inputs, path):
    """Compile one kernel that stores every expression."""
    names, code = "abc", Code(nodes, 8)
    lines = ["@abi.inline", "def _all(operands, rows, columns, flags):"]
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
    window = TileSteps(Nest(axes, 0, 1, 1, len(inputs[0])))
    window.add(
        Module("vocabulary", str(path), "map all all").kernel("map", "all"),
        *(window.nest.place(n, n, 0) for n in range(len(arrays))),
    )
    assemble(window.nest, window.steps).run(*arrays)
    return arrays[3:]


@pytest.mark.parametrize("name", vocabulary.TYPES)
def test_interpreted(name):
    inputs = vocabulary.triples(name)
    for op, node in vocabulary.operations(name).items():
        with np.errstate(all="ignore"):
            got = evaluate(node, dict(zip("abc", inputs, strict=True)))
        vocabulary.check(op, inputs, got)


@pytest.mark.parametrize("name", sweep(vocabulary.TYPES, "int8", "float32", "complex64"))
def test_compiled(name, tmp_path):
    inputs, nodes = vocabulary.triples(name, WIDTH), vocabulary.operations(name)
    results = run(list(nodes.values()), inputs, tmp_path / "k.py")
    for op, got in zip(nodes, results, strict=True):
        vocabulary.check(op, inputs, got)


def test_mixing_types_is_an_error_not_a_promotion():
    with pytest.raises(numba.TypingError, match="float32 and int16"):
        numba.njit(lambda: lanes.first(lanes.float32(1) + lanes.int16(1)))()
    with pytest.raises(TypeError, match="only from compiled code"):
        lanes.float32(1)
