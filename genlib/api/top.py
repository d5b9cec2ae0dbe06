"""The largest or smallest few."""

from __future__ import annotations

from typing import Any

from genlib.api.job import Job
from genlib.api.public import public
from genlib.operations.options import at_least
from genlib.operations.top import Top, TopK
from genlib.traversals.over import Few


@public
def top_k(
    a: Any, k: int, axis: int | str | None = -1, *, mode: str = "largest", where: Any = True
) -> Job[TopK]:
    """The `k` largest or smallest elements along an axis, best first, and their indices.

    NaN comes last in either mode, and equal values in the order of their indices. With no axis,
    the elements count in C order.

    >>> gl.top_k(np.array([3, 9, 1, 9], ">i2"), 3)
    TopK(values=array([9, 9, 3], dtype=int16), indices=array([1, 3, 0]))
    """
    k = at_least("top_k", "k", k, 0)
    return Job(Top(k, mode), {"a": a}, Few(axis, k), where)
