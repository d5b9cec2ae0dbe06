"""FITS images. Astropy parses each header, once it is known to end.

`fits.open` would trust the sizes: it reads on for as long as END is missing, and follows a
negative length backward.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, BinaryIO

from astropy.io.fits import Header, VerifyError

from genlib.files.faults import HeaderFault, quoted, read_exactly
from genlib.files.stored import Key, Scaling, Stored, built_in
from genlib.runtime.errors import warn
from genlib.runtime.planning.axes import Shape

_BLOCK, _CARD = 2880, 80
_MAX_HEADER_BYTES = 8 << 20
_MAX_AXES = 999  # in the standard
_EXTENSION = b"XTENSION"
_EXACT_FLOATS = 1 << 53  # every integer below this is a float64
_TYPES = {8: "uint8", 16: "int16", 32: "int32", 64: "int64", -32: "float32", -64: "float64"}
# With these zero points and no scale, integers change their signedness.
_SHIFTED = {(8, -128): "int8", **{(n, 1 << n - 1): f"uint{n}" for n in (16, 32, 64)}}


def read(stream: BinaryIO, size: int) -> list[Stored]:
    units: list[Stored] = []
    names: list[tuple[str, Any]] = []
    while not units or _has_extension(stream):
        header = _next_header(stream)
        if not units and header["SIMPLE"] is not True:
            raise HeaderFault("says that it does not conform to the FITS standard")
        start, nbytes = stream.tell(), _data_bytes(header)
        if start + nbytes > size:
            raise HeaderFault(
                f"is truncated: HDU {len(units)} needs {quoted(nbytes)} bytes of data, but there "
                f"are {size - start}"
            )
        name = str(_label(header, "EXTNAME", None) or "").strip().upper()
        names.append((name, _label(header, "EXTVER", 1)))
        units.append(_unit(header, start, is_primary=not units))
        stream.seek(start + nbytes + -nbytes % _BLOCK)
    return _keyed(units, names)


def _has_extension(stream: BinaryIO) -> bool:
    at, start = stream.tell(), stream.read(_CARD)
    stream.seek(at)
    if start and _EXTENSION.startswith(start[: len(_EXTENSION)]):
        return True
    if start.strip(b"\0 "):
        warn(f"{quoted(stream.name)} has bytes from {at} on that are no HDU", UserWarning)
    return False


def _next_header(stream: BinaryIO) -> Any:
    cards: list[bytes] = []
    while len(cards) * _CARD < _MAX_HEADER_BYTES:
        block = read_exactly(stream, _BLOCK)
        for at in range(0, _BLOCK, _CARD):
            if block[at : at + 8].rstrip(b"\0 ") == b"END":
                return Header.fromstring(b"".join(cards))
            cards.append(block[at : at + _CARD])
    raise ValueError(f"it has no END in its first {_MAX_HEADER_BYTES >> 20} MiB")


def _label(header: Any, keyword: str, default: Any) -> Any:
    """The value of a card that only names an HDU. Some writers leave out its quotes."""
    try:
        return header.get(keyword, default)
    except VerifyError:
        header.cards[keyword].verify("silentfix+ignore")
        return header[keyword]


def _value(header: Any, keyword: str, default: Any = None) -> Any:
    """Readers differ on which of a repeated keyword's cards counts, so all must agree."""
    if keyword not in header:
        return default
    first, *others = (header[keyword, n] for n in range(header.count(keyword)))
    for other in others:
        if other != first:
            raise ValueError(f"{keyword} is both {first!r} and {other!r}")
    return first


def _count(header: Any, keyword: str, default: int | None = None) -> int:
    number = _value(header, keyword, default)
    if type(number) is not int or number < 0:
        raise ValueError(f"{keyword} is {'missing' if number is None else repr(number)}")
    return number


def _shape(header: Any, prefix: str = "") -> Shape:
    if (rank := _count(header, f"{prefix}NAXIS")) > _MAX_AXES:
        raise ValueError(f"{prefix}NAXIS is {rank}")
    return tuple(_count(header, f"{prefix}NAXIS{n}") for n in range(rank, 0, -1))


