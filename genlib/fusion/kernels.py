"""The kernels of each structure, rendered on first use so that Jinja loads only then."""

from __future__ import annotations

import functools
from collections.abc import Callable

from genlib.fusion.structure import Node, Structure, flatten, stacked_items
from genlib.runtime.applying import MapKernel
from genlib.runtime.native.loader import Module


@functools.cache
def kernel_for(structure: Structure) -> MapKernel:
    from genlib.fusion.rendering import render_kernel

    return render_kernel(structure)


@functools.cache
def folds_for(structure: Structure) -> Callable[[str, str], Module]:
    from genlib.fusion.rendering import render_fold

    return functools.cache(functools.partial(render_fold, structure))


def source_of(node: Node) -> str:
    from genlib.fusion.rendering import render_source

    return render_source(flatten(next(stacked_items(node))[1])[0])
