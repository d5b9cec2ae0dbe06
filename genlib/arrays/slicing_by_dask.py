"""Lets `da.from_array` take a Buffer or an expression, and make a plain array of its values.

Dask would take the array's type and the kind of its chunks from the object, and pickle all of it.
But it first calls `copy` on whatever is like an array, so to dask alone that gives a reader.
"""

import sys
from typing import Any

from genlib.runtime.guard import imported


def is_dask_asking() -> bool:
    """Whether the method that calls this was called by dask."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("dask.")


def reader_of(given: Any) -> Any:
    return imported("genlib.executors.dask.host_arrays").ChunkReader.of(given)
