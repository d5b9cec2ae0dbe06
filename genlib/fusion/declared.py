"""A project's elementwise operation in a fused function. Its own kernel fills a tile in cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.arrays.dtypes import format_in
from genlib.fusion.builders import by_name, combine
from genlib.fusion.expression import lazy
from genlib.fusion.forms import calling
from genlib.fusion.structure import Node, Unknown
from genlib.runtime import registry
from genlib.runtime.format import named
from genlib.traversals.folds.requests import choose_kernel

_WEAK = (bool, int, float, complex)


def joined(declared: registry.Elementwise, args: Sequence[Any], params: Sequence[Any]) -> Any:
    """An expression for each result."""
    args = by_name([x if type(x) in _WEAK or isinstance(x, Unknown) else lazy(x) for x in args])
    samples = [x.sample if isinstance(x, Unknown) else x for x in args]
    common = np.result_type(*(getattr(x, "dtype", x) for x in samples))
    formats = [
        x._format if isinstance(x, Node) else named(getattr(x, "dtype", common).name)
        for x in samples
    ]
    dtype = choose_kernel(declared.name, formats, declared.results)
    formats += [named(np.dtype(type(x)).name) for x in declared.params.values()]
    pairs = zip((*args, *params), formats, strict=True)
    operands = [x.as_operand(to, None) if isinstance(x, Unknown) else x for x, to in pairs]
    results = []
    for n, written in enumerate(declared.results[dtype.name].split()):
        called = declared.package.name, declared.name, dtype, n
        result = combine(calling(called, tuple(formats), named(written)), operands)
        stored = declared.stored[n] if declared.stored else ""
        results.append(result.astype(format_in(declared.package, stored)) if stored else result)
    return tuple(results) if declared.is_tuple else results[0]
