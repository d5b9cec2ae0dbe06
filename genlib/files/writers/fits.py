"""A FITS image. Astropy writes the cards."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import numpy as np
from astropy.io import fits

from genlib.api.conversions import assign
from genlib.files.readers.fits_cards import COMMENTARY, OF_A_TABLE, SHIFTED, TYPES
from genlib.files.writers.parts import PLAIN_TYPES, Data, Order, Part
from genlib.fusion.expression import lazy
from genlib.runtime.planning.axes import Shape

_BLOCK = 2880
_STORAGE = {name: (bitpix, 0) for bitpix, name in TYPES.items()} | {
    x: key for key, x in SHIFTED.items()
}
_MADE_ANEW = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|INHERIT|GROUPS|[PG]COUNT|BSCALE|BZERO|BLANK"
    rf"|CHECKSUM|DATASUM|CONTINUE|END|{OF_A_TABLE}"
)


def parts(order: Order) -> list[Part]:
    order.check_rank(1, 999)
    dtype, shape = order.format(PLAIN_TYPES, "big"), order.values.shape
    bitpix, zero = _STORAGE[dtype.name]
    header = fits.Header({"SIMPLE": True, "BITPIX": bitpix, "NAXIS": len(shape)})
    header.update({f"NAXIS{n}": extent for n, extent in enumerate(shape[::-1], 1)})
    header.update({"BSCALE": 1, "BZERO": zero} if zero else {})
    for card in order.like.header.native.cards if order.like else ():
        # The range of the old values would mislead a viewer.
        if not (_MADE_ANEW.fullmatch(card.keyword) or card.keyword in ("DATAMIN", "DATAMAX")):
            card.verify("silentfix+ignore")
            header.append(card, end=True)
    for name, value in order.header.items():
        _add(header, name, value, order.name)
    data = Data(order.values, dtype, finished=functools.partial(_shifted, bitpix) if zero else None)
    return [header.tostring().encode("ascii", "replace"), data, bytes(-data.nbytes % _BLOCK)]


def _add(header: Any, name: str, value: Any, subject: str) -> None:
    keyword = name.strip().upper()
    if _MADE_ANEW.fullmatch(keyword.removeprefix("HIERARCH ").strip()):
        return
    if not (name.isascii() and name.isprintable()) or "=" in name:
        raise ValueError(f"{subject} cannot have the keyword {name!r}")
    try:
        with warnings.catch_warnings(action="ignore"):  # that a long keyword becomes a HIERARCH
            for each in value if keyword in COMMENTARY and not isinstance(value, str) else [value]:
                header[name] = each
            header.tostring()
    except (ValueError, fits.VerifyError) as error:
        raise ValueError(f"{subject} cannot have the card {name!r}: {error}") from None


def _shifted(bitpix: int, origin: Shape, raw: np.ndarray) -> Any:
    """To take the zero point off is to flip the top bit."""
    words = raw.view(f"<u{bitpix // 8}")
    assign(words, lazy(words) ^ 0x80)
    return raw.data
