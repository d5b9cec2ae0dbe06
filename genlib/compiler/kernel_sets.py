"""What order statistics and convolutions can run. That depends on values, so no plan shows all."""

from collections.abc import Collection

import numpy as np

from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel, Module
from genlib.traversals.order.readings import module_for, read_as, read_in_patches_as

# The kernels of each order statistic. Long slices take the passes of the first few.
_PASSES = ("sift", "pick", "blend", "digit")
_QUANTILES = (*_PASSES, "position", "quantile_row", "quantile_column")
_CLIPS = ("clip_row", "clip_column", "mad_clip_row", "mad_clip_column")
_WEIGHTED = ("correlate", "sift", "rescale")
UNDECLARED = {
    **{nan + op: _QUANTILES for nan in ("", "nan") for op in ("median", "quantile", "percentile")},
    "sigma_clipped_stats": (*_PASSES, "moment", "distance", *_CLIPS),
    "histogram": ("even_bin", "listed_bin"),
    "bincount": (),
    "top_k": ("offer", "award"),
    **dict.fromkeys(("convolve", "gaussian_filter"), _WEIGHTED),
}
_MOVING, _PATCHES = ("short_moving", "long_moving"), ("rekey", "small_patch", "large_patch")


def listed_kernels(op: str, dtype: Format, forms: Collection[str]) -> list[Kernel]:
    if UNDECLARED[op] is _WEIGHTED:
        sums = registry.built_in().modules[f"filter/{np.result_type(dtype.value, 'f4')}.py"]
        return [sums.kernel("filter", x) for x in _WEIGHTED]
    module = module_for(read_as(dtype, clips=op == "sigma_clipped_stats"))
    own, labels = UNDECLARED[op], module_for(named("int32"))
    if own is _QUANTILES and {"rolling", "cumulative"}.intersection(forms):
        own += _MOVING
    wanted = [
        *((module, x) for x in own),
        (labels, "tally"),
        *[(labels, "deal")] * ("grouped" in forms),
    ]
    if UNDECLARED[op] is _QUANTILES and "rolling" in forms:
        wanted += [(module_for(read_in_patches_as(dtype)), x) for x in _PATCHES]
    if dtype.itemsize <= 2 and op != "top_k":
        wanted.append((module_for(named("uint16")), "census"))
    if op == "sigma_clipped_stats":  # a long slice's distances from its median are ranked too
        wanted += [(module_for(named("float64")), x) for x in _PASSES]
    if {"masked", "grouped", "rolling"}.intersection(forms):
        wanted += [(home, _masked(home, x)) for home, x in wanted]
    return [home.kernel("order", x) for home, x in wanted]


def _masked(module: Module, name: str) -> str:
    return f"masked_{name}" if ("order", f"masked_{name}") in module.kernels else name
