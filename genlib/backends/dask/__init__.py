"""The public functions on dask arrays. They build graphs; only `assign` computes."""

from genlib.backends.dask.mapping import apply, assign, astype, byteswap, decode, encode
from genlib.backends.dask.reducing import reduce

__all__ = ["apply", "assign", "astype", "byteswap", "decode", "encode", "reduce"]
