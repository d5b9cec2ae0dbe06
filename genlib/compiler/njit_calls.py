"""What a generated function is in `@njit` code: of scalars, or of whole arrays.

Numba matches keywords by a real signature, so each implementation is made from a line of text.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numba.core import errors, types
from numba.np.numpy_support import as_dtype

from genlib.compiler import njit_folds
from genlib.compiler.words import raw_stack_bytes
from genlib.lanes._numba import traced
from genlib.runtime import registry
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.format import Format, named
from genlib.traversals.folds.requests import choose_kernel

Function = Callable[..., Any]

_OF_SCALARS = "    return _compute(({args},), ({params}))"
_OF_ARRAYS = """
    _work, _count = _reserve(_BYTES), 0
    _begin(_work, ({params}))
    _shape = {shape}
    if {is_plain}:
        _count = {first}.size
        _take(_work, ({addresses},), 0, _count)
    else:
        for _items in _zip({flats}):
            _count = _put(_work, _count, _items)
        _flush(_work, _count)
    return _finish(_work, _count, {ddof})
"""


def implementation(declared: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Function:
    name, names = declared.name, declared.args
    is_reduction = isinstance(declared, registry.Reduction)
    if not is_reduction and (declared.gives or declared.taps):
        raise _refusal(name, "only elementwise operations and reductions can be called")
    if any(declared.stored):
        raise _refusal(name, f"no result can be {', '.join(filter(None, declared.stored))}")
    keywords = {"ddof": 0.0} if is_reduction and "ddof" in declared.keywords else {}
    keywords |= declared.params
    given = dict(zip(names, args, strict=False)) | dict(options)
    if len(args) > len(names) or given.keys() - keywords.keys() != set(names):
        wanted = ", ".join([*names, *(f"{x}=" for x in keywords)])
        raise _refusal(name, f"it takes ({wanted}), and has no `axis` or `out`")
    for keyword in given.keys() & keywords.keys():
        if not np.can_cast(_scalar(name, given[keyword]), type(keywords[keyword]), "same_kind"):
            raise _refusal(name, f"{keyword} cannot be {given[keyword]}")
    make = _of_arrays if is_reduction else _of_scalars
    body, scope = make(declared, [given[x] for x in names])
    defaults = {f"_default_{keyword}": x for keyword, x in keywords.items()}
    parameters = ", ".join([*names, *(f"{x}=_default_{x}" for x in keywords)])
    body = body.replace("{params}", "".join(f"{x}, " for x in declared.params))
    exec(f"def _call({parameters}):\n{body}", scope := scope | defaults)
    return scope["_call"]


def _of_scalars(declared: registry.Elementwise, given: list[Any]) -> tuple[str, dict[str, Any]]:
    dtypes = [_scalar(declared.name, x) for x in given]
    dtype = _kernel_format(declared.name, dtypes, declared.results)
    values = getattr(declared.module(dtype.name).loaded, f"_{declared.name}_map_values")
    casts = [njit_folds.cast_to(np.dtype(type(x))) for x in declared.params.values()]

    @traced
    def compute(args: Any, params: Any) -> Any:
        operands = map(njit_folds.cast_to(dtype.value), args)
        results = values(*operands, *(cast(x) for cast, x in zip(casts, params, strict=True)))
        several = results if isinstance(results, list) else (results,)
        numbers = tuple(map(njit_folds.as_number, several))
        return numbers if declared.is_tuple else numbers[0]

    return _OF_SCALARS.replace("{args}", ", ".join(declared.args)), {"_compute": compute}


def _of_arrays(declared: registry.Reduction, given: list[Any]) -> tuple[str, dict[str, Any]]:
    name, names = declared.name, declared.args
    for x in (x for x in given if not isinstance(x, types.Array)):
        raise _refusal(name, f"it takes arrays, not {x}")
    dtypes = [_scalar(name, x.dtype) for x in given]
    dtype = _kernel_format(name, dtypes, declared.formats)
    plain = [f"{x}.flags.c_contiguous and {x}.shape == _shape" for x in names]
    is_alike = all(x == dtype.value for x in dtypes) and len({x.ndim for x in given}) == 1
    shapes, is_alone = ", ".join(f"{x}.shape" for x in names), len(names) == 1
    body = _OF_ARRAYS.format(
        params="{params}",
        shape=shapes if is_alone else f"_np.broadcast_shapes({shapes})",
        is_plain=" and ".join(plain) if is_alike else "False",
        first=names[0],
        addresses=", ".join(f"_int64({x}.ctypes.data)" for x in names),
        flats=", ".join(
            f"{x if is_alone else f'_np.broadcast_to({x}, _shape)'}.flat" for x in names
        ),
        ddof="ddof" if "ddof" in declared.keywords else 0,
    )
    size, steps = njit_folds.steps_of(declared, dtype)
    scope = {"_np": np, "_zip": zip, "_int64": types.int64, "_reserve": raw_stack_bytes}
    return body, scope | {"_BYTES": size} | {f"_{x.__name__}": x for x in steps}


def _scalar(name: str, given: Any) -> np.dtype[Any]:
    if not isinstance(kind := types.unliteral(given), types.Number | types.Boolean):
        raise _refusal(name, f"it takes numbers, not {given}")
    return as_dtype(kind)


def _kernel_format(name: str, dtypes: Sequence[np.dtype[Any]], offered: Any) -> Format:
    try:
        return choose_kernel(name, [named(x.name) for x in dtypes], offered)
    except UnsupportedDTypeError as error:
        raise errors.TypingError(str(error)) from None


def _refusal(name: str, reason: str) -> Exception:
    return errors.TypingError(f"{name}: in njit code, {reason}")
