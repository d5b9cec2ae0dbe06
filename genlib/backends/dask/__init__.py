"""The public functions on dask arrays. They build graphs; only `assign` and `spooled` compute."""

from genlib.backends.dask.chunk_codecs import decode, encode
from genlib.backends.dask.chunk_counts import bincount, histogram
from genlib.backends.dask.chunk_folds import nan_where_empty, reduce, reduce_selected
from genlib.backends.dask.chunk_maps import (
    astype,
    byteswap,
    flattened,
    map_blocks,
    map_results,
    reshape,
)
from genlib.backends.dask.chunk_ranks import clipped_stats, quantiles
from genlib.backends.dask.spooling import assign, spooled

__all__ = [
    "assign",
    "astype",
    "bincount",
    "byteswap",
    "clipped_stats",
    "decode",
    "encode",
    "flattened",
    "histogram",
    "map_blocks",
    "map_results",
    "nan_where_empty",
    "quantiles",
    "reduce",
    "reduce_selected",
    "reshape",
    "spooled",
]
