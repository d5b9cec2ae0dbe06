"""Describes bins to the kernels that make labels of values."""

from __future__ import annotations

import math
import sys

import numpy as np

from genlib.runtime.format import Format
from genlib.traversals.order.edges import WHOLE_DOUBLES, Bins, double_at_least, double_at_most


def bin_table(bins: Bins, to: Format) -> tuple[str, np.ndarray]:
    """The kernel for values that are read as `to`, and its table."""
    if (table := _even_table(bins)) is not None:
        return "even_bin", table
    are_wide_integers = to.value.kind in "iu" and to.itemsize == 8
    edges = _as_integers(bins.edges, to.value) if are_wide_integers else _as_doubles(bins.edges)
    return "listed_bin", np.concatenate([np.array([len(edges) - 1], edges.dtype), edges])


def unit_table(size: int) -> np.ndarray:
    """For `even_bin`: each integer from 0 up to `size` is its own bin."""
    return np.array([0, size - 1, 0, 1, 1, size - 1], np.float64)


def _even_table(bins: Bins) -> np.ndarray | None:
    if bins.even_over is None:
        return None
    (first, last), low, high = bins.even_over, float(bins.edges[0]), float(bins.edges[-1])
    step = (last - first) / bins.size
    # The estimate must be right to half a bin, whatever is rounded and wherever the ends are.
    rounding = max(16 * sys.float_info.epsilon * max(-first, last), sys.float_info.min)
    least = max(rounding, 4 * (first - low), 4 * (high - last))
    if not least < step < sys.float_info.max / (2 * bins.size):
        return None
    return np.array([low, high, first, step, 1 / step, bins.size - 1])


def _as_doubles(edges: np.ndarray) -> np.ndarray:
    """Edges that put every float64 in the same bin as these do."""
    if edges.dtype.kind == "f" or -WHOLE_DOUBLES <= edges[0] <= edges[-1] <= WHOLE_DOUBLES:
        return edges.astype(np.float64, copy=False)
    *lower_edges, last = edges.tolist()
    return np.array([*map(double_at_least, lower_edges), double_at_most(last)])


def _as_integers(edges: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The same for every integer of a type. Bins above all of them are left off."""
    least, greatest, last = np.iinfo(dtype).min, np.iinfo(dtype).max, edges.item(-1)
    lower_edges = edges[:-1][edges[:-1] < greatest + 1]
    if not len(lower_edges) or last < least:
        return np.array([1, 0], dtype)  # one bin, which holds nothing
    inside = lower_edges[lower_edges > least]
    integers = np.full(len(lower_edges) + 1, least, dtype)
    integers[-1 - len(inside) : -1] = inside if inside.dtype.kind in "iu" else np.ceil(inside)
    integers[-1] = math.floor(min(last, greatest))
    return integers
