"""Elementwise kernels: what each reads, computes and writes."""

from __future__ import annotations

from dataclasses import dataclass

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.vocabulary import ELEMENTARY

# The byte order that the kernel is being compiled for.
KERNEL_ORDER = "order"


@dataclass(frozen=True)
class Port:
    """An operand in memory."""

    carrier: str
    order: str = "native"
    variable: str = ""
    is_constant: bool = False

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
    # Assignments that come before the body.
    prelude: tuple[tuple[str, Expr], ...] = ()
    # Any further results, each of which is written as its own type.
    others: tuple[Expr, ...] = ()

    @property
    def results(self) -> list[Expr]:
        return [self.body, *self.others]

    @property
    def lanes(self) -> int:
        """A cache line of the widest type in play: two AVX registers, so few spill.

        A polynomial is a long chain of dependent steps, so it takes two lines, which overlap.
        """
        nodes = list(expr.walk(*self.results, *(x for _, x in self.prelude)))
        if not self.prelude:  # what follows from parameters alone is computed in one lane
            constants = {port.variable for port in self.inputs if port.is_constant}
            nodes = [x for x in nodes if not constants or expr.variables(x) - constants]
        sizes = [types.size(node.type) for node in nodes]
        has_chains = any(x.op in ELEMENTARY and types.kind(x.type) == "f" for x in nodes)
        return min(128 // max(sizes), 32) if has_chains else 64 // max(sizes)
