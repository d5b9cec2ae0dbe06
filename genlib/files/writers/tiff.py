"""TIFF. tifffile writes one with a hole for the data, and what lies around the hole is kept."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

import numpy as np
import tifffile

from genlib.files.readers.tiff import NO_DATA, opened
from genlib.files.writers.parts import PLAIN_TYPES, Data, Order, Part

_TYPES = (*PLAIN_TYPES, "float16", "complex64", "complex128")
_DESCRIPTION, _SOFTWARE, _X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 270, 305, 282, 283, 296
_OPTIONS = {_DESCRIPTION: "description", _SOFTWARE: "software", _RESOLUTION_UNIT: "resolutionunit"}
# With those that tifffile makes itself: of the kind of page, its colours, its compression, the
# range of its values, and the layouts of ImageJ and LSM.
_MADE_ANEW = {
    254,
    255,
    297,
    320,
    347,
    529,
    530,
    531,
    532,
    280,
    281,
    340,
    341,
    32997,
    32998,
    34412,
    50674,
    50838,
    50839,
}
_MOST_BYTES = 2**32 - 2**25  # without BigTIFF


def parts(order: Order) -> list[Part]:
    order.check_rank(1, 32)
    if not order.values.size:
        raise ValueError(f"{order.name} cannot hold an empty array")
    page, carried = order.like.header.native if order.like else (None, [])
    mark, shape = page.parent.byteorder if page else "<", order.values.shape
    data = Data(order.values, order.format(_TYPES, "big" if mark == ">" else "little"))
    options = _samples(page, shape, data) | _tags(order, carried)
    with tempfile.TemporaryDirectory() as folder:
        path, is_big = (
            os.path.join(folder, "a.tif"),
            data.nbytes + 512 * order.values.size // np.prod(shape[-2:]) > _MOST_BYTES,
        )
        with tifffile.TiffWriter(path, byteorder=mark, bigtiff=is_big, ome=False) as writer:
            start, _ = writer.write(
                shape=shape, dtype=data.format.numpy, returnoffset=True, **options
            )
        with open(path, "rb") as stream:
            with opened(stream) as file:
                if [(x.shape, x.dataoffset) for x in file.series] != [(shape, start)]:
                    raise ValueError(f"{order.name} would be misread, with these tags")
            stream.seek(0)
            head = stream.read(start)
            stream.seek(start + data.nbytes)
            return [head, data, stream.read()]


def _samples(page: Any, shape: tuple[int, ...], data: Data) -> dict[str, Any]:
    """Bands or colours lie as in `like`. Without that, three or four bytes or words are colours."""
    if page and page.samplesperpixel > 1 and len(shape) > 2:
        is_planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        if shape[-3 if is_planar else -1] == page.samplesperpixel:
            is_grey = page.photometric < tifffile.PHOTOMETRIC.RGB
            colours = (
                "minisblack"
                if is_grey
                else "separated"
                if page.photometric == tifffile.PHOTOMETRIC.SEPARATED
                else "rgb"
            )
            return {"photometric": colours, "planarconfig": page.planarconfig}
    has_colours = len(shape) > 2 and shape[-1] in (3, 4) and data.format.name in ("uint8", "uint16")
    return {"photometric": "rgb" if has_colours else "minisblack"}


def _tags(order: Order, carried: list[Any]) -> dict[str, Any]:
    old = dict(order.like.header) if order.like else {}
    codes = {
        name: tifffile.TIFF.TAGS.get(name) if isinstance(name, str) else name
        for name in order.header
    }
    for name in (x for x, code in codes.items() if code is None and not x.isdecimal()):
        raise ValueError(f"{order.name} has no tag called {name!r}")
    given = {codes[name] or int(name): x for name, x in order.header.items()}
    values = {tifffile.TIFF.TAGS.get(name): x for name, x in old.items()} | given
    if _describes_a_layout(values.get(_DESCRIPTION, "")):
        if values[_DESCRIPTION] != old.get("ImageDescription") and not values[
            _DESCRIPTION
        ].startswith('{"shape"'):
            raise ValueError(f"{order.name} would be misread, with this ImageDescription")
        del values[_DESCRIPTION]
    options = {name: _as_bytes(values[code]) for code, name in _OPTIONS.items() if code in values}
    if _X_RESOLUTION in values:
        options["resolution"] = (
            values[_X_RESOLUTION],
            values.get(_Y_RESOLUTION, values[_X_RESOLUTION]),
        )
    # What was blank is NaN by now.
    tags = {x[0]: x for x in carried if x[0] != NO_DATA} | {
        code: _tag(order.name, code, x) for code, x in given.items() if _is_carried(code)
    }
    return options | {"extratags": [x for code, x in tags.items() if _is_carried(code)]}


def _is_carried(code: int) -> bool:
    return not (code in _MADE_ANEW or code in _OPTIONS or code in tifffile.TIFF.TAG_FILTERED)


def _describes_a_layout(text: Any) -> bool:
    return bool(re.match(r'ImageJ=|SCIFIO=|shape=|\{.*"shape":|.*OME>\s*$', str(text), re.DOTALL))


def _as_bytes(value: Any) -> Any:
    return value.encode() if isinstance(value, str) else value


def _tag(subject: str, code: int, value: Any) -> tuple[Any, ...]:
    if isinstance(value, str) or code == NO_DATA:
        return code, "s", 0, str(value).encode(), True
    if isinstance(value, bytes):
        return code, "B", len(value), value, True
    numbers = np.ravel(value)
    if numbers.dtype.kind not in "iuf" or not numbers.size:
        raise ValueError(f"{subject} cannot have {value!r} as the tag {code}")
    kinds = (x for x in "HIi" if numbers.dtype.kind != "f" and (numbers == numbers.astype(x)).all())
    return code, next(kinds, "d"), numbers.size, numbers.tolist(), True
