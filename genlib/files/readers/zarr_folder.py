"""Zarr 2 and 3, in a folder. The zarr package reads the metadata, but runs none of its codecs."""

from __future__ import annotations

import base64
import contextlib
import functools
import math
import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numcodecs
import numpy as np
import zarr

from genlib.files import conventions, decoders
from genlib.files.chunk_stores import Tiled
from genlib.files.data_files import DataFile, changed, read_at
from genlib.files.faults import HeaderFault, quoted
from genlib.files.kinds import ZARR_MARKS
from genlib.files.stored import Stored, known
from genlib.runtime.planning.axes import Shape

_CHECKSUMS = ("adler32", "crc32", "crc32c", "fletcher32", "jenkins_lookup3")
_FILTERS = ("astype", "delta", "fixedscaleoffset", "quantize")  # which may change the type
_WIDEST = 8  # bytes of an element between filters
_ABSENT = 2**64 - 1  # in a shard's index


class _Pipeline(NamedTuple):
    steps: list[decoders.Decoder]  # from stored bytes to elements
    order: Shape  # of the axes, from the outermost
    endian: Literal["<", ">", "|"] = "|"  # unless the dtype says


def read(folder: str) -> list[Stored]:
    folder = os.path.realpath(folder)
    return conventions.with_roles(_nodes(folder, folder))


def _nodes(root: str, folder: str) -> Iterator[tuple[Stored, Mapping[str, Any]]]:
    if not [x for x in (*ZARR_MARKS, ".zattrs") if _exists(root, os.path.join(folder, x))]:
        return
    key = os.path.relpath(folder, root).replace(os.sep, "/")
    store = zarr.storage.LocalStore(folder, read_only=True)
    try:
        node = zarr.open_array(store, mode="r")
    except (zarr.errors.NodeNotFoundError, zarr.errors.NodeTypeValidationError):
        node = zarr.open_group(store, mode="r", use_consolidated=False)  # which may be stale
    except ValueError as error:  # one odd array does not spoil the others
        yield (
            Stored(None, (), key=key, refusal=f"has metadata that zarr refuses: {quoted(error)}"),
            {},
        )
        return
    if isinstance(node, zarr.Array):
        yield _variable(root, folder, None if key == "." else key, node)
        return
    key, header = "/" if key == "." else key, known(node.attrs.asdict())
    yield Stored(None, (), key=key, refusal="is a group", is_array=False, header=header), {}
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from _nodes(root, entry.path)


def _exists(root: str, path: str) -> bool:
    if not os.path.realpath(path).startswith(os.path.join(root, "")):
        raise HeaderFault(f"has {quoted(os.path.relpath(path, root))}, a link out of its folder")
    if os.path.lexists(path) and not os.path.isfile(path):
        raise HeaderFault(f"has {quoted(os.path.relpath(path, root))}, which is not a regular file")
    return os.path.exists(path)


def _versions(folder: str) -> list[DataFile]:
    """Of an array's metadata."""
    paths = (os.path.join(folder, name) for name in ZARR_MARKS)
    return [DataFile.at(path) for path in paths if os.path.exists(path)]


def _variable(root: str, folder: str, key: str | None, array: Any) -> tuple[Stored, dict[str, Any]]:
    attributes, metadata = array.attrs.asdict(), array.metadata.to_dict()
    dimensions = attributes.pop("_ARRAY_DIMENSIONS", None)
    # xarray's ways to write `_FillValue`. Any other `fill_value` is only that of absent chunks.
    if dimensions is not None and metadata["zarr_format"] == 2 and array.fill_value is not None:
        attributes["_FillValue"] = array.fill_value
    elif isinstance(fill := attributes.get("_FillValue"), str) and fill.endswith("="):
        (attributes["_FillValue"],) = struct.unpack("<d", base64.b64decode(fill))
    names = [*(dimensions or metadata.get("dimension_names") or ())]
    unit = conventions.variable(
        array.dtype,
        array.shape,
        attributes,
        is_netcdf=False,
        key=key,
        aliases=(f"/{key}",),
        is_secondary=names == [os.path.basename(folder)],
        header=known(attributes),
    )
    if unit.refusal:
        return unit, attributes
    try:
        pipelines = _pipelines(metadata, array.ndim)
    except HeaderFault as fault:
        return replace(unit, dtype=None, refusal=str(fault)), attributes
    load = functools.partial(_Chunks, root, folder, array, unit.format.numpy, *pipelines)
    return replace(unit, load=load), attributes


