"""With `genlib.lanes`, all that generated code may import. It is not for use by hand.

A package records its format version, and `package` refuses any but this release's.

A kernel is `kernel(operands, rows, columns, flags[, variant]) -> int`. `operands` is the
address of three words for each operand: address, row stride and stride. The variant is a byte
order or a number, fixed at compile time. A non-zero result reports a misfit or an alert.
"""

from __future__ import annotations

import typing
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from genlib.arrays.hints import Values
from genlib.runtime.guard import imported
from genlib.runtime.native.protocol import ALERT, EDGE_MODES, EMPTY, FRESH, STRAY, STREAM
from genlib.runtime.registry import package

__all__ = ["ALERT", "EDGE_MODES", "EMPTY", "FRESH", "STRAY", "STREAM", "package"]

# For signatures. They are spelt through this module because an operation may be called `int`.
Array: TypeAlias = Any
Axis: TypeAlias = int | str | tuple[int | str, ...] | None
DType: TypeAlias = Any
Flag: TypeAlias = bool
Methods: TypeAlias = tuple[Callable[..., None], Callable[..., Any], Callable[..., Any]]
Mask: TypeAlias = Any
Mode: TypeAlias = typing.Literal["reflect", "mirror", "nearest", "wrap", "constant"]
OneAxis: TypeAlias = int | str
Real: TypeAlias = float
Result: TypeAlias = Values
Target: TypeAlias = Any
Tuple = typing.Tuple  # type: ignore[type-arg]  # noqa: UP006
Whole: TypeAlias = int
INF, NAN = np.inf, np.nan

if typing.TYPE_CHECKING:  # a generated function is annotated with what its caller gets
    _Function = typing.TypeVar("_Function")

    def public(package: object) -> Callable[[_Function], _Function]: ...


# Each group loads on first use: a built kernel needs neither the one nor Numba for the other.
_DESCRIBING = dict.fromkeys(
    ("apply", "apply_stencil", "apply_to_rows", "public", "reduce"), "api.declared"
)
_METHODS = dict.fromkeys(
    ("combine", "fold_row", "methods", "reduce_bytes", "reduce_row"), "api.methods"
)
_COMPILE_TIME = {
    "inline": "compiler.inlining",
    **dict.fromkeys(("kernel", "loop"), "compiler.translating"),
    **dict.fromkeys(("alignment", "field_sizes", "indices"), "compiler.tiles"),
    **dict.fromkeys(("itemsize", "joined", "live", "load", "prefetch", "ramp"), "compiler.tiles"),
    **dict.fromkeys(("alternate", "slide", "spread", "store", "stream", "tiles"), "compiler.tiles"),
    **dict.fromkeys(
        ("excerpt", "has_wide_vectors", "likes_prefetching", "multiply_add"), "compiler.tiles"
    ),
    **dict.fromkeys(
        ("count_bits", "fetch_add", "peek", "poke", "raw_stack_bytes", "stack_bytes"),
        "compiler.words",
    ),
    **dict.fromkeys(("read_bits", "write_bits"), "lanes._bit_fields"),
    "each_row": "compiler.rows",
    "parameter": "compiler.parameters",
    "spaced": "lanes._shuffles",
    "traced": "lanes._numba",
    "unless": "lanes._branches",
    "expose_to_numba": "compiler.exposure",
}


def __getattr__(name: str) -> Any:
    group = next((x for x in (_DESCRIBING, _METHODS) if name in x), _COMPILE_TIME)
    if name not in group:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # All at once: Numba would miss whatever was registered in the middle of a compilation.
    for offered, module in group.items():
        globals()[offered] = getattr(imported(f"genlib.{module}"), offered)
    return globals()[name]
