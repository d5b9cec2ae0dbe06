"""The kernels of each structure. Their sources are cached too, so a warm process needs no Jinja."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import genlib_templates
from genlib.fusion.structure import Node, Structure, flatten, reads_device, stacked_items
from genlib.runtime import registry
from genlib.runtime.applying import MapKernel
from genlib.runtime.formats import Format, named
from genlib.runtime.native import cache, keys
from genlib.runtime.native.loader import Module

_LISTING = "map fused fused\nrows fused fused_last\ncolumns fused fused_first"


@functools.cache
def kernel_for(structure: Structure) -> MapKernel:
    structure = _as_read(structure, for_device=False)
    operands = [step for step in structure if isinstance(step, Format) or len(step) == 1]
    inputs = tuple(step if isinstance(step, Format) else None for step in operands)
    last = structure[-1]
    result = named(last._codec.value) if isinstance(last, Format) else last[0].result
    return MapKernel(_module(structure), "map", "fused", "native", inputs, result)


@functools.cache  # plans are remembered under the function that this gives
def folds_for(structure: Structure) -> Callable[[str, str], Module]:
    return lambda reduction, state: _module(structure, fold=(reduction, state))


def device_formula(structure: Structure) -> Any:
    return _module(structure, for_device=True).loaded.bind


def source_of(node: Node) -> str:
    from genlib.fusion.rendering import render

    structure, for_device = flatten(next(stacked_items(node))[1])[0], reads_device(node)
    return render(_as_read(structure, for_device), for_device, None)


def _as_read(structure: Structure, for_device: bool) -> Structure:
    """A user's format is decoded before the kernel, which lacks its declaration; on a GPU, all."""
    kept = () if for_device else registry.built_in().codecs
    return tuple(
        named(step._codec.value) if isinstance(step, Format) and step.name not in kept else step
        for step in structure
    )


@functools.cache
def _module(
    structure: Structure, for_device: bool = False, fold: tuple[str, str] | None = None
) -> Module:
    wanted = _as_read(structure, for_device), for_device, fold
    name = f"fused_{keys.digest(_rendering_sources(), wanted)}"
    source = cache.read(cache.folder(), f"{name}.py")
    if source is None:
        from genlib.fusion.rendering import render

        source = render(*wanted).encode()
        if _rendering_sources() == _rendering_sources.__wrapped__():
            cache.write(f"{name}.py", source)
    return Module(
        name, os.path.join(cache.folder(), f"{name}.py"), _LISTING, registry.loops(), source=source
    )


@functools.cache
def _rendering_sources() -> str:
    templates = genlib_templates.__path__[0]
    own = [os.path.join(keys.GENLIB, folder) for folder in ("fusion", "generator", "spec")]
    return keys.digest(
        keys.toolchain(),
        *keys.sources(*own, *(f"{templates}/{n}" for n in ("", "cuda", "reductions"))),
    )
