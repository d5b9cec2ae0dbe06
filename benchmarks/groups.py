"""Every case, by group and name."""

from benchmarks import blocks, cases, maths, order, ranks, segments

GROUPS = {
    **cases.GROUPS,
    "segments": segments.CASES,
    "order": order.CASES,
    "ranks": ranks.CASES,
    "maths": maths.CASES,
    "blocks": blocks.CASES,
}