def _pipelines(metadata: dict[str, Any], rank: int) -> tuple[_Pipeline, _Pipeline | None, bool]:
    """That of a chunk; that of any shard's index; and whether the index comes first."""
    if metadata["zarr_format"] == 2:
        codecs = [*(metadata["filters"] or ()), *filter(None, [metadata["compressor"]])]
        steps = [_decoder(x["id"], x) for x in codecs[::-1]]
        return (
            _Pipeline(steps, tuple(range(rank))[:: 1 if metadata["order"] == "C" else -1]),
            None,
            False,
        )
    match metadata["codecs"]:
        case [{"name": "sharding_indexed", "configuration": shard}]:
            index = _pipeline(shard["index_codecs"], rank + 1)
            return _pipeline(shard["codecs"], rank), index, shard["index_location"] == "start"
    return _pipeline(metadata["codecs"], rank), None, False


def _pipeline(codecs: Any, rank: int) -> _Pipeline:
    found = _Pipeline([], tuple(range(rank)))
    for codec in codecs:
        name, settings = codec["name"].removeprefix("numcodecs."), codec.get("configuration", {})
        if name == "transpose" and not found.steps:
            found = found._replace(order=tuple(found.order[n] for n in settings["order"]))
        elif name == "bytes" and not (found.steps and settings.get("endian") == "big"):
            found = found._replace(endian=">" if settings.get("endian") == "big" else "<")
        else:
            found.steps.insert(0, _decoder(name, settings))
    return found


def _decoder(name: str, settings: dict[str, Any]) -> decoders.Decoder:
    """Only those that are known to be safe. Zarr has codecs that unpickle, for one."""
    if name in decoders.COMPRESSORS:
        return decoders.COMPRESSORS[name]
    if name == "shuffle":
        return decoders.unshuffle(max(settings.get("elementsize", 4), 1))
    if name == "bitround":
        return lambda data, limit: data
    types = (np.dtype(x) for key, x in settings.items() if key.endswith("type") and x)
    if name not in (*_CHECKSUMS, *_FILTERS) or any(x.kind not in "biufc" for x in types):
        raise HeaderFault(f"needs the codec {quoted(name)}, which genlib does not run")
    codec = numcodecs.get_codec({**settings, "id": name})
    return lambda data, limit: (
        numcodecs.compat.ensure_contiguous_ndarray(codec.decode(data)).view(np.uint8).data
    )


class _Chunks(Tiled):
    def __init__(
        self,
        root: str,
        folder: str,
        array: Any,
        dtype: Any,
        pipeline: _Pipeline,
        index: _Pipeline | None,
        is_index_first: bool,
        file: DataFile,
    ) -> None:
        super().__init__(file, array.shape, dtype, array.chunks)
        self.root, self.folder, self.key_of = root, folder, array.metadata.encode_chunk_key
        self.versions = _versions(folder)
        self.pipeline, self.index, self.is_index_first = pipeline, index, is_index_first
        self.per_file = tuple(
            a // b for a, b in zip(array.shards or self.chunk, self.chunk, strict=True)
        )
        self.fill = np.array(0 if array.fill_value is None else array.fill_value).astype(dtype)

    def reading(self) -> contextlib.AbstractContextManager[dict[str, np.ndarray]]:
        """The shards' indexes that have been read."""
        if _versions(self.folder) != self.versions:
            raise changed()
        return contextlib.nullcontext({})

    def decoded(self, source: dict[str, np.ndarray], index: Shape) -> np.ndarray:
        pairs = [*map(divmod, index, self.per_file)]
        path = os.path.join(self.folder, self.key_of(tuple(n for n, _ in pairs)))
        if not _exists(self.root, path):
            return self.fill
        with open(path, "rb") as stream:
            offset, count = 0, (size := os.fstat(stream.fileno()).st_size)
            if self.index:
                if path not in source:
                    source[path] = self._index(stream, size, self.index)
                offset, count = source[path][*(n for _, n in pairs)].tolist()
            if offset == count == _ABSENT:
                return self.fill
            return _elements(
                read_at(stream, offset, count, size), self.pipeline, self.dtype, self.chunk
            )

    def _index(self, stream: Any, size: int, pipeline: _Pipeline) -> np.ndarray:
        nbytes = 16 * math.prod(self.per_file) + 4 * len(pipeline.steps)  # which are checksums
        data = read_at(stream, 0 if self.is_index_first else size - nbytes, nbytes, size)
        return _elements(data, pipeline, np.dtype(np.uint64), (*self.per_file, 2))


def _elements(data: bytes, pipeline: _Pipeline, dtype: np.dtype[Any], shape: Shape) -> np.ndarray:
    count, (steps, order, endian) = math.prod(shape), pipeline
    raw = decoders.decoded(data, steps, count * dtype.itemsize, count * _WIDEST * (len(steps) > 1))
    stored = raw.view(dtype.newbyteorder(endian)).reshape([shape[n] for n in order])
    return stored.transpose(np.argsort(order))
