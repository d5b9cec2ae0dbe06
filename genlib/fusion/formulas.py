"""Expressions as sources. Their kernels' text is cached too, so a warm process needs no Jinja."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import genlib_templates
from genlib.arrays.memory import stored_as
from genlib.fusion.forms import RECODE, Form, is_quantised
from genlib.fusion.structure import STACK, Node, Structure, flatten, is_large, reads_device
from genlib.runtime import registry
from genlib.runtime.format import Format
from genlib.runtime.guard import imported, uninterrupted
from genlib.runtime.native import cache, keys
from genlib.runtime.native.loader import Module, Recipe
from genlib.runtime.sources import Computed, Formula, Source, Stack, View, shape_of
from genlib.spec.vocabulary import ELEMENTARY

_MANY_ITEMS, _PLAN_BYTES, _SMALL_BYTES, _JOINED_BYTES = 256, 1 << 10, 32 << 10, 64 << 20
_LISTING = "map fused fused\nrows fused fused_last\ncolumns fused fused_first"


def source_of(node: Node) -> Source:
    if node._form is None:
        return view_of(*node._args[0])
    if node._form is STACK:
        return _joined(node) or Stack(
            node._shape, node._format, [source_of(item) for item in node._args]
        )
    if node._form.op == RECODE:
        return apart(node, source_of)
    structure, operands = flatten(node)
    sources = [view_of(*each) if type(each) is tuple else source_of(each) for each in operands]
    return Computed(node._shape, formula_for(structure), sources)


def _joined(stack: Node) -> View | None:
    """Many small arrays are quicker to copy than to plan for, and a plan would be as large."""
    first, count = stack._args[0], len(stack._args)
    nbytes = math.prod(first._shape) * first._format.itemsize
    if count < _MANY_ITEMS or nbytes > max(_PLAN_BYTES, min(_SMALL_BYTES, _JOINED_BYTES // count)):
        return None
    formats = {x._format.name if x._format.numpy else x._format for x in stack._args}
    if len(formats) > 1 or any(x._form is not None for x in stack._args):
        return None
    arrays = [x._args[0][0] for x in stack._args]
    if not all(type(x) is np.ndarray for x in arrays):
        return None
    joined = np.empty(stack._shape, arrays[0].dtype)
    np.concatenate(
        [x[None] for x in arrays] if not first._shape else arrays,
        out=joined.reshape(-1, *first._shape[1:]),
    )
    return View(joined, first._format)


def view_of(data: Any, dtype: Format) -> Source:
    """A leaf holds an ndarray; or, for blocks and what is taken, their source."""
    return data if isinstance(data, Source) else View(data, dtype)


def apart(node: Node, source: Callable[[Node], Source]) -> Source:
    """Of a node that has a kernel of its own. `source` gives that of an operand."""
    form = node._form
    if not form.called:
        return _recoded(source(node._args[0]), node._format)
    pairs = zip(node._args, form.operands, strict=True)
    operands = [source(x) if isinstance(x, Node) else View(x, to) for x, to in pairs]
    return Computed(shape_of(operands), _called_formula(form), operands)


@functools.cache
def _called_formula(form: Form) -> Formula:
    assert form.called
    package, name, dtype, number = form.called
    declared = registry.imported(package).elementwise[name]
    inputs = (dtype,) * len(declared.args) + (None,) * len(declared.params)
    formula = Formula(declared.module(dtype.name), "map", name, dtype.order, inputs, form.result)
    if len(declared.results[dtype.name].split()) == 1:
        return formula
    return formula._replace(
        recipe=Recipe("maps", "one_result_kernel", (), (number, form.result.name))
    )


def _recoded(source: Source, to: Format) -> Source:
    """The format's copy, whose operand is encoded on the way to it.

    A traversal may cut a row anywhere, so whole blocks are encoded first, into new memory.
    """
    if is_quantised(to):
        return stored_as(source, to, "ignore", "astype")
    copy = Formula(to.codec.module, "convert", to.codec.copy, to.order, (to,), to)
    return Computed(source.shape, copy, [source])


@functools.cache
def formula_for(structure: Structure) -> Formula:
    structure = _as_read(structure, for_device=False)
    operands = [step for step in structure if isinstance(step, Format) or len(step) == 1]
    inputs = tuple(step if isinstance(step, Format) else None for step in operands)
    result, fused = structure[-1][0].result, functools.partial(_fused, structure)
    return Formula(_module(structure), "map", "fused", "native", inputs, result, fused)


def _fused(structure: Structure, reduction: registry.Reduction) -> Module | None:
    """Only the built-in declarations are at hand to render. Their loops repeat the expression many
    times, so a costly one fills a tile instead, which adds little to its own time.
    """
    is_costly = any(
        type(step) is tuple and getattr(step[0], "op", "") in ELEMENTARY for step in structure
    )
    if reduction.package is not registry.built_in() or is_costly or is_large(structure):
        return None
    return _module(structure, reduction=reduction.name)


def device_formula(structure: Structure) -> Module:
    return _module(structure, for_device=True)


def text_of(node: Node) -> str:
    while node._form is STACK or (node._form and node._form.op == RECODE):
        node = node._args[0]
    for_device = not (node._metadata and node._metadata.place) and reads_device(node)
    return _render(_as_read(flatten(node)[0], for_device), for_device, "")


def _render(structure: Structure, for_device: bool, reduction: str) -> str:
    with uninterrupted():
        from genlib.fusion.rendering import render

        return render(structure, for_device, reduction)


def _as_read(structure: Structure, for_device: bool) -> Structure:
    """Blocks are decoded before the kernel. So is a user's format, whose declaration that lacks;
    and on a GPU, every one.
    """

    def is_kept(dtype: Format) -> bool:
        return (
            dtype.codec.package is registry.built_in()
            and dtype.name == dtype.codec.name
            and not (for_device or dtype.block)
        )

    return tuple(
        step.decoded if isinstance(step, Format) and not is_kept(step) else step
        for step in structure
    )


@functools.cache
def _module(structure: Structure, for_device: bool = False, reduction: str = "") -> Module:
    wanted = _as_read(structure, for_device), for_device, reduction
    name = f"fused_{keys.digest(_rendering_sources(), wanted)}"
    source = cache.read(cache.folder(), f"{name}.py")
    if source is None:
        source = _render(*wanted).encode()
        if _rendering_sources() == _rendering_sources.__wrapped__():
            imported("genlib.compiler.entries").write(f"{name}.py", source)
    return Module(name, os.path.join(cache.folder(), f"{name}.py"), _LISTING, source=source)


@functools.cache
def _rendering_sources() -> str:
    templates = genlib_templates.__path__[0]
    own = [os.path.join(keys.GENLIB, folder) for folder in ("fusion", "generator", "spec")]
    return keys.digest(
        keys.toolchain(),
        *keys.sources(*own, *(f"{templates}/{n}" for n in ("", "cuda", "reductions"))),
    )
