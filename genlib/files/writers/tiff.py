"""TIFF. tifffile writes one with a hole for the data, and what lies around the hole is kept."""

from __future__ import annotations

import math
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
_OF_IMAGEJ = 50838, 50839
# Beside those that tifffile refuses itself.
_MADE_ANEW = {
    *(*_OPTIONS, _X_RESOLUTION, _Y_RESOLUTION),
    *(254, 255, 297, 32997, 32998, 34412),  # the kind of page, and its place
    *(320, 529, 530, 531, 532),  # colours
    *(347, 50674),  # compression
    *(280, 281, 340, 341),  # the range of the values
}
_LAYOUT = re.compile(r'ImageJ=|SCIFIO=|shape=|\{.*"shape":|(?P<ome>.*OME>\s*$)', re.DOTALL)
_MOST_BYTES = 2**32 - 2**25  # without BigTIFF
_PAGE_BYTES = 512  # of tags, at most


def parts(order: Order) -> list[Part]:
    order.check_rank(2, 32)
    if not order.values.size:
        raise ValueError(f"{order.name} cannot hold an empty array")
    page, old_shape, carried = order.like.header.native if order.like else (None, (), [])
    mark, shape = page.parent.byteorder if page else "<", order.values.shape
    data = Data(order.values, order.format(_TYPES, "big" if mark == ">" else "little"))
    has_type = page is not None and page.dtype == data.format.value
    # In another type, what was blank is NaN by now.
    carried = [x for x in carried if has_type or x[0] != NO_DATA]
    options = _samples(page, data, has_type) | _tags(
        order, carried, has_type and shape == old_shape
    )
    is_big = data.nbytes + _PAGE_BYTES * math.prod(shape[:-2]) > _MOST_BYTES
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "a.tif")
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


def _samples(page: Any, data: Data, has_type: bool) -> dict[str, Any]:
    """They mean what those of `like` do. Without that, three or four bytes or words are colours."""
    shape, kinds = data.values.shape, tifffile.PHOTOMETRIC
    if page is None:
        is_narrow = data.format.name in ("uint8", "uint16")
        has_colours = len(shape) > 2 and shape[-1] in (3, 4) and is_narrow
        return {"photometric": kinds.RGB if has_colours else kinds.MINISBLACK}
    if page.photometric == kinds.PALETTE and has_type:
        return {"photometric": kinds.PALETTE, "colormap": page.colormap}
    grey = kinds.MINISWHITE if page.photometric == kinds.MINISWHITE else kinds.MINISBLACK
    axis = -3 if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE else -1
    if len(shape) < 3 or not 1 < page.samplesperpixel == shape[axis]:
        return {"photometric": grey}
    is_decoded = page.photometric == kinds.YCBCR and page.is_jpeg
    colours = grey if page.photometric == kinds.PALETTE else page.photometric
    return {
        "photometric": kinds.RGB if is_decoded else colours,
        "planarconfig": page.planarconfig,
        "extrasamples": page.extrasamples or None,
    }


def _tags(order: Order, carried: list[Any], is_alike: bool) -> dict[str, Any]:
    """`is_alike` says that `like` has this shape and type, so that its account of them holds."""
    given = {_code(order.name, name): x for name, x in order.header.items()}
    old = order.like.header if order.like else {}
    values = {_code(order.name, name): x for name, x in old.items()} | given
    options: dict[str, Any] = {}
    if layout := _LAYOUT.match(text := str(values.get(_DESCRIPTION, ""))):
        if is_alike and text == old.get("ImageDescription") and not layout["ome"]:
            options["metadata"] = None
        elif text == old.get("ImageDescription") or text.startswith('{"shape"'):
            del values[_DESCRIPTION]
        else:
            raise ValueError(f"{order.name} would be misread, with this ImageDescription")
    tags = {x[0]: x for x in carried if _is_carried(x[0]) and (options or x[0] not in _OF_IMAGEJ)}
    tags |= {
        x: _tag(order.name, x, given[x]) for x in given if _is_carried(x) and x not in _OF_IMAGEJ
    }
    options |= {name: _as_bytes(values[code]) for code, name in _OPTIONS.items() if code in values}
    if across := values.get(_X_RESOLUTION):
        options["resolution"] = across, values.get(_Y_RESOLUTION, across)
    return options | {"extratags": [*tags.values()]}


def _code(subject: str, name: Any) -> int:
    if not (code := int(name) if str(name).isdecimal() else tifffile.TIFF.TAGS.get(name)):
        raise ValueError(f"{subject} has no tag called {name!r}")
    return int(code)


def _is_carried(code: int) -> bool:
    return code not in _MADE_ANEW and code not in tifffile.TIFF.TAG_FILTERED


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
