"""Brings a call's arguments to aligned dask arrays, and makes arguments again of their chunks.

So a task sees what a call on the host would: an expression is still fused with what reads it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.arrays.places import needs_sizes, place_of, refusal
from genlib.arrays.placing import spread
from genlib.arrays.sources import as_source
from genlib.arrays.unwrapping import unmasked
from genlib.executors.dask.chunks import (
    Grid,
    between,
    chunks_of,
    edges,
    in_whole_blocks,
    map_chunks,
    recut,
)
from genlib.executors.dask.host_arrays import ChunkReader, chunked
from genlib.fusion.builders import combine
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import quantises
from genlib.fusion.formulas import view_of
from genlib.fusion.structure import STACK, Node, in_order
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Computed, Elsewhere, Source, Stack, View
from genlib.traversals.maps.writing import converted

# An argument, from chunks: None; a chunk's number; or an expression's steps. Each
# is a chunk's number, or a Form and then its constants and the numbers of the steps that it reads.
Blueprint = int | tuple[Any, ...] | None


class Operands(NamedTuple):
    name: str
    arrays: list[Any]
    blueprints: tuple[Blueprint, ...]
    # Those that the arrays claim. Each is pickled with its package, which a worker then imports.
    formats: tuple[Format, ...]

    @classmethod
    def of(cls, name: str, arguments: Sequence[Any]) -> Operands:
        """Each is an array of any kind, an expression, a source or None."""
        leaves: dict[Hashable, Any] = {}
        blueprints = tuple(_blueprint(name, x, leaves) for x in arguments)
        arrays = _aligned([*leaves.values()])
        return cls(name, arrays, blueprints, tuple(resolve(x.dtype, name) for x in arrays))

    @property
    def grid(self) -> list[Shape]:
        return chunks_of(self.arrays)

    @property
    def shape(self) -> Shape:
        return tuple(map(sum, self.grid))

    def rechunked(self, changes: dict[int, Shape]) -> Operands:
        """With those chunks along some axes, and with no empty ones along the others."""
        grid = [changes.get(n) or between(cuts) for n, cuts in enumerate(edges(self.grid))]
        return self._replace(arrays=[recut(x, _share(grid, x.shape)) for x in self.arrays])

    def map(
        self,
        step: str,
        task: Callable[..., Any],
        dtype: Any = object,
        grid: Grid | None = None,
        others: Sequence[Any] = (),
    ) -> Any:
        """`task` takes a list of the arguments' chunks, each of `others`, and their `block_id`."""
        run = functools.partial(_run, task, self._replace(arrays=[]))
        grid = self.grid if grid is None else grid
        return map_chunks(step, run, [*self.arrays, *others], dtype, grid)


def evaluated(given: Any) -> Any:
    """A dask array of an expression's values, or the array itself."""
    if not isinstance(given, Expression):
        return given
    operands = Operands.of("evaluate", [given])
    if type(operands.blueprints[0]) is int:
        return operands.arrays[0]
    return operands.map("evaluate", _values, given.dtype)


def _values(chunks: Sequence[Any], block_id: Shape) -> Any:
    return _computed(as_source(chunks[0], "evaluate")).array


def _blueprint(name: str, given: Any, leaves: dict[Hashable, Any]) -> Blueprint:
    """`leaves` gains the dask arrays and host views that it reads."""

    def number(identity: Hashable, leaf: Any) -> int:
        leaves.setdefault(identity, leaf)
        return [*leaves].index(identity)

    if isinstance(given, Elsewhere):
        given = spread(given.given, given.axes, len(given.shape))
    if given is None:
        return None
    if not isinstance(given, Expression):
        if place_of(given) in ("dask", "chunks"):
            return number(given.name, _as_dask(given))
        source = as_source(given, name)
        return number(
            len(leaves), _computed(source) if isinstance(source, Computed | Stack) else source
        )
    given._check_memory()
    nodes = in_order(given, _is_operand)
    steps = {id(node): n for n, node in enumerate(nodes)}
    blueprint = tuple(
        number(*_leaf(name, node))
        if _is_operand(node)
        else (node._form, *(steps.get(id(x), x) for x in node._args))
        for node in nodes
    )
    return blueprint if len(blueprint) > 1 else blueprint[0]


