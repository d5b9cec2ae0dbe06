"""Fast, accurate reductions, codecs and copies for numeric data in any format or layout.

Names load on first use, so importing genlib costs next to nothing.
"""

import typing as _typing

from genlib import _moved
from genlib.release import VERSION as _VERSION
from genlib.runtime.guard import imported as _imported

__version__ = _VERSION

# The public names of each module. Every function of `api.reductions` is public too.
_HOMES = {
    "api.clipping": ("sigma_clipped_stats",),
    "api.conversions": ("assign", "astype", "byteswap", "decode", "encode"),
    "api.expressions": ("scaled", "stack", "take"),
    "api.filters": ("convolve", "gaussian_filter"),
    "api.fusing": ("fuse",),
    "api.histograms": ("bincount", "histogram"),
    "api.pairs": ("corr", "cov", "linregress", "nancorr", "nancov", "vecdot"),
    "api.quantiles": (
        *("median", "percentile", "quantile"),
        *("nanmedian", "nanpercentile", "nanquantile"),
    ),
    "api.segments": ("coarsen", "cumsum", "cumulative", "grouped", "nancumsum", "rolling"),
    "api.sequences": ("ewmean", "first", "last", "nanfirst", "nanlast"),
    "api.settings": ("get_num_threads", "native_byte_order", "set_num_threads"),
    "api.summaries": ("average", "minmax", "stats"),
    "api.top": ("top_k",),
    "files.opening": ("contents", "open"),
    "fusion.expression": ("lazy",),
    "runtime.errors": ("UnsupportedDTypeError",),
    "arrays.buffer": ("Buffer",),
    "arrays.workspace": ("Workspace",),
}

if _typing.TYPE_CHECKING:
    from genlib.api.clipping import sigma_clipped_stats
    from genlib.api.conversions import assign, astype, byteswap, decode, encode
    from genlib.api.expressions import scaled, stack, take
    from genlib.api.filters import convolve, gaussian_filter
    from genlib.api.fusing import fuse
    from genlib.api.histograms import bincount, histogram
    from genlib.api.pairs import corr, cov, linregress, nancorr, nancov, vecdot
    from genlib.api.quantiles import (
        median,
        nanmedian,
        nanpercentile,
        nanquantile,
        percentile,
        quantile,
    )
    from genlib.api.reductions import *  # noqa: F403
    from genlib.api.segments import coarsen, cumsum, cumulative, grouped, nancumsum, rolling
    from genlib.api.sequences import ewmean, first, last, nanfirst, nanlast
    from genlib.api.settings import get_num_threads, native_byte_order, set_num_threads
    from genlib.api.summaries import average, minmax, stats
    from genlib.api.top import top_k
    from genlib.arrays.buffer import Buffer
    from genlib.arrays.workspace import Workspace
    from genlib.files.opening import contents, open
    from genlib.fusion.expression import lazy
    from genlib.runtime.errors import UnsupportedDTypeError
else:  # or a checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name == "__all__":  # `import *` must leave Python's own `open` alone
            return [each for each in __dir__() if each != "open"]
        home = next((home for home, names in _HOMES.items() if name in names), None)
        if home is None and (name.startswith("_") or name not in _reductions()):
            raise AttributeError(f"module 'genlib' has no attribute {name!r}")
        module = _imported(f"genlib.{home or 'api.reductions'}")
        return globals().setdefault(name, getattr(module, name))


def _reductions() -> list[str]:
    module = _imported("genlib.api.reductions")
    return [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]


def __dir__() -> list[str]:
    return sorted([*_reductions(), *(name for names in _HOMES.values() for name in names)])
