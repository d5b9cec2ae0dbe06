"""Lets `da.from_array` take a Buffer or an expression, and give a plain array of its values.

Dask takes the new array's type, and the kind of its chunks, from the object itself. Only one of its
array plugins can amend them. That stays in the configuration for just one array, since clusters
are sent the configuration as text.
"""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import dask
import dask.array as da
from dask.tokenize import normalize_token

from genlib.backends.dask.chunks import meta
from genlib.backends.dask.host_arrays import ChunkReader
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import quantises
from genlib.fusion.structure import in_order
from genlib.storage.buffer import Buffer
from genlib.storage.foreign import kind_of
from genlib.storage.formats import DType

_SETTING = "array_plugins"
_lock = threading.Lock()


def expect() -> None:
    """The next dask array that this thread makes may be over a Buffer or an expression."""
    if da.array_expr_enabled():  # which runs no plugins
        return
    # Dask asks NumPy for an element's size. As bare bytes, none can be misread for a number.
    DType.dtype = property(lambda self: self._format.storage)  # type: ignore[attr-defined]
    with _lock:
        plugin, plugins = _Adopter(threading.get_ident()), dask.config.get(_SETTING, ())
        dask.config.set({_SETTING: [plugin, *(x for x in plugins if x != plugin)]})


class _Adopter(NamedTuple):
    thread: int

    def __call__(self, array: Any) -> None:
        if threading.get_ident() != self.thread:
            return
        with _lock:
            dask.config.set({_SETTING: [x for x in dask.config.get(_SETTING) if x != self]})
        layers, key = array.dask.layers, f"original-{array.name}"
        if key in layers:
            layers[key].mapping[key] = _adopted(layers[key][key], array)
        elif indices := getattr(layers.get(array.name), "indices", None):  # with `inline_array`
            (given, index), *others = indices
            if isinstance(array._meta, Buffer | Expression):
                layers[array.name].indices = ((_adopted(given, array), index), *others)


def _adopted(given: Any, array: Any) -> Any:
    if not isinstance(given, Buffer | Expression):
        return given
    if kind_of(given):
        raise TypeError("this expression is not over host memory; call .evaluate() for its array")
    for node in (x for x in in_order(lazy(given)) if quantises(x._form)):
        raise TypeError(
            f"chunks would cut the blocks of this cast to {node._format}; make the dask array "
            "first, and cast gl.lazy of it"
        )
    reader = ChunkReader(lazy(given))
    array._meta = meta(reader.ndim, reader.dtype)
    return reader


def _token_of(given: Buffer | Expression) -> Any:
    return type(given).__name__, ChunkReader(lazy(given)).__dask_tokenize__()


normalize_token.register((Buffer, Expression), _token_of)
