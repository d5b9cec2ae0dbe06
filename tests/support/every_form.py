"""Every reduction of one value type in every form, on data that shows a lane merged wrongly."""

import dataclasses
import functools
import hashlib
import warnings

import numpy as np

import genlib as gl
from genlib_kernels._manifest import PACKAGE

LANES, LENGTH, WINDOW, FILL = 32, 96, 39, 1
REPEATS = 32  # of all the rows, which makes enough elements to be cut into parts
ALPHA, PAIRED = 0.25, ("cov", "nancov", "vecdot")  # correlations and lines have `cov`'s loops


def operations(name):
    def takes(op):
        return op == "average" or name in PACKAGE.reductions[op].formats

    ops = (op for op in PACKAGE.reductions if "corr" not in op and op != "linregress")
    return [op for op in ops if hasattr(gl, op) and takes(op)]


def rows_of(name, with_nan):
    """Near 1, with each kind of outlier in each lane in turn."""
    rng, dtype = np.random.default_rng(0), np.dtype(name)
    outliers = [100, 0, np.nan if with_nan and dtype.kind in "fc" else 7]
    rows = np.ones((len(outliers) * LANES, LENGTH), dtype)
    if dtype.kind in "fc":
        rows += rng.normal(0, 0.01, rows.shape) * (1 + 2j if dtype.kind == "c" else 1)
    if dtype.kind == "b":
        rows[:LANES] = False
    for n, row in enumerate(rows):
        row[n % LANES + LANES * (n % 3)] = outliers[n // LANES]
    return rows


def _others(op, a):
    if op in PAIRED:
        return {"y": a}
    return {"average": {"weights": np.full(a.shape, 2.0)}, "ewmean": {"alpha": ALPHA}}.get(op, {})


def forms(op, rows):
    """Each form's name and results; and for some of those, where it is and its elements' numbers.

    The last item has the elements, along the reduced axis.
    """
    rng, numbers, count = np.random.default_rng(1), np.arange(LENGTH), len(rows)
    columns, long = rows.T.copy(), np.tile(rows.ravel(), REPEATS)
    keep, labels = rng.random(LENGTH) < 0.8, np.where(numbers < 64, 0, rng.integers(0, 3, LENGTH))

    def function(a, axis=None, **options):
        return getattr(gl, op)(a, axis=axis, **_others(op, a), **options)

    def in_form(form, a, **options):
        return form(getattr(gl, op), a, fill_value=FILL, **_others(op, a), **options)

    grouped, rolling, cumulative = (
        functools.partial(in_form, form)
        for form in (gl.grouped, functools.partial(gl.rolling, window=WINDOW), gl.cumulative)
    )
    ends, lines = (1, 31, 64, LENGTH - 1), range(count)
    windows = {end: numbers[max(end + 1 - WINDOW, 0) : end + 1] for end in ends}
    for axis, a in ((1, rows), (0, columns)):

        def each(members, axis=axis):
            pairs = [(n, at, chosen) for n in lines for at, chosen in members.items()]
            return [((n, at)[:: 2 * axis - 1], chosen, rows[n]) for n, at, chosen in pairs]

        yield f"axis {axis}", function(a, axis, keepdims=True), each({0: numbers})
        mask = np.expand_dims(keep, 1 - axis)
        masked = function(a, axis, where=mask, keepdims=True)
        yield f"masked, axis {axis}", masked, each({0: numbers[keep]})
        groups = {label: numbers[labels == label] for label in range(3)}
        yield f"grouped, axis {axis}", grouped(a, by=labels, axis=axis), each(groups)
        yield f"rolling, axis {axis}", rolling(a, axis=axis), each(windows)
        prefixes = {end: numbers[: end + 1] for end in ends}
        yield f"cumulative, axis {axis}", cumulative(a, axis=axis), each(prefixes)

    every = np.arange(len(long))
    yield "long", function(long, keepdims=True), [(0, every, long)]
    runs = [(n, every[n * LENGTH : (n + 1) * LENGTH], long) for n in range(0, count * REPEATS, 31)]
    yield "long, in runs", grouped(long, by=every // LENGTH), runs
    scattered = rng.integers(0, 3, len(long))
    yield "long, scattered", grouped(long, by=scattered), [(2, every[scattered == 2], long)]
    far = range(WINDOW, len(long), 4099)
    yield "long, rolling", rolling(long), [(n, every[n + 1 - WINDOW : n + 1], long) for n in far]
    yield "long, cumulative", cumulative(long), [(-1, every, long)]


def reference(op, numbers, line):
    """By NumPy, in the widest type. An index counts along the whole axis."""
    wide = {"f": np.longdouble, "c": np.clongdouble}.get(line.dtype.kind, line.dtype)
    x = line[numbers].astype(wide)
    if op == "stats":
        counts = (~np.isnan(x)).sum(), np.isnan(x).sum(), 0
        names = ("min", "max", "sum", "mean", "std")
        return *counts, *(getattr(np, f"nan{name}")(x) for name in names)
    if op == "minmax":
        return x.min(), x.max()
    if op.endswith(("first", "last")):
        return (np.r_[x[x == x], x][0] if "first" in op else np.r_[x, x[x == x]][-1],)
    if op.endswith("cov"):
        return (np.nanvar(x, ddof=1),)
    if op == "vecdot":
        return (np.sum(x.conj() * x.astype(np.sum(x).dtype)),)
    if op == "ewmean":
        return (np.average(x, weights=(1 - ALPHA) ** np.arange(len(x))[::-1]),)
    answer = getattr(np, op)(x)
    return (numbers[answer] if "arg" in op else answer,)


def digests(name, ops, checks_values):
    """A digest of the bits of each operation in each form."""
    found = {}
    for op in ops:
        rows = rows_of(name, with_nan=op.startswith("nan") or op == "stats")
        with warnings.catch_warnings(action="ignore"):
            for form, results, samples in forms(op, rows):
                if dataclasses.is_dataclass(results):
                    results = dataclasses.astuple(results)
                results = results if isinstance(results, tuple) else (results,)
                # Which NaN comes out may differ.
                plain = (
                    np.where(np.isnan(x), 0, x).tobytes() + np.isnan(x).tobytes() for x in results
                )
                found[f"{op}, {form}"] = hashlib.sha256(b"".join(plain)).hexdigest()
                for at, numbers, line in samples if checks_values else ():
                    for result, want in zip(results, reference(op, numbers, line), strict=True):
                        _check(result[at], want, f"{op} of {name}, {form}, at {at}")
    return found


def _check(got, want, case):
    want = np.asarray(want).astype(got.dtype)
    if got.dtype.kind in "fc":
        bound = 256 * np.finfo(got.dtype).eps * abs(want)
        assert got == want or abs(got - want) <= bound, (case, got, want)
    else:
        assert got == want, (case, got, want)
