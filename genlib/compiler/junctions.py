"""Where a loop's paths meet, and each variable's values become one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from genlib.compiler.scalars import common, is_number, raw_as, wrapped
from genlib.lanes._tracing import Traced
from genlib.lanes._values import Value, builder

Variables = dict[str, Any]


class Clash(TypeError):
    """The values have no type in common."""


class Path(NamedTuple):
    block: ir.Block
    variables: Variables


class Junction:
    """A block that paths lead to. Those that lead back to a loop's head arrive after `enter`."""

    def __init__(self) -> None:
        self.block, self._paths = builder().append_basic_block(), list[Path]()
        self._changing: Variables | None = None

    def arrive(self, variables: Variables) -> None:
        path = Path(builder().block, dict(variables))
        builder().branch(self.block)
        self._paths.append(path)
        for name, own in (self._changing or {}).items():
            try:
                _fieldwise(lambda joined, x: _feed(joined, x, path.block), [own, variables[name]])
            except (Clash, KeyError):
                raise TypeError(f"{name} changes its type in the loop") from None

    def enter(self, changing: Sequence[str] = ()) -> Variables | None:
        """Go on from here, with the variables that every path gives one type; or None, if no path
        leads here. Those that are `changing` will have other values by later paths."""
        build, variables = builder(), {}
        build.position_at_end(self.block)
        if not self._paths:
            build.unreachable()
            return None
        for name in self._paths[0].variables:
            meet = self._joined if name in changing else self._agreed
            try:
                variables[name] = _fieldwise(meet, [x.variables[name] for x in self._paths])
            except (Clash, KeyError):
                continue  # reading it is the error
        self._changing = {name: variables[name] for name in changing if name in variables}
        return variables

    def _agreed(self, first: Any, *others: Any) -> Any:
        is_known = not isinstance(first, Traced)
        is_same = all(x is first or (is_known and repr(x) == repr(first)) for x in others)
        return first if is_same else self._joined(first, *others)

    def _joined(self, *values: Any) -> Traced:
        build, first = builder(), values[0]
        if are_numbers := all(map(is_number, values)):
            element = common(*values)
        elif all(_is_like(first, x) for x in values):
            element = first.element
        else:
            raise Clash
        build.position_at_start(self.block)
        phi = build.phi(element.vector(1).element if are_numbers else first.value.llvm.type)
        build.position_at_end(self.block)
        joined = wrapped(phi, element) if are_numbers else Traced(Value(phi, element))
        for x, path in zip(values, self._paths, strict=True):
            _feed(joined, x, path.block)
        return joined


def _is_like(a: Any, b: Any) -> bool:
    are_vectors = all(isinstance(x, Traced) and not is_number(x) for x in (a, b))
    return are_vectors and (a.element, a.value.width) == (b.element, b.value.width)


def _feed(joined: Traced, x: Any, block: ir.Block) -> None:
    if _is_like(joined, x):
        joined.value.llvm.add_incoming(x.value.llvm, block)
    elif is_number(joined) and is_number(x) and common(joined, x) == joined.element:
        with builder().goto_block(block):
            joined.value.llvm.operands[0].add_incoming(raw_as(x, joined.element), block)
    else:
        raise Clash


def _fieldwise(function: Callable[..., Any], values: list[Any]) -> Any:
    first = values[0]
    if not isinstance(first, tuple):
        return function(*values)
    if not all(isinstance(x, tuple) and len(x) == len(first) for x in values):
        raise Clash
    fields = [_fieldwise(function, [*each]) for each in zip(*values, strict=True)]
    return getattr(first, "_make", tuple)(fields)
