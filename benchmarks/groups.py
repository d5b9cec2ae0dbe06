"""Every case, by group and name."""

from benchmarks import blocks, cases, maths, order, segments

GROUPS = {
    **cases.GROUPS,
    "segments": segments.CASES,
    "order": order.CASES,
    "maths": maths.CASES,
    "blocks": blocks.CASES,
}
