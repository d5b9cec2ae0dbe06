"""Every case, by group and name."""

from benchmarks import blocks, cases, filters, maths, order, pairs, ranks, segments

GROUPS = {
    **cases.GROUPS,
    "segments": segments.CASES,
    "order": order.CASES,
    "ranks": ranks.CASES,
    "filters": filters.CASES,
    "pairs": pairs.CASES,
    "maths": maths.CASES,
    "blocks": blocks.CASES,
}
