"""The public functions on dask arrays. They build graphs; only `assign` computes."""

from genlib.backends.dask.chunk_folds import reduce
from genlib.backends.dask.chunk_maps import assign, astype, byteswap, decode, encode, map_blocks

__all__ = ["assign", "astype", "byteswap", "decode", "encode", "map_blocks", "reduce"]
