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

from genlib.api import conversions
from genlib.backends.dask.chunks import (
    Grid,
    between,
    chunks_of,
    edges,
    in_whole_blocks,
    map_chunks,
    recut,
)
from genlib.backends.dask.host_arrays import chunked
from genlib.fusion.builders import combine
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import quantises
from genlib.fusion.formulas import view_of
from genlib.fusion.structure import STACK, Node, in_order
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted
from genlib.storage.arrays import Chunked, as_source
from genlib.storage.foreign import PLAIN_TYPES, kind_of, needs_sizes, refusal
from genlib.storage.labels import check_labels
from genlib.storage.masks import check_unmasked
from genlib.storage.promotion import as_sources

# An argument, from chunks: None or True as it is; a chunk's number; or an expression's steps. Each
# is a chunk's number, or a Form and then its constants and the numbers of the steps that it reads.
Blueprint = bool | int | tuple[Any, ...] | None


class Operands(NamedTuple):
    name: str
    arrays: list[Any]
    blueprints: tuple[Blueprint, ...]
    # Each is pickled with its package, which a worker then imports before it meets a chunk.
    formats: tuple[Format, ...]  # of the arguments that are arrays

    @classmethod
    def of(cls, name: str, arguments: Sequence[Any]) -> Operands:
        """Each is an array of any kind, an expression or a source; or None, or True."""
        leaves: dict[Hashable, Any] = {}
        blueprints = tuple(_blueprint(name, x, leaves) for x in arguments)
        arrays = _aligned([*leaves.values()])
        formats = [Chunked(x, name).format for x in arrays]
        own = (
            x[-1][0].result if isinstance(x, tuple) else formats[x]
            for x in blueprints
            if x is not None and x is not True
        )
        return cls(name, arrays, blueprints, tuple(own))

    @classmethod
    def of_call(cls, name: str, arguments: Sequence[Any], out: Any) -> Operands:
        """As `of`, for arguments that are not yet checked. Python's numbers are weak."""
        refuse_out(name, out)
        check_labels(name, arguments)
        sources = as_sources(
            [Chunked(x, name) if kind_of(x) == "dask" else x for x in arguments], name
        )
        pairs = zip(arguments, sources, strict=True)
        return cls.of(name, [source if type(x) in PLAIN_TYPES else x for x, source in pairs])

    @property
    def grid(self) -> list[Shape]:
        return chunks_of(self.arrays)

    @property
    def shape(self) -> Shape:
        return tuple(map(sum, self.grid))

    def samples(self) -> list[Any]:
        """The arguments, as vectors with no elements."""
        chunks = [np.empty(0, x.dtype) for x in self.arrays]
        return [_rebuilt(blueprint, chunks) for blueprint in self.blueprints]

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
        is_masked: bool = False,
    ) -> Any:
        """`task` takes the arguments' chunks, then those of `others`, and their `block_id`."""
        run = functools.partial(_run, task, self._replace(arrays=[None] * len(self.arrays)))
        grid = self.grid if grid is None else grid
        return map_chunks(step, run, [*self.arrays, *others], dtype, grid, is_masked)


def refuse_out(name: str, out: Any) -> None:
    if out is not None:
        raise TypeError(
            f"{name} of a dask array is lazy, so it takes no `out`; pass it to gl.assign"
        )


def evaluated(given: Any) -> Any:
    """A dask array of an expression's values, or the array itself."""
    if not isinstance(given, Expression):
        return given
    operands = Operands.of("evaluate", [given])
    if type(operands.blueprints[0]) is int:
        return operands.arrays[0]
    return operands.map("evaluate", functools.partial(_stored, given.dtype), given.dtype)


def _stored(dtype: Any, values: Any, block_id: Shape) -> Any:
    return conversions.astype(values, dtype)


def _blueprint(name: str, given: Any, leaves: dict[Hashable, Any]) -> Blueprint:
    """`leaves` gains the dask arrays and host views that it reads."""

    def number(identity: Hashable, leaf: Any) -> int:
        leaves.setdefault(identity, leaf)
        return [*leaves].index(identity)

    given = given.given if isinstance(given, Chunked) else given
    if given is None or given is True:
        return given
    if not isinstance(given, Expression):
        if kind_of(given) == "dask":
            return number(given.name, given)
        source = as_source(given, name)
        return number(len(leaves), source if isinstance(source, View) else _computed(source))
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
    elif kind_of(array := node._args[2]) != "dask":
        raise refusal(f"{name} of a dask array", "cuda")
    return array.name, array


def _quantised(to: Format, values: Any, block_id: Shape) -> Any:
    return lazy(values).astype(to).evaluate()


def _aligned(leaves: list[Any]) -> list[Any]:
    """Scalars stay as they are, and so do arrays whose chunks, even if unknown, are alike."""
    shaped = [x for x in leaves if x.shape]
    if len({repr(getattr(x, "chunks", None)) for x in shaped}) <= 1 and not any(
        isinstance(x, View) for x in shaped
    ):
        return [chunked(x, ()) if isinstance(x, View) else x for x in leaves]
    if any(math.isnan(sum(x.shape)) for x in shaped):
        raise needs_sizes("broadcasting")
    whole, grid = np.broadcast_shapes(*(x.shape for x in shaped)), []
    for axis in range(-len(whole), 0):
        spanning = [x for x in shaped if len(x.shape) >= -axis and x.shape[axis] == whole[axis]]
        own = [x.chunks for x in spanning if not isinstance(x, View)] or [
            da.core.normalize_chunks("auto", x.shape, dtype=x.format.value) for x in spanning[:1]
        ]
        grid.append(between(edge for chunks in own for edge in edges(chunks)[axis]))
    return [
        chunked(x, _share(grid, x.shape))
        if isinstance(x, View)
        else recut(x, _share(grid, x.shape))
        for x in leaves
    ]


def _share(grid: Grid, shape: Shape) -> tuple[Shape, ...]:
    """The chunks of an operand, which may lack the first axes, and is broadcast along any of 1."""
    pairs = zip(grid[len(grid) - len(shape) :], shape, strict=True)
    return tuple(sizes if sum(sizes) == extent else (1,) for sizes, extent in pairs)


def _run(task: Callable[..., Any], operands: Operands, *chunks: Any, block_id: Shape) -> Any:
    count = len(operands.arrays)
    for chunk in chunks[:count]:  # whatever its array claims
        check_unmasked(chunk, operands.name)
    arguments = [_rebuilt(blueprint, chunks) for blueprint in operands.blueprints]
    return task(*arguments, *chunks[count:], block_id=block_id)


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
