"""The thread count, and the machine's byte order."""

import operator
import sys
from typing import Literal

from genlib.runtime import pool


def set_num_threads(n: int) -> None:
    """Set the most threads that one call may use. Results do not depend on it.

    >>> before = gl.get_num_threads()
    >>> gl.set_num_threads(1)
    >>> gl.get_num_threads()
    1
    >>> gl.set_num_threads(before)
    """
    if not 1 <= operator.index(n) <= pool.MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {pool.MAX_THREADS}, not {n}")
    pool.chosen = operator.index(n)


def get_num_threads() -> int:
    """The most threads that one call may use.

    Until set, it is `GENLIB_NUM_THREADS`, else `OMP_NUM_THREADS`, else the usable cores.

    >>> gl.get_num_threads() >= 1
    True
    """
    return pool.limit()


def native_byte_order() -> Literal["little", "big"]:
    """This machine's byte order.

    >>> gl.native_byte_order() in ("little", "big")
    True
    """
    return sys.byteorder
