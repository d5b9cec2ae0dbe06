"""Elementwise kernels: what each reads, computes and writes."""

from __future__ import annotations

from dataclasses import dataclass

from genlib.spec import expr, types
from genlib.spec.expr import Expr


@dataclass(frozen=True)
class Port:
    """An operand in memory. An `ordered` one has the byte order the kernel is compiled for."""

    carrier: str
    ordered: bool = False
    variable: str = ""

    @property
    def itemsize(self) -> int:
        return types.size(self.carrier)


@dataclass(frozen=True)
class Map:
    name: str
    doc: str
    inputs: tuple[Port, ...]
    output: Port
    body: Expr
    # Lanes where this is true make the kernel report a value that does not fit.
    check: Expr | None = None

    @property
    def lanes(self) -> int:
        """A cache line of the widest type in play: two AVX registers, so few spill."""
        sizes = [types.size(node.type) for node in expr.walk(self.body)]
        return 64 // max(sizes)