def _computed(source: Source) -> View:
    return View(converted(source, source.format.decoded), source.format.decoded)


def _is_operand(node: Node) -> bool:
    """Whether its values must be an array of their own, since a chunk alone cannot give them."""
    return node._form is None or node._form is STACK or quantises(node._form)


def _leaf(name: str, node: Node) -> tuple[Hashable, Any]:
    if node._form is STACK:
        array = da.stack(_aligned([evaluated(item) for item in node._args]))
    elif node._form is not None:
        values, block = Operands.of(name, node._args), node._format.block
        assert block is not None
        values = values.rechunked(
            {len(node._shape) - 1: in_whole_blocks(values.grid[-1], block.count)}
        )
        array = values.map(
            "astype", functools.partial(_quantised, node._format), node._format.value
        )
    elif node._key is not None:
        return node._args[1], view_of(*node._args[0])
    elif place_of(array := node._args[2]) == "cuda":
        raise refusal(f"{name} of a dask array", "cuda")
    return array.name, _as_dask(array)


def _as_dask(array: Any) -> Any:
    return da.from_array(ChunkReader(lazy(array))) if place_of(array) == "chunks" else array


def _quantised(to: Format, chunks: Sequence[Any], block_id: Shape) -> Any:
    return lazy(chunks[0]).astype(to).evaluate()


def _aligned(leaves: list[Any]) -> list[Any]:
    """Scalars stay as they are, and so do arrays whose chunks, even if unknown, are alike."""
    shaped = [x for x in leaves if x.shape]
    if len({repr(getattr(x, "chunks", None)) for x in shaped}) <= 1 and not any(
        isinstance(x, Source) for x in shaped
    ):
        return [chunked(x, ()) if isinstance(x, Source) else x for x in leaves]
    if any(math.isnan(sum(x.shape)) for x in shaped):
        raise needs_sizes("broadcasting")
    whole, grid = np.broadcast_shapes(*(x.shape for x in shaped)), []
    for axis in range(-len(whole), 0):
        spanning = [x for x in shaped if len(x.shape) >= -axis and x.shape[axis] == whole[axis]]
        own = [x.chunks for x in spanning if not isinstance(x, Source)] or [
            da.core.normalize_chunks("auto", x.shape, dtype=x.format.value) for x in spanning[:1]
        ]
        grid.append(between(edge for chunks in own for edge in edges(chunks)[axis]))
    return [
        chunked(x, _share(grid, x.shape))
        if isinstance(x, Source)
        else recut(x, _share(grid, x.shape))
        for x in leaves
    ]


def _share(grid: Grid, shape: Shape) -> tuple[Shape, ...]:
    """The chunks of an operand, which may lack the first axes, and is broadcast along any of 1."""
    pairs = zip(grid[len(grid) - len(shape) :], shape, strict=True)
    return tuple(sizes if sum(sizes) == extent else (1,) for sizes, extent in pairs)


def _run(task: Callable[..., Any], operands: Operands, *chunks: Any, block_id: Shape) -> Any:
    count = len(operands.formats)
    own = [as_claimed(operands.name, *x) for x in zip(chunks, operands.formats, strict=False)]
    arguments = [_rebuilt(blueprint, own) for blueprint in operands.blueprints]
    return task(arguments, *chunks[count:], block_id=block_id)


def as_claimed(name: str, chunk: Any, claimed: Format) -> Any:
    """Nothing makes a chunk have the type that its array declares, nor be without a mask."""
    values = unmasked(chunk, name).values
    found = as_source(values, name).format
    if found.value == claimed.value:
        return values
    if not np.can_cast(found.value, claimed.value):
        raise TypeError(
            f"{name}: a chunk is {found.name}, but its dask array declares {claimed.name}; give "
            "it the right dtype, as with map_blocks(np.asarray, dtype=...)"
        )
    return lazy(values).astype(claimed.value)


def _rebuilt(blueprint: Blueprint, chunks: Sequence[Any]) -> Any:
    if not isinstance(blueprint, tuple):
        return chunks[blueprint] if type(blueprint) is int else blueprint
    nodes: list[Expression] = []
    for step in blueprint:
        if type(step) is int:
            nodes.append(lazy(chunks[step]))
        else:
            nodes.append(combine(step[0], [nodes[x] if type(x) is int else x for x in step[1:]]))
    return nodes[-1]
