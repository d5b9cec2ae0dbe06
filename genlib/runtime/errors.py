"""genlib's own exception, and its warnings."""

import sys
import warnings
from collections.abc import Collection, Iterable


class UnsupportedDTypeError(TypeError):
    """A dtype is not a known format, or the operation is not defined for it."""

    __module__ = "genlib"


def unsupported(operation: str, given: object, supported: Iterable[str]) -> UnsupportedDTypeError:
    return UnsupportedDTypeError(
        f"{operation} does not support {given}; it supports {', '.join(supported)}"
    )


def narrowed(error: UnsupportedDTypeError, declared: Collection[str]) -> UnsupportedDTypeError:
    """It lists only the formats that an operation is declared for, if there are any."""
    refusal, joint, _ = str(error).partition("; it supports ")
    return (
        UnsupportedDTypeError(refusal + joint + ", ".join(declared))
        if declared and joint
        else error
    )


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called genlib, however deep the call has gone."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("genlib."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
