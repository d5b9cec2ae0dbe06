"""The public functions on dask arrays. They build graphs; only `assign` computes."""

from genlib.backends.dask.chunk_folds import reduce
from genlib.backends.dask.chunk_maps import apply, assign, astype, byteswap, decode, encode

__all__ = ["apply", "assign", "astype", "byteswap", "decode", "encode", "reduce"]
