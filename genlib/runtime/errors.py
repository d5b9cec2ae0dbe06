"""genlib's own exception."""

from collections.abc import Iterable


class UnsupportedDTypeError(TypeError):
    """A dtype is not a known format, or the operation is not defined for it."""

    __module__ = "genlib"


def unsupported(operation: str, given: object, supported: Iterable[str]) -> UnsupportedDTypeError:
    return UnsupportedDTypeError(
        f"{operation} does not support {given}; it supports {', '.join(supported)}"
    )
