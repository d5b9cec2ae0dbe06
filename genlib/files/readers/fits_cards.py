"""The cards of a FITS header, checked; and what they say of the values."""

from __future__ import annotations

import math
import re
from typing import Any

from astropy.io import fits

from genlib.files.stored import Header, Scaling
from genlib.runtime.planning.axes import Shape

TYPES = {8: "uint8", 16: "int16", 32: "int32", 64: "int64", -32: "float32", -64: "float64"}
# With these zero points and no scale, integers change their signedness.
SHIFTED = {(8, -128): "int8", **{(n, 1 << n - 1): f"uint{n}" for n in (16, 32, 64)}}
COMMENTARY = ("COMMENT", "HISTORY", "")
OF_A_TABLE = r"TFIELDS|THEAP|T(TYPE|FORM|UNIT|SCAL|ZERO|NULL|DIM|DISP)\d+"
# With those of an image that is compressed into one.
PACKING = re.compile(
    rf"{OF_A_TABLE}|Z(TILE|NAME|VAL|NAXIS)\d*|Z(QUANTIZ|DITHER0|BLANK|SCALE|ZERO)"
    r"|Z(IMAGE|CMPTYPE|BITPIX|SIMPLE|TENSION|EXTEND|BLOCKED|[PG]COUNT|HECKSUM|DATASUM|MASKCMP)"
)
_MAX_AXES = 999  # in the standard
_EXACT_FLOATS = 1 << 53  # every integer below this is a float64


class Cards(Header):
    """A keyword may be in any case. Comments and history are tuples of lines."""

    def __init__(self, header: Any) -> None:
        fields = {
            name.upper(): tuple(header[name])
            if name in COMMENTARY
            else label_of(header, name, None)
            for name in dict.fromkeys(header)
        }
        super().__init__(fields, header)

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name.upper().removeprefix("HIERARCH "))

    def over(self, other: Header) -> Cards:
        header = self.native.copy()
        header.extend(other.native, unique=True)
        return Cards(header)


def label_of(header: Any, keyword: str, default: Any) -> Any:
    """The value of a card that only names an HDU. Some writers leave out its quotes."""
    try:
        return header.get(keyword, default)
    except fits.VerifyError:
        header.cards[keyword].verify("silentfix+ignore")
        return header[keyword]


def value_of(header: Any, keyword: str, default: Any = None) -> Any:
    """Readers differ on which of a repeated keyword's cards counts, so all must agree."""
    if keyword not in header:
        return default
    first, *others = (header[keyword, n] for n in range(header.count(keyword)))
    for other in others:
        if other != first:
            raise ValueError(f"{keyword} is both {first!r} and {other!r}")
    return first


def count_of(header: Any, keyword: str, default: int | None = None) -> int:
    number = value_of(header, keyword, default)
    if type(number) is not int or number < 0:
        raise ValueError(f"{keyword} is {'missing' if number is None else repr(number)}")
    return number


def shape_of(header: Any, prefix: str = "") -> Shape:
    if (rank := count_of(header, f"{prefix}NAXIS")) > _MAX_AXES:
        raise ValueError(f"{prefix}NAXIS is {rank}")
    return tuple(count_of(header, f"{prefix}NAXIS{n}") for n in range(rank, 0, -1))


def scalings_of(
    header: Any,
    bitpix: int,
    names: tuple[str, str, str] = ("BSCALE", "BZERO", "BLANK"),
    is_column: bool = False,
) -> tuple[Scaling, ...]:
    """In astropy's types, so that the values are its own."""
    scale, zero = value_of(header, names[0], 1), value_of(header, names[1], 0)
    if not all(type(x) in (int, float) and math.isfinite(x) for x in (scale, zero)):
        raise ValueError(f"{names[0]} is {scale!r} and {names[1]} is {zero!r}")
    blanks = _blanks(header, names[2]) if bitpix > 0 else ()
    is_scaled = scale != 1 or zero != 0
    floats = "float32" if bitpix in (8, 16, -32) and not (is_column and is_scaled) else "float64"
    if scale == 1 and (bitpix, zero) in SHIFTED:
        # As a float, a small uint64 would be lost in the zero point.
        exact = Scaling(1, int(zero), SHIFTED[bitpix, zero])
        return exact, *(Scaling(1, 0, floats, (blank + int(zero),)) for blank in blanks)
    return (Scaling(float(scale), float(zero), floats, blanks),) if is_scaled or blanks else ()


def _blanks(header: Any, name: str) -> tuple[int, ...]:
    """Astropy ignores a BLANK that is written as a float, and so takes blank pixels for data."""
    blank = value_of(header, name)
    if blank is None:
        return ()
    is_whole = type(blank) is float and blank.is_integer() and abs(blank) < _EXACT_FLOATS
    if type(blank) is not int and not is_whole:
        raise ValueError(f"{name} is {blank!r}, which is not an exact integer")
    return (int(blank),)
