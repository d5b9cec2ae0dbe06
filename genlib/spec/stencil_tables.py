"""`[stencil.*]` tables. Each neighbour that the body reads becomes an input of its kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from genlib.spec import expr, settings_keys, types
from genlib.spec.elementwise_tables import ElementwiseSpec, body_map, read_results
from genlib.spec.expr import Expr
from genlib.spec.format_tables import FormatSpec, select
from genlib.spec.maps import Port
from genlib.spec.mistakes import SpecError, located
from genlib.spec.operation_tables import read_operation
from genlib.spec.parse import Scope
from genlib.spec.tables import Table
from genlib.spec.vocabulary import promote

MAX_OFFSET = 32
MAX_TAPS = 220  # with the parameters and results, a kernel's operands fit the driver's
MAX_RANK = 8
_KEYWORDS = {"mode", "cval"}

Tap = tuple[int, tuple[int, ...]]  # an argument's number, and its offsets


@dataclass(frozen=True)
class StencilSpec(ElementwiseSpec):
    taps: list[Tap]  # in the order of each kernel's inputs
    reads: dict[str, str]  # the type that the arguments are read as, by format name

    @property
    def rank(self) -> int:
        return len(self.taps[0][1])


def read_stencil(
    name: str, table: Table, formats: Mapping[str, FormatSpec], scope: Scope
) -> StencilSpec:
    table.allow(settings_keys.STENCIL)
    shared = read_operation(name, table)
    for key in ("args", "params"):
        for taken in _KEYWORDS.intersection(shared[key]):
            raise SpecError(
                f"{table.at(key)}: {taken!r} already has a meaning; choose another name"
            )
    results, stored = read_results(table, formats)
    stencil = StencilSpec(**shared, stored=stored, kernels={}, taps=[], reads={})
    for dtype in select(table, formats):
        with table.locating(f" for {dtype.name}"):
            own = replace(scope, aliases=types.aliases(dtype.value))
            with located("accumulator"):
                wanted = table.get("accumulator", str, default=promote([dtype.value, "float32"]))
                to = own.type_named(wanted)
            _add_kernel(stencil, results, dtype.name, "float32" if to == "float16" else to, own)
    return stencil


def _add_kernel(
    stencil: StencilSpec, results: dict[str, str], name: str, to: str, scope: Scope
) -> None:
    centres = {arg: expr.name(arg, to) for arg in stencil.args}
    taps: dict[str, Tap] = {arg: (n, ()) for n, arg in enumerate(stencil.args)}
    ranks: list[int] = []

    def neighbour(array: Expr, offsets: tuple[int, ...]) -> Expr:
        arg = next((arg for arg, x in centres.items() if x == array), None)
        if arg is None:
            raise SpecError("only an argument has neighbours; index that, and then compute")
        ranks.append(len(offsets))
        _check(offsets, ranks[0])
        variable = "_".join([arg, *(f"m{-x}" if x < 0 else f"p{x}" if x else "0" for x in offsets)])
        tap = stencil.args.index(arg), offsets
        while variable in stencil.params or taps.get(variable, tap) != tap:
            variable += "_"
        taps[variable] = tap
        return expr.name(variable, to) if any(offsets) else array

    kernel = body_map(stencil, results, replace(scope, values=centres, neighbour=neighbour), to, to)
    used = [x for x in taps if any(x in expr.variables(each) for each in kernel.results)]
    with located("body"):
        if not ranks:
            raise SpecError("it reads no neighbour, such as x[-1]; declare it as [elementwise]")
        if len(used) > MAX_TAPS:
            raise SpecError(f"it may read {MAX_TAPS} neighbours, not {len(used)}; use gl.convolve")
    inputs = (*(Port(to, variable=x) for x in used), *kernel.inputs)
    stencil.kernels[name], stencil.reads[name] = replace(kernel, inputs=inputs), to
    stencil.taps[:] = [(taps[x][0], taps[x][1] or (0,) * ranks[0]) for x in used]


def _check(offsets: tuple[int, ...], rank: int) -> None:
    if len(offsets) != rank:
        raise SpecError(f"every neighbour needs as many offsets as the first, which has {rank}")
    if not 0 < rank <= MAX_RANK:
        raise SpecError(f"a neighbour has from 1 to {MAX_RANK} offsets, not {rank}")
    for far in (x for x in offsets if abs(x) > MAX_OFFSET):
        raise SpecError(f"an offset is from {-MAX_OFFSET} to {MAX_OFFSET}, not {far}")
