"""Fast, accurate reductions, codecs and copies for numeric data in any format or layout.

Names load on first use, so importing genlib costs next to nothing.
"""

import importlib as _importlib
import typing as _typing

from genlib import _moved  # noqa: F401

if _typing.TYPE_CHECKING:
    from genlib.api.conversions import assign, astype, byteswap, decode, encode
    from genlib.api.expressions import scaled, stack
    from genlib.api.reductions import (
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
    from genlib.api.summaries import minmax, stats
    from genlib.fusion.expression import lazy
    from genlib.runtime.errors import UnsupportedDTypeError
    from genlib.runtime.formats import native_byte_order
    from genlib.runtime.threads import get_num_threads, set_num_threads
    from genlib.storage.buffer import Buffer
    from genlib.storage.workspace import Workspace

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
    **dict.fromkeys(("assign", "astype", "byteswap", "decode", "encode"), "api.conversions"),
    **dict.fromkeys(("get_num_threads", "set_num_threads"), "runtime.threads"),
    **dict.fromkeys(("minmax", "stats"), "api.summaries"),
    **dict.fromkeys(("scaled", "stack"), "api.expressions"),
    "Buffer": "storage.buffer",
    "UnsupportedDTypeError": "runtime.errors",
    "Workspace": "storage.workspace",
    "lazy": "fusion.expression",
    "native_byte_order": "runtime.formats",
}

if not _typing.TYPE_CHECKING:  # or a checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'genlib' has no attribute {name!r}")
        home = _importlib.import_module(f"genlib.{_HOMES.get(name, 'api.reductions')}")
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return sorted(__all__)
