"""A module for each library whose arrays carry more than numbers. None imports its library."""

import functools
from typing import Any, Protocol

from genlib.arrays.metadata import Unwrapped
from genlib.runtime.guard import imported

_ADAPTERS = {
    "astropy": "genlib.arrays.adapters.astropy",
    "dask": "genlib.arrays.adapters.dask",
    "netCDF4": "genlib.arrays.adapters.netcdf4",
    "nibabel": "genlib.arrays.adapters.nibabel",
    "numpy.ma": "genlib.arrays.adapters.numpy_ma",
    "pandas": "genlib.arrays.adapters.pandas",
    "pint": "genlib.arrays.adapters.pint",
    "polars": "genlib.arrays.adapters.polars",
    "pyarrow": "genlib.arrays.adapters.pyarrow",
    "torch": "genlib.arrays.adapters.torch",
    "unyt": "genlib.arrays.adapters.unyt",
    "xarray": "genlib.arrays.adapters.xarray",
}


class Adapter(Protocol):
    """One may also have `rewrap(like, values)`, which gives an elementwise result its kind; and
    `factored(given)`, which unwraps labels that are not numbers as `Factors`, or gives None.
    """

    def unwrap(self, given: Any, operation: str) -> Unwrapped | None:
        """What is under one wrapper; or None, if `given` is none."""


def adapter_for(given: Any) -> Adapter | None:
    kind: Any = type(given)
    return _adapter_of(kind)


@functools.lru_cache(maxsize=256)
def _adapter_of(kind: type) -> Adapter | None:
    """That of the nearest library among its classes."""
    for base in kind.__mro__:
        for library, module in _ADAPTERS.items():
            if f"{base.__module__}.".startswith(f"{library}."):
                return imported(module)  # type: ignore[no-any-return]
    return None
