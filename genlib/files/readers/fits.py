"""FITS. Astropy parses each header, once it is known to end.

`fits.open` would trust the sizes: it reads on for as long as END is missing, and follows a
negative length backward.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, BinaryIO

from astropy.io.fits import Header

from genlib.files.data_files import DataFile
from genlib.files.faults import HeaderFault, quoted, read_exactly
from genlib.files.readers import fits_tables
from genlib.files.readers.fits_cards import (
    PACKING,
    TYPES,
    Cards,
    count_of,
    label_of,
    scalings_of,
    shape_of,
    value_of,
)
from genlib.files.stored import Key, Stored, built_in, key_text
from genlib.runtime.errors import warn
from genlib.runtime.guard import imported

_BLOCK, _CARD = 2880, 80
_MAX_HEADER_BYTES = 8 << 20
_EXTENSION = b"XTENSION"


def read(stream: BinaryIO, size: int) -> list[Stored]:
    units: list[Stored] = []
    names: list[tuple[str, Any]] = []
    columns: list[list[Stored]] = []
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
        name = str(label_of(header, "EXTNAME", None) or "").strip().upper()
        names.append((name, label_of(header, "EXTVER", 1)))
        unit, own = _unit(header, start, len(units))
        units.append(unit)
        columns.append(own)
        stream.seek(start + nbytes + -nbytes % _BLOCK)
    units = _keyed(units, names)
    return units + [
        _in_table(x, table) for table, own in zip(units, columns, strict=True) for x in own
    ]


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


def _has_groups(header: Any) -> bool:
    return value_of(header, "GROUPS") is True and value_of(header, "NAXIS1") == 0


def _data_bytes(header: Any) -> int:
    bitpix, shape = value_of(header, "BITPIX"), shape_of(header)
    if type(bitpix) is not int or bitpix not in TYPES:
        raise ValueError(f"BITPIX is {bitpix!r}")
    elements = math.prod(shape[:-1] if _has_groups(header) else shape) + count_of(
        header, "PCOUNT", 0
    )
    return abs(bitpix) // 8 * count_of(header, "GCOUNT", 1) * elements if shape else 0


def _unit(header: Any, start: int, number: int) -> tuple[Stored, list[Stored]]:
    """With its columns, if it is a table."""
    kind, shape = label_of(header, "XTENSION", "") if number else "IMAGE", shape_of(header)
    unit = Stored(None, (), is_array=False, header=lambda file: Cards(header))
    if kind == "BINTABLE" and value_of(header, "ZIMAGE") is True:
        return _compressed(header, start, number), []
    if kind == "BINTABLE" and value_of(header, "ZTABLE") is not True:
        refusal = "is a table; a column's key is such as 'EVENTS/energy'"
        return replace(unit, refusal=refusal), fits_tables.arrays(header, start)
    if kind != "IMAGE":
        kind = "compressed table" if kind == "BINTABLE" else quoted(kind)
        return replace(unit, refusal=f"is a {kind}, not an image"), []
    if _has_groups(header) or not shape:
        refusal = "holds random groups, not an image" if shape else "has a header but no data"
        return replace(unit, refusal=refusal), []
    if header.get("PCOUNT", 0) or header.get("GCOUNT", 1) != 1:
        raise ValueError("an image must have PCOUNT = 0 and GCOUNT = 1")
    dtype, scalings = (
        built_in(TYPES[header["BITPIX"]], "big"),
        scalings_of(header, header["BITPIX"]),
    )
    return Stored(dtype, shape, start, scalings=scalings, header=unit.header), []


def _compressed(header: Any, start: int, number: int) -> Stored:
    """Its decoders are imported only if it is read."""

    def load(file: DataFile) -> Any:
        return imported("genlib.files.readers.fits_tiles").store_of(file, header, start, number)

    if (bitpix := value_of(header, "ZBITPIX")) not in TYPES:
        raise ValueError(f"ZBITPIX is {bitpix!r}")
    shape, image = (
        shape_of(header, "Z"),
        Header([x for x in header.cards if not PACKING.fullmatch(x.keyword)]).copy(),
    )
    image.update({f"NAXIS{n}": x for n, x in enumerate(shape[::-1], 1)})
    image.update(XTENSION="IMAGE", BITPIX=bitpix, NAXIS=len(shape), PCOUNT=0)
    if bitpix > 0 and "BLANK" not in image and "ZBLANK" in header:
        image["BLANK"] = header["ZBLANK"]
    dtype, scalings = built_in(TYPES[bitpix]), scalings_of(image, bitpix)
    return Stored(dtype, shape, scalings=scalings, load=load, header=lambda file: Cards(image))


def _in_table(column: Stored, table: Stored) -> Stored:
    key, *aliases = (f"{key_text(x)}/{column.key}" for x in (table.key, *table.aliases))
    return replace(column, key=key, aliases=tuple(x.upper() for x in aliases), header=table.header)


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