def _has_groups(header: Any) -> bool:
    return _value(header, "GROUPS") is True and _value(header, "NAXIS1") == 0


def _data_bytes(header: Any) -> int:
    bitpix, shape = _value(header, "BITPIX"), _shape(header)
    if type(bitpix) is not int or bitpix not in _TYPES:
        raise ValueError(f"BITPIX is {bitpix!r}")
    elements = math.prod(shape[:-1] if _has_groups(header) else shape) + _count(header, "PCOUNT", 0)
    return abs(bitpix) // 8 * _count(header, "GCOUNT", 1) * elements if shape else 0


def _unit(header: Any, start: int, is_primary: bool) -> Stored:
    kind, shape = "IMAGE" if is_primary else _label(header, "XTENSION", ""), _shape(header)
    if kind == "BINTABLE" and _value(header, "ZIMAGE") is True:
        refusal = "is a compressed image, which cannot be mapped; unpack the file with funpack"
        return Stored(None, _shape(header, "Z"), refusal=refusal)
    if kind != "IMAGE":
        return Stored(None, (), refusal=f"is a {quoted(kind)}, not an image", is_array=False)
    if _has_groups(header) or not shape:
        refusal = "holds random groups, not an image" if shape else "has a header but no data"
        return Stored(None, (), refusal=refusal, is_array=False)
    if header.get("PCOUNT", 0) or header.get("GCOUNT", 1) != 1:
        raise ValueError("an image must have PCOUNT = 0 and GCOUNT = 1")
    dtype = built_in(_TYPES[header["BITPIX"]], "big")
    return Stored(dtype, shape, start, scalings=_scalings(header))


def _scalings(header: Any) -> tuple[Scaling, ...]:
    """In astropy's types, so that the values are its own."""
    bitpix, scale, zero = header["BITPIX"], _value(header, "BSCALE", 1), _value(header, "BZERO", 0)
    if not all(type(x) in (int, float) and math.isfinite(x) for x in (scale, zero)):
        raise ValueError(f"BSCALE is {scale!r} and BZERO is {zero!r}")
    blanks = _blanks(header) if bitpix > 0 else ()
    floats = "float32" if bitpix in (8, 16, -32) else "float64"
    if scale == 1 and (bitpix, zero) in _SHIFTED:
        # As a float, a small uint64 would be lost in the zero point.
        exact = Scaling(1, int(zero), _SHIFTED[bitpix, zero])
        return exact, *(Scaling(1, 0, floats, (blank + int(zero),)) for blank in blanks)
    is_plain = scale == 1 and zero == 0 and not blanks
    return () if is_plain else (Scaling(float(scale), float(zero), floats, blanks),)


def _blanks(header: Any) -> tuple[int, ...]:
    """Astropy ignores a BLANK that is written as a float, and so takes blank pixels for data."""
    blank = _value(header, "BLANK")
    if blank is None:
        return ()
    is_whole = type(blank) is float and blank.is_integer() and abs(blank) < _EXACT_FLOATS
    if type(blank) is not int and not is_whole:
        raise ValueError(f"BLANK is {blank!r}, which is not an exact integer")
    return (int(blank),)


def _keyed(units: list[Stored], names: list[tuple[str, Any]]) -> list[Stored]:
    """Each by its name, else by its name and version, else by its number: the first it owns."""
    aliases: list[list[Key]] = []
    for number, (name, version) in enumerate(names):
        own: list[Key] = [name, (name, version)] if type(version) is int else [name]
        primary: list[Key] = [] if number else ["PRIMARY", ("PRIMARY", 1)]
        # On a command line, a name of digits could not be told from a number.
        first = own if name and not name.lstrip("-").isdecimal() else []
        every = [*first, number, number - len(names), *(own if name else []), *primary]
        aliases.append(list(dict.fromkeys(every)))
    uses = Counter(key for keys in aliases for key in keys)
    return [
        replace(unit, key=next(key for key in keys if uses[key] == 1), aliases=tuple(keys))
        for unit, keys in zip(units, aliases, strict=True)
    ]
