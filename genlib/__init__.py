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
    "files.opening": ("contents", "header", "open"),
    "files.saving": ("save",),
    "fusion.expression": ("lazy",),
    "runtime.errors": ("UnsupportedDTypeError",),
    "arrays.buffer": ("Buffer",),
    "arrays.workspace": ("Workspace",),
}

if _typing.TYPE_CHECKING:  # to a checker, `as` marks a name as public
    from genlib.api.clipping import sigma_clipped_stats as sigma_clipped_stats
    from genlib.api.conversions import (
        assign as assign,
        astype as astype,
        byteswap as byteswap,
        decode as decode,
        encode as encode,
    )
    from genlib.api.expressions import scaled as scaled, stack as stack, take as take
    from genlib.api.filters import convolve as convolve, gaussian_filter as gaussian_filter
    from genlib.api.fusing import fuse as fuse
    from genlib.api.histograms import bincount as bincount, histogram as histogram
    from genlib.api.pairs import (
        corr as corr,
        cov as cov,
        linregress as linregress,
        nancorr as nancorr,
        nancov as nancov,
        vecdot as vecdot,
    )
    from genlib.api.quantiles import (
        median as median,
        nanmedian as nanmedian,
        nanpercentile as nanpercentile,
        nanquantile as nanquantile,
        percentile as percentile,
        quantile as quantile,
    )
    from genlib.api.reductions import *  # noqa: F403
    from genlib.api.segments import (
        coarsen as coarsen,
        cumsum as cumsum,
        cumulative as cumulative,
        grouped as grouped,
        nancumsum as nancumsum,
        rolling as rolling,
    )
    from genlib.api.sequences import (
        ewmean as ewmean,
        first as first,
        last as last,
        nanfirst as nanfirst,
        nanlast as nanlast,
    )
    from genlib.api.settings import (
        get_num_threads as get_num_threads,
        native_byte_order as native_byte_order,
        set_num_threads as set_num_threads,
    )
    from genlib.api.summaries import average as average, minmax as minmax, stats as stats
    from genlib.api.top import top_k as top_k
    from genlib.arrays.buffer import Buffer as Buffer
    from genlib.arrays.workspace import Workspace as Workspace
    from genlib.files.opening import contents as contents, header as header, open as open
    from genlib.files.saving import save as save
    from genlib.fusion.expression import lazy as lazy
    from genlib.runtime.errors import UnsupportedDTypeError as UnsupportedDTypeError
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
