"""Types for signatures. A result's kind follows its arguments', which no checker can trace.

So each of these is both the usual kind, whose members an editor offers, and `Any`.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from genlib.arrays.buffer import Buffer

    class Values(NDArray[Any], Any):  # type: ignore[misc]
        """An ndarray; or a scalar, a Buffer, or an array of the arguments' own library."""

    class Opened(Buffer, Any):  # type: ignore[misc]
        """A Buffer, or an expression."""
else:
    Values = Opened = Any
