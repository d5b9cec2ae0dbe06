"""The columns of a FITS binary table."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from astropy.io.fits import VerifyError

from genlib.files.faults import quoted
from genlib.files.readers.fits_cards import TYPES, count_of, label_of, scalings_of, value_of
from genlib.files.stored import Stored, built_in
from genlib.runtime.errors import warn

BITPIX = {"B": 8, "I": 16, "J": 32, "K": 64, "E": -32, "D": -64}
_COMPLEX = {"C": "complex64", "M": "complex128"}
_BITS = {"X": 1, "L": 8, "A": 8, "C": 64, "M": 128, "P": 64, "Q": 128, **BITPIX}
_OTHERS = {"X": "bits", "L": "truth values", "A": "text"}
_MAX_COLUMNS = 999  # in the standard


class Column(NamedTuple):
    number: int
    name: str
    repeat: int
    letter: str
    rest: str  # of its format
    offset: int  # in a row


def columns_of(header: Any) -> list[Column]:
    found, offset = [], 0
    for n in range(1, min(count_of(header, "TFIELDS"), _MAX_COLUMNS) + 1):
        form = re.fullmatch(
            r"(\d*)([A-Z])(.*)", text := str(value_of(header, f"TFORM{n}")).strip().upper()
        )
        if not form or form[2] not in _BITS:
            raise ValueError(f"TFORM{n} is {text!r}")
        name, repeat = str(label_of(header, f"TTYPE{n}", "") or n).strip(), int(form[1] or 1)
        found.append(Column(n, name, repeat, form[2], form[3], offset))
        offset += -(-repeat * abs(_BITS[form[2]]) // 8)
    if offset > count_of(header, "NAXIS1") or count_of(header, "NAXIS") != 2:
        raise ValueError(f"a table's columns need {offset} bytes, but NAXIS1 is {header['NAXIS1']}")
    return found


def arrays(header: Any, start: int) -> list[Stored]:
    """Each has only its own name as its key. A faulty table does not spoil the file's images."""
    try:
        return [_array(header, start, column) for column in columns_of(header)]
    except (ValueError, VerifyError) as error:
        warn(f"a FITS table's columns cannot be read: {quoted(error)}", UserWarning)
        return []


def _array(header: Any, start: int, column: Column) -> Stored:
    n, name, repeat, letter, *_ = column
    if letter not in (*BITPIX, *_COMPLEX):
        refusal = f"holds {_OTHERS.get(letter, 'arrays that vary in length')}"
        return Stored(None, (), key=name, refusal=refusal, is_array=False)
    cell = tuple(map(int, re.findall(r"\d+", str(value_of(header, f"TDIM{n}", "")))))[::-1]
    if not cell or math.prod(cell) > repeat:
        cell = (repeat,) * (repeat != 1)
    names, bitpix = (f"TSCAL{n}", f"TZERO{n}", f"TNULL{n}"), BITPIX.get(letter, -64)
    scalings = scalings_of(header, bitpix, names, is_column=True)
    return Stored(
        built_in(_COMPLEX.get(letter) or TYPES[bitpix], "big"),
        (header["NAXIS2"], *cell),
        start + column.offset * bool(header["NAXIS2"]),
        name,
        is_secondary=True,
        pitch=header["NAXIS1"],
        scalings=tuple(
            x._replace(dtype="complex128") if letter in _COMPLEX else x for x in scalings
        ),
    )
