"""Fast, accurate reductions, codecs and copies for numeric data in any format or layout.

Names load on first use, so importing genlib costs next to nothing.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from genlib.fusion.expression import lazy
    from genlib.fusion.recipes import scaled, stack
    from genlib.runtime.buffer import Buffer
    from genlib.runtime.conversions import assign, astype, byteswap, decode, encode
    from genlib.runtime.errors import UnsupportedDTypeError
    from genlib.runtime.formats import native_byte_order
    from genlib.runtime.reductions import (
        all,
        any,
        argmax,
        argmin,
        count_nonzero,
        max,
        mean,
        min,
        nanargmax,
        nanargmin,
        nanmax,
        nanmean,
        nanmin,
        nanstd,
        nansum,
        nanvar,
        prod,
        std,
        sum,
        var,
    )
    from genlib.runtime.summaries import minmax, stats
    from genlib.runtime.threads import get_num_threads, set_num_threads
    from genlib.runtime.workspace import Workspace

__all__ = [
    "Buffer",
    "UnsupportedDTypeError",
    "Workspace",
    "all",
    "any",
    "argmax",
    "argmin",
    "assign",
    "astype",
    "byteswap",
    "count_nonzero",
    "decode",
    "encode",
    "get_num_threads",
    "lazy",
    "max",
    "mean",
    "min",
    "minmax",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "native_byte_order",
    "prod",
    "scaled",
    "set_num_threads",
    "stack",
    "stats",
    "std",
    "sum",
    "var",
]

# Every other name is a reduction.
_HOMES = {
    **dict.fromkeys(("assign", "astype", "byteswap", "decode", "encode"), "runtime.conversions"),
    **dict.fromkeys(("get_num_threads", "set_num_threads"), "runtime.threads"),
    **dict.fromkeys(("minmax", "stats"), "runtime.summaries"),
    **dict.fromkeys(("scaled", "stack"), "fusion.recipes"),
    "Buffer": "runtime.buffer",
    "UnsupportedDTypeError": "runtime.errors",
    "Workspace": "runtime.workspace",
    "lazy": "fusion.expression",
    "native_byte_order": "runtime.formats",
}

if not _typing.TYPE_CHECKING:  # or a checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'genlib' has no attribute {name!r}")
        home = _importlib.import_module(f"genlib.{_HOMES.get(name, 'runtime.reductions')}")
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return sorted(__all__)
