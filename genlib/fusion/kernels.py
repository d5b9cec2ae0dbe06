"""The kernels of each structure. Their sources are cached too, so a warm process needs no Jinja."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Container
from typing import Any

import genlib_templates
from genlib.fusion.structure import Node, Structure, flatten, reads_device, stacked_items
from genlib.runtime import registry
from genlib.runtime.applying import MapKernel
from genlib.runtime.formats import Format, named
from genlib.runtime.native import cache, keys
from genlib.runtime.native.loader import Module


@functools.cache
def kernel_for(structure: Structure) -> MapKernel:
    structure = _readable(structure)
    operands = [step for step in structure if isinstance(step, Format) or len(step) == 1]
    inputs = tuple(step if isinstance(step, Format) else None for step in operands)
    last = structure[-1]
    result = named(last._codec.value) if isinstance(last, Format) else last[0].result
    return MapKernel(_module("render_map", structure), "fused", "native", inputs, result)


@functools.cache
def folds_for(structure: Structure) -> Callable[[str, str], Module]:
    return functools.cache(functools.partial(_module, "render_fold", _readable(structure)))


@functools.cache
def device_formula(structure: Structure) -> Any:
    return _module("render_for_device", _decoded(structure, ())).namespace["bind"]


def source_of(node: Node) -> str:
    structure = flatten(next(stacked_items(node))[1])[0]
    if reads_device(node):
        return _render("render_for_device", _decoded(structure, ()))
    return _render("render_map", _readable(structure))


def _readable(structure: Structure) -> Structure:
    """A user's format is decoded on the way in, since its declaration is not at hand."""
    return _decoded(structure, registry.built_in().codecs)


def _decoded(structure: Structure, kept: Container[str]) -> Structure:
    return tuple(
        named(step._codec.value) if isinstance(step, Format) and step.name not in kept else step
        for step in structure
    )


def _module(renderer: str, *arguments: object) -> Module:
    name = f"fused_{keys.digest(_rendering_sources(), renderer, arguments)}"
    file = f"{name}.py"
    source = cache.read(cache.folder(), file)
    if source is None:
        source = _render(renderer, *arguments).encode()
        if _rendering_sources() == _rendering_sources.__wrapped__():
            cache.write(file, source)
    return Module(name, os.path.join(cache.folder(), file), source=source)


def _render(renderer: str, *arguments: object) -> str:
    from genlib.fusion import rendering

    return str(getattr(rendering, renderer)(*arguments))


@functools.cache
def _rendering_sources() -> str:
    templates = genlib_templates.__path__[0]
    own = [os.path.join(keys.GENLIB, folder) for folder in ("fusion", "generator", "spec")]
    return keys.digest(
        keys.toolchain(),
        *keys.sources(*own, *(f"{templates}/{n}" for n in ("", "cuda", "reductions"))),
    )
