"""Awkward strided layouts, for property-based tests."""

import math

from hypothesis import strategies as st

import genlib as gl
from support.formats import stored


@st.composite
def strided_views(draw):
    """Up to six axes of unequal lengths, in any order, step and direction, some broadcast."""
    extents = draw(
        st.lists(st.sampled_from([1, 2, 3, 4, 5, 7, 9, 17, 33, 70]), max_size=6, unique=True)
    )
    while math.prod(extents) > 3000:
        extents.remove(max(extents))
    steps = [draw(st.sampled_from([1, 1, 1, 1, -1, 2, -3, 0])) for _ in extents]
    return extents, steps, draw(st.permutations(range(len(extents))))


def lay_out(values_for, dtype, layout):
    extents, steps, order = layout
    whole = stored(
        values_for(tuple(n * abs(s) or 1 for n, s in zip(extents, steps, strict=True))), dtype
    )
    strides = [stride * step for stride, step in zip(whole.strides, steps, strict=True)]
    offset = sum(
        -stride * (n - 1) for stride, n in zip(strides, extents, strict=True) if stride < 0
    )
    shape, strides = ([numbers[axis] for axis in order] for numbers in (extents, strides))
    return gl.Buffer.wrap(whole.tobytes(), dtype, shape=shape, strides=strides, offset=offset)
