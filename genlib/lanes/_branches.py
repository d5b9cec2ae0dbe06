"""A branch for traced code, which otherwise runs straight through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from genlib.lanes._functions import where
from genlib.lanes._numba import fieldwise
from genlib.lanes._shuffles import all_true
from genlib.lanes._tracing import Traced
from genlib.lanes._values import I32, Value, builder


def unless(holds: Traced, usual: Any, rare: Callable[[], Any]) -> Any:
    """`where(holds, usual, rare())`, but that `rare` runs only if some lane needs it."""
    build = builder()
    is_needed = build.not_(build.extract_element(all_true(holds).value.llvm, I32(0)))
    before = build.block
    with build.if_then(is_needed, likely=False):
        chosen = rare()
        if holds.value.width > 1:
            chosen = where(holds, *fieldwise(lambda x: _resized(holds, x), (usual, chosen)))
        mixed, after = fieldwise(_resized, usual, chosen), build.block

    def either(plain: Traced, mended: Traced) -> Traced:
        joined = build.phi(plain.value.llvm.type)
        joined.add_incoming(plain.value.llvm, before)
        joined.add_incoming(mended.value.llvm, after)
        return Traced(Value(joined, plain.element))

    return fieldwise(either, usual, mixed)


def _resized(like: Traced, x: Traced) -> Traced:
    """States of fewer lanes can be merged too, though a constant in them is a whole vector."""
    return Traced(x.value.shuffle(n % x.value.width for n in range(like.value.width)))
