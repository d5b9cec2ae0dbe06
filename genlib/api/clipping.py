"""Statistics of what is left once outliers are clipped."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from genlib.api.dispatch import Axis, as_axis, by_names, names_axes
from genlib.api.real_values import RealValues, as_doubles, mean_format, result_shapes
from genlib.api.selecting import at_least
from genlib.order.clipping_rules import CENTRES, SPREADS, ClippingRule
from genlib.order.readings import read_as
from genlib.order.slices import Statistic, find
from genlib.runtime.errors import warn
from genlib.runtime.orders import Format, named
from genlib.runtime.plans import keep, recall
from genlib.runtime.sources import View
from genlib.storage.masks import is_numpy_masked
from genlib.storage.shortcuts import key_for

_NAME = "sigma_clipped_stats"
_KEYWORDS = "sigma", "sigma_lower", "sigma_upper", "maxiters", "cenfunc", "stdfunc"


@dataclass(frozen=True)
class ClippedStats:
    """What `sigma_clipped_stats` returns. Each field is a scalar, or an array if axes are kept.

    As a sequence it is `mean, median, std`, which is what astropy returns.
    """

    mean: Any
    median: Any
    std: Any
    count: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.mean, self.median, self.std))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index]


class Clipping(NamedTuple):
    """A call that has been checked, for a backend."""

    rule: ClippingRule
    final: Format
    hides: bool  # whether a slice with nothing left is masked


def sigma_clipped_stats(
    a: Any,
    axis: Axis = None,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: str = "median",
    stdfunc: str = "std",
    where: Any = True,
) -> ClippedStats:
    """The mean, median, standard deviation and count of the finite elements that are no outliers.

    Each round drops what lies more than `sigma` spreads from the centre, until nothing changes or
    `maxiters` rounds have run. As in astropy, `cenfunc` is "median" or "mean", `stdfunc` is "std"
    or "mad_std", and the result unpacks as `mean, median, std`. With nothing left it warns and
    gives NaN.

    >>> s = gl.sigma_clipped_stats(np.array([9, 11, 9, 11, 500], ">i2"), sigma=2)
    >>> float(s.mean), float(s.median), float(s.std), int(s.count)
    (10.0, 10.0, 1.0, 4)
    """
    options = axis, sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc
    key = key_for(_NAME, [a], options) if where is True else None
    if known := recall(key):
        run, settings, shape, final = known
        moments, count = np.empty((3, *shape), final.value), np.empty(shape, np.int64)
        return as_clipped_stats(moments, count, run(a, moments, count, settings))
    if names_axes(axis):
        keywords = zip(_KEYWORDS, options[1:], strict=True)
        function = functools.partial(sigma_clipped_stats, **dict[str, Any](keywords))
        return by_names(_NAME, function, [a], axis, where)  # type: ignore[no-any-return]
    sigma = _sigma("sigma", sigma)
    lower = sigma if sigma_lower is None else _sigma("sigma_lower", sigma_lower)
    upper = sigma if sigma_upper is None else _sigma("sigma_upper", sigma_upper)
    rounds = math.inf if maxiters is None else at_least(_NAME, "maxiters", maxiters, 1)
    cenfunc, stdfunc = _one_of("cenfunc", cenfunc, CENTRES), _one_of("stdfunc", stdfunc, SPREADS)
    rule = ClippingRule(lower, upper, rounds, axis is not None, cenfunc, stdfunc)
    given = RealValues.of(_NAME, a, where)
    dtype, counter = given.values.format, named("int64")
    reduced, kept, shape = result_shapes(given.values.shape, as_axis(axis), False)
    final = mean_format(dtype)
    if backend := given.backend:
        asked = Clipping(rule, final, is_numpy_masked(a))
        return ClippedStats(*backend.clipped_stats(asked, given, reduced))
    moments, count = np.empty((3, *kept), final.value), np.empty((1, *kept), np.int64)
    if 0 in given.values.shape:
        moments[:], count[:], status = np.nan, 0, count.size
    else:
        results = (named("float64"), final), (counter, counter)
        statistic = Statistic(rule.kernel, read_as(dtype, clips=True), results)
        settings, targets = rule.settings(), [View(moments, final), View(count, counter)]
        status, program = find(statistic, settings, given.sources, reduced, targets)
        if key is not None and program is not None:
            keep(key, (program.run, settings, shape, final), program.nbytes)
    moments, count = moments.reshape(3, *shape), count.reshape(shape)
    if is_numpy_masked(a):
        moments, status = np.ma.array(moments, mask=[count == 0] * 3), 0
    return as_clipped_stats(moments, count, status)


def as_clipped_stats(moments: np.ndarray, count: np.ndarray, status: int) -> ClippedStats:
    if status:
        warn(f"{_NAME}: a slice has no element left", RuntimeWarning)
    return ClippedStats(moments[0], moments[1], moments[2], count[()])


def _one_of(keyword: str, given: Any, names: tuple[str, ...]) -> str:
    if isinstance(given, str) and given in names:
        return given
    error = ValueError if isinstance(given, str) else TypeError
    raise error(f"{_NAME}: {keyword} must be {' or '.join(map(repr, names))}, not {given!r}")


def _sigma(keyword: str, given: Any) -> float:
    number = given if type(given) in (int, float) else as_doubles(given, _NAME, keyword)[()]
    if isinstance(number, np.ndarray) or not number > 0:
        raise ValueError(f"{_NAME}: {keyword} must be one positive number, not {given!r}")
    return float(number)
