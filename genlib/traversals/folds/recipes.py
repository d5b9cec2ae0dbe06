"""Picks a reduction's kernels: listed ones, or those that a call's terms make from their parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel, Listed, Recipe
from genlib.runtime.planning.program import CONSTANTS, RESULT_CONSTANTS, Operand
from genlib.runtime.registry import Result
from genlib.runtime.sources import View
from genlib.traversals.folds.requests import Call, Terms
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import Missing, Number, is_nan


def constants_of(result: int) -> Operand:
    return CONSTANTS._replace(offset=result * RESULT_CONSTANTS.size)


class Recipes:
    """`rows` is any state's listed row kernel. `along` says that the axis runs along the rows."""

    def __init__(self, call: Call) -> None:
        self.call, self.reduction = call, call.request.reduction
        self.terms = call.request.terms or Terms()
        self.module = self.reduction.module(call.kernels.name)

    def formats(self, count: int) -> list[Format]:
        """What the kernels read that many sources as."""
        extras = [named("bool")] * self.terms.is_masked + [named("int32")] * bool(self.terms.groups)
        return [self.call.kernels] * (count - len(extras)) + extras

    def rows(self, result: Result) -> Kernel:
        return self.module.kernel("rows", result.state, self.call.kernels.order)

    def state(self, result: Result) -> Result:
        """`result`, with the count that its state may have gained."""
        return result._replace(codes=f"{result.codes} f8") if self._tally(result) else result

    def taking(self, result: Result, rows: Kernel, along: bool) -> Kernel:
        way, tally = "row" if along else "column", self._tally(result)
        if self.terms.groups is not None:
            return self._made(rows, "groups", f"group_{way}", (), tally)
        if self.terms.reach:
            return self._made(rows, "scans", f"total_{way}", (), tally)
        if tally:
            return self._made(rows, "tallies", f"tallied_{way}", (), tally)
        return rows.module.kernel(f"{way}s", rows.listed.owner, rows.variant)

    def finishing(self, result: Result) -> Kernel:
        finish = self.module.kernel("finish", result.finish)
        if self.call.request.terms is None:
            return finish
        return self._made(
            finish, "tallies", "conclusion", (), self._tally(result), self._rules(result)
        )

    def scanning(self, result: Result, loops: str, factory: str, *options: Any) -> Kernel:
        finish = self.module.kernels["finish", result.finish]
        options = self._tally(result), self._rules(result), *options
        return self._made(self.rows(result), loops, factory, (finish,), *options)

    def in_patches(self, result: Result, factory: str, *options: Any) -> Kernel:
        rows, tally = self.rows(result), self._tally(result)
        rows = rows if factory in ("lift", "slide") else rows._replace(variant=None)
        if factory != "conclude":
            return self._made(rows, "patches", factory, (), tally, *options)
        finish = self.module.kernels["finish", result.finish]
        return self._made(rows, "patches", factory, (finish,), tally, self._rules(result))

    def carrying(self, result: Result) -> Kernel:
        return self._made(
            self.rows(result)._replace(variant=None), "scans", "carry", (), self._tally(result)
        )

    def constants(self) -> bytes:
        terms, blocks = self.terms, []
        for result, signal in zip(self.call.results, self.reduction.signals, strict=True):
            to = named(result.type)
            numbers = number_in(to, terms.fill, True), number_in(to, terms.initial, False)
            known = self.call.length, self.call.request.ddof, terms.min_count
            blocks.append(RESULT_CONSTANTS.pack(*known, signal, *numbers))
        return b"".join(blocks)

    def _made(
        self, kernel: Kernel, loops: str, factory: str, others: tuple[Listed, ...], *options: Any
    ) -> Kernel:
        return kernel._replace(recipe=Recipe(loops, f"{factory}_kernel", others, options))

    def _tally(self, result: Result) -> tuple[bool, bool] | None:
        """Whether there is a mask, and NaN is not counted; or None, if nothing need be counted."""
        terms, peers = self.terms, [x for x in self.call.results if x.state == result.state]
        traits = " ".join(x.traits for x in peers)
        # An alert already tells of a result with nothing but NaN.
        is_unsure = terms.min_count or any(
            "needs_values" in x.traits and not x.alerts for x in peers
        )
        has_nan = self.call.kernels.value.kind in "fc"
        skips_nan = terms.fills and has_nan and "skips_nan" in traits and bool(is_unsure)
        sizes_vary = terms.groups is not None and (is_unsure or any(x.counts for x in peers))
        return (terms.is_masked, skips_nan) if terms.is_masked or skips_nan or sizes_vary else None

    def _rules(self, result: Result) -> tuple[bool, bool, bool, bool, str]:
        terms = self.terms
        may_be_empty = terms.reach is None or self._tally(result) is not None
        needs_values = may_be_empty and "needs_values" in result.traits
        has_minimum = terms.min_count > 0 and "always" not in result.traits
        initial = self.reduction.initial if terms.initial else ""
        return needs_values, has_minimum, terms.fills, self.call.lacks_fill, initial


def states_of(call: Call) -> dict[str, Result]:
    """Each has a count as its last field, if the call's terms need one."""
    return dict(zip(call.states, map(Recipes(call).state, call.states.values()), strict=True))


def state_kernel(call: Call, result: Result, factory: str) -> Kernel:
    """What one of `loops/states.py` makes for a result's state."""
    recipes = Recipes(call)
    state = recipes.state(result)
    recipe = Recipe("states", f"{factory}_kernel", (), (state != result, len(state.fields)))
    return recipes.module.kernel("finish", result.finish)._replace(recipe=recipe)


def number_in(to: Format, given: Number | None, is_fill: bool) -> bytes:
    """A fill value defaults to NaN, and in an integer must be exact."""
    number = np.frombuffer(given[1], given[0]).reshape(()) if given else None
    if number is None or (is_fill and np.isnan(number)):
        return np.array(np.nan, to.value).tobytes() if to.value.kind in "fc" else b""
    held = converted(View(number, named(number.dtype.name)), to, "raise")
    if is_fill and to.value.kind in "biu" and held.item() != number.item():
        raise ValueError(f"the result is {to}, which cannot hold the fill_value {number}")
    return held.tobytes()


def fill_for(missing: Missing, to: Format) -> Any:
    """What stands for a missing result; or None, if nothing can."""
    stored = number_in(to, missing.fill, is_fill=True)
    is_lost = not stored or (missing.lacks_nan and is_nan(missing.fill))
    return None if is_lost else np.frombuffer(stored, to.value)[0]
