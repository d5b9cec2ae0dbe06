"""What NumPy's functions, and an ndarray's methods, do with an expression."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from genlib.fusion.builders import build, power
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import UFUNCS
from genlib.fusion.rounding import rounded
from genlib.fusion.structure import Unknown
from genlib.runtime.guard import imported

_NAMES = {ufunc: name for name, ufunc in UFUNCS.items()}
_SPECIAL = ("erf", "expit")  # SciPy's, known by their names so that it need not be imported
# The functions that genlib has too, by what NumPy's further positional arguments are called.
_POSITIONS = {
    "axis dtype out keepdims initial where": "sum prod nansum nanprod",
    "axis dtype out keepdims": "mean nanmean",
    "axis dtype out ddof keepdims": "var std nanvar nanstd",
    "axis out keepdims initial where": "min max nanmin nanmax",
    "axis out keepdims": "any all",
    "axis out": "argmin argmax nanargmin nanargmax",
    "axis": "count_nonzero minmax stats sigma_clipped_stats first last nanfirst nanlast ewmean",
    "axis weights": "average",
    "axis dtype out": "cumsum nancumsum",
    "axis out overwrite_input keepdims": "median nanmedian",
    "q axis out overwrite_input method keepdims": "quantile nanquantile percentile nanpercentile",
    "bins range density weights": "histogram",
    "weights minlength": "bincount",
    "k axis": "top_k",
}
_REDUCTIONS = {name: words.split() for words, names in _POSITIONS.items() for name in names.split()}
_OTHER_NAMES = {"amin": "min", "amax": "max", "around": "round", "conjugate": "conj"}
_METHODS = ("clip", "round", "conj", "swapaxes", "squeeze", "ravel", "take")


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if ufunc in (np.vecdot, np.matmul) and method == "__call__":
        return _product(ufunc, args, options)
    op = _NAMES.get(ufunc) or (ufunc.__name__ if ufunc.__name__ in _SPECIAL else "")
    (out, *_), casting = options.pop("out", (None,)), options.pop("casting", "same_kind")
    if not (op or ufunc in _UFUNCS) or method != "__call__" or options:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        raise _not_lazy(name + "".join(f" with {option}=" for option in options))
    values = _UFUNCS[ufunc](*args) if ufunc in _UFUNCS else build(op, *args)
    return _delivered(values, out, casting)


def _product(ufunc: np.ufunc, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    known = {"out", *(["axis", "keepdims"] if ufunc is np.vecdot else [])}
    for option in options.keys() - known:
        raise _not_lazy(f"{ufunc.__name__} with {option}=")
    options["out"] = options.get("out", [None])[0]
    result = (imported("genlib").vecdot if ufunc is np.vecdot else matmul)(*args, **options)
    if result is NotImplemented:
        raise _not_lazy("matmul of two matrices")
    return result


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """`a @ b`, if either is a vector."""
    a, b = (x if hasattr(x, "ndim") else lazy(x) for x in (a, b))
    if 1 not in (a.ndim, b.ndim):
        return NotImplemented
    if lazy(a).dtype.kind == "c":
        a = build("conj", a)  # which `vecdot` undoes
    if b.ndim > 2:
        return imported("genlib").vecdot(a[:, None], b, -2, out=out)
    return imported("genlib").vecdot(a, b, 0 if b.ndim == 2 else -1, out=out)


def call_function(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = _OTHER_NAMES.get(function.__name__, function.__name__)
    if function.__module__ != "numpy" or name not in (*_REDUCTIONS, *_FUNCTIONS):
        raise _not_lazy(function.__name__)
    return _call(name, *args, **options)


def method(expression: Expression, given: str) -> Callable[..., Any]:
    name = _OTHER_NAMES.get(given, given)
    if name not in (*_REDUCTIONS, *_METHODS):
        advice = "; call .evaluate() first" if hasattr(np.ndarray, given) else ""
        raise AttributeError(f"an expression has no attribute {given!r}{advice}")
    return functools.partial(_call, name, expression)


def _call(name: str, /, *args: Any, **options: Any) -> Any:
    if name in _REDUCTIONS:
        if len(args) > 1 + len(_REDUCTIONS[name]):
            raise _not_lazy(f"{name} with {len(args)} arguments")
        function = getattr(imported("genlib"), name)
        options = dict(**options, **dict(zip(_REDUCTIONS[name], args[1:], strict=False)))
        args = args[:1]
    else:
        function = _FUNCTIONS[name]
    code = getattr(function, "__wrapped__", function).__code__
    if len(args) > code.co_argcount:
        raise _not_lazy(f"{name} with {len(args)} arguments")
    for option in options.keys() - code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        raise _not_lazy(f"{name} with {option}=")
    return function(*args, **options)


def _delivered(values: Expression, out: Any, casting: str = "same_kind") -> Any:
    if out is None:
        return values
    if isinstance(out, Expression):
        raise TypeError("an expression cannot be written to; pass an array as `out`")
    imported("genlib").assign(out, values, casting=casting)
    return out


def _where(condition: Any, x: Any = None, y: Any = None) -> Expression:
    if x is None or y is None:
        raise _not_lazy("where with one argument")
    return build("where", condition, x, y)


def _clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    values, low, high = lazy(a), min if a_min is None else a_min, max if a_max is None else a_max
    if values.dtype.kind in "iu":  # as in NumPy, a Python bound beyond the type's range is no bound
        low = None if type(low) is int and low <= values._kind.low else low
        high = None if type(high) is int and high >= values._kind.high else high
    if low is not None and high is not None:
        values = build("clip", values, low, high)
    elif low is not None or high is not None:
        values = build("minimum", values, high) if low is None else build("maximum", values, low)
    return _delivered(values, out)


def _round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    return _delivered(rounded(lazy(a), operator.index(decimals)), out)


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Expression:
    values = lazy(x)
    if not copy:
        raise _not_lazy("nan_to_num with copy=False")
    if values.dtype.kind not in "fc":
        return values
    if values.dtype.kind == "c":
        parts = (
            _nan_to_num(part, True, nan, posinf, neginf) for part in (values.real, values.imag)
        )
        return build("complex_of", *parts)
    result = build("nan_to_num", values)
    if type(nan) is not float or repr(nan) != "0.0":
        result = build("where", build("isnan", values), nan, result)
    for infinity, given in ((np.inf, posinf), (-np.inf, neginf)):
        result = result if given is None else build("where", values == infinity, given, result)
    return result.astype(values.dtype)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (
        x if type(x) in (int, float, complex) or isinstance(x, Unknown) else lazy(x) for x in (a, b)
    )
    if not (isinstance(b, Expression) and b.dtype.kind in "fc") and type(b) is not complex:
        b = b * 1.0  # so that an integer's difference cannot wrap
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


def _copyto(dst: Any, src: Any, casting: str = "same_kind") -> None:
    _delivered(lazy(src), dst, casting)


def _swapaxes(a: Expression, axis1: int, axis2: int) -> Expression:
    one, other = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    return a.transpose([{one: other, other: one}.get(n, n) for n in range(a.ndim)])


def _moveaxis(a: Expression, source: Any, destination: Any) -> Expression:
    numbered = np.broadcast_to(False, (0, *range(1, a.ndim)))  # each axis is as long as its number
    return a.transpose(np.moveaxis(numbered, source, destination).shape)


def _like(function: Callable[..., Any]) -> Callable[..., Expression]:
    """One of NumPy's functions that only add or drop axes of length 1."""
    return lambda a, axis=None: a.reshape(function(np.broadcast_to(False, a.shape), axis).shape)


_UFUNCS: dict[np.ufunc, Callable[..., Expression]] = {
    np.power: power,
    np.positive: lazy,
    np.degrees: functools.partial(build, "rad2deg"),
    np.radians: functools.partial(build, "deg2rad"),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "clip": _clip,
    "round": _round,
    "nan_to_num": _nan_to_num,
    "isclose": _isclose,
    "real": lambda val: val.real,
    "imag": lambda val: val.imag,
    "conj": lambda a: build("conj", a) if a.dtype.kind == "c" else a,
    "copyto": _copyto,
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "take": lambda a, indices, axis=None: imported("genlib").take(a, indices, axis),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "swapaxes": _swapaxes,
    "moveaxis": _moveaxis,
    "reshape": lambda a, shape: a.reshape(shape),
    "ravel": lambda a: a.reshape(-1),
    "squeeze": _like(np.squeeze),
    "expand_dims": _like(np.expand_dims),
}


def _not_lazy(name: str) -> TypeError:
    return TypeError(f"numpy.{name} does not take an expression; call .evaluate() first")
