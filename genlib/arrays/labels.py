"""Numbers the labels that people have: text, dates, categories, nulls and floats."""

from __future__ import annotations

import functools
import numbers
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.adapters import adapter_for, xarray
from genlib.arrays.metadata import Factors, Unwrapped
from genlib.arrays.places import place_of
from genlib.arrays.sources import Repeatable, as_elements
from genlib.arrays.unwrapping import unwrap
from genlib.runtime.guard import imported

_BY, _GROUPS = "grouped: `by`", "grouped: `groups`"
_KINDS = dict.fromkeys("biuf", "numbers") | dict.fromkeys("UT", "text")
_KINDS |= {"S": "bytes", "M": "dates", "m": "durations"}
_PIECE = 1 << 18  # labels that are looked up together


class Numbered(NamedTuple):
    positions: Any  # integers, of any kind of array. A negative one is in no group.
    names: Any = None  # each position's label, unless the labels were positions


def unwrap_labels(given: Any, operation: str) -> Unwrapped:
    """A library that can list its distinct labels does. A list keeps each item's own kind."""
    named = xarray.unwrap(given, operation)
    inner = named.values if named else given
    factored = getattr(adapter_for(inner), "factored", None)
    found: Unwrapped | None = factored and factored(inner)
    if found:
        return found._replace(metadata=named.metadata) if named else found
    found = unwrap(given, operation)
    if isinstance(found.values, list | tuple | range):
        array = np.asarray(found.values)
        is_text = array.dtype.kind in "US"  # or NumPy made it so
        return found._replace(values=np.array(found.values, object) if is_text else array)
    return found


def numbered(values: Any, mask: Any, groups: Any, names_all: bool) -> Numbered:
    """`names_all` asks that numbers too are numbered in sorted order, if no `groups` are listed."""
    groups = None if groups is None else _listed(groups)
    if place_of(values) == "dask":
        return _of_dask(values, mask, groups)
    if type(values) is np.ndarray and values.dtype == object:
        values, mask = _factored(values, mask), None
    if isinstance(values, Factors):
        return _of_factors(values, groups, names_all)
    if groups is None and not names_all and _kind(values) == "numbers":
        return Numbered(_as_positions(values, mask))
    is_typed = isinstance(values, Repeatable) or not isinstance(values, np.ndarray)
    array = as_elements(values, _BY) if is_typed else None
    values = values if array is None else imported("genlib").astype(array, array.format.decoded)
    mask = mask if mask is None else np.broadcast_to(_lazy(mask).evaluate(), values.shape)
    if groups is None:
        names = np.unique(values if mask is None else values[~mask])
        groups = names[names == names]
    return Numbered(_looked_up(values, mask, groups), groups)


def _kind(values: Any) -> str:
    is_plain = isinstance(values, np.ndarray)
    dtype = values.dtype if is_plain and values.dtype.kind != "V" else _lazy(values).dtype
    if dtype.kind not in _KINDS:
        raise TypeError(f"{_BY} must hold real numbers, text or dates, not {dtype}")
    return _KINDS[dtype.kind]


def _lazy(values: Any) -> Any:
    return imported("genlib").lazy(values)


def _as_positions(values: Any, mask: Any) -> Any:
    """An expression, where one is needed, so that they are still read in place."""
    has_mask = mask is not None and mask is not np.False_
    is_whole = isinstance(values, np.ndarray) and values.dtype.kind in "biu"
    if not has_mask and (is_whole or _lazy(values).dtype.kind != "f"):
        return values
    labels = _lazy(values)
    is_absent = _lazy(mask) if has_mask else False
    if labels.dtype.kind == "f":
        is_absent |= np.isnan(labels)
        if imported("genlib").any(((labels != np.floor(labels)) | np.isinf(labels)) & ~is_absent):
            raise ValueError(f"{_BY} has floats that are not whole; list those wanted as `groups`")
    elif labels.dtype == np.uint64:
        labels = np.minimum(labels, 2**62)
    return np.where(is_absent, -1, labels.astype(np.int64))


def _factored(objects: np.ndarray, mask: Any) -> Factors:
    flat = objects.reshape(-1).tolist()
    try:
        codes = {label: n for n, label in enumerate(dict.fromkeys(flat))}
    except TypeError as error:
        raise TypeError(f"{_BY} has a label that cannot be a key: {error}") from None
    found = np.fromiter(map(codes.__getitem__, flat), np.int64, len(flat)).reshape(objects.shape)
    names = np.fromiter(codes, object, len(codes))
    if mask is not None:
        found = np.where(mask, -1, found)
        names[np.isin(np.arange(len(names)), found, invert=True)] = None
    return Factors(found, names, False)


def _is_null(label: Any) -> bool:
    """pandas' NA is neither equal nor unequal to itself."""
    is_same = label == label
    return label is None or not (isinstance(is_same, bool | np.bool_) and is_same)


def _kind_of_label(label: Any) -> str:
    if isinstance(label, numbers.Real | np.bool_):
        return "numbers"
    return "text" if isinstance(label, str) else type(label).__name__.rstrip("_")


def _typed(objects: np.ndarray, subject: str) -> np.ndarray:
    """Labels of one kind: as numbers or dates if they are those, and otherwise as they are."""
    kinds = set(map(_kind_of_label, objects.tolist()))
    if len(kinds) > 1:
        raise TypeError(f"{subject} has labels of mixed kinds: {', '.join(sorted(kinds))}")
    is_native = kinds <= {"numbers", "datetime64", "timedelta64"}
    return np.array(objects.tolist()) if is_native else objects


def _listed(groups: Any) -> np.ndarray:
    given = list(groups) if isinstance(groups, list | tuple) else unwrap(groups, _GROUPS).values
    array = np.fromiter(given, object, len(given)) if type(given) is list else np.asarray(given)
    if array.ndim != 1:
        raise ValueError(f"{_GROUPS} must be a row of labels, not {groups!r}")
    if any(map(_is_null, array)) if array.dtype == object else (array != array).any():
        raise ValueError(f"{_GROUPS} lists NaN, NaT or a null, which is in no group")
    return _typed(array, _GROUPS) if array.dtype == object else array


def _of_factors(factors: Factors, groups: np.ndarray | None, names_all: bool) -> Numbered:
    """Only the distinct labels are numbered. The table's last entry is for the code -1."""
    codes, names, are_categories = factors
    if are_categories and groups is None:
        return Numbered(codes, names)
    is_present = (
        ~np.array([*map(_is_null, names)], bool) if names.dtype == object else names == names
    )
    present = names[is_present]
    present = _typed(present, _BY) if present.dtype == object else present
    if present.dtype == object:
        groups = np.fromiter(sorted(present), object, len(present)) if groups is None else groups
        own = _looked_up(present, None, groups)
    else:
        own, groups = numbered(present, None, groups, names_all)
    table = np.full(len(names) + 1, -1)
    table[:-1][is_present] = imported("genlib").astype(own, np.int64, overflow="saturate")
    return Numbered(imported("genlib").take(table, codes), groups)


def _looked_up(values: np.ndarray, mask: Any, groups: np.ndarray) -> np.ndarray:
    """Each label's place among the groups, or -1."""
    positions = np.full(values.shape, -1, np.int32)
    if not (groups.size and values.size):
        return positions
    if values.dtype == object:
        _check_kinds(values[:1], groups)
        table = {label: n for n, label in enumerate(groups.tolist())}
        _check_distinct(len(table), groups)
        return np.fromiter((table.get(x, -1) for x in values.tolist()), np.int32, len(values))
    keys, places = _as_keys(groups, values.dtype)
    _check_distinct(len(np.unique(keys)) + len(groups) - len(keys), groups)
    order, flat = np.argsort(keys), positions.reshape(-1)
    keys, places = keys[order], places[order]
    for start in range(0, values.size if len(keys) else 0, _PIECE):
        labels = values.flat[start : start + _PIECE]
        nearest = np.minimum(keys.searchsorted(labels), len(keys) - 1)
        flat[start : start + _PIECE] = np.where(keys[nearest] == labels, places[nearest], -1)
    return positions if mask is None else np.where(mask, np.int32(-1), positions)


def _as_keys(groups: np.ndarray, like: np.dtype[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Those of the groups that a label of this type can equal, as it would, and their places."""
    places = np.arange(len(groups))
    if like.kind in "Mm" and groups.dtype.kind in "OU":
        try:
            return np.array(groups.tolist(), f"{like.kind}8"), places
        except ValueError as error:
            raise TypeError(f"{_GROUPS} must be {_KINDS[like.kind]}, as `by` is: {error}") from None
    _check_kinds(np.empty(0, like), groups)
    if like.kind not in "biuf":
        return groups.astype(
            like if like.kind == "T" else like.kind
        ) if like.kind in "UST" else groups, places
    with np.errstate(all="ignore"):
        keys = groups.astype(like)
    is_held = (
        np.isfinite(keys) == np.isfinite(groups)
        if like.kind == "f"
        else keys.astype(object) == groups
    )
    return keys[is_held], places[is_held]


def _check_kinds(labels: np.ndarray, groups: np.ndarray) -> None:
    def kind(array: np.ndarray) -> str:
        return _KINDS.get(array.dtype.kind) or _kind_of_label(array[0])

    if kind(labels) != kind(groups):
        raise TypeError(f"{_GROUPS} must be {kind(labels)}, as `by` is, not {kind(groups)}")


def _check_distinct(count: int, groups: np.ndarray) -> None:
    if count < len(groups):
        raise ValueError(f"{_GROUPS} lists a label twice")


def _of_dask(values: Any, mask: Any, groups: np.ndarray | None) -> Numbered:
    """Chunk by chunk, so no label's number may depend on the others."""
    kind = values.dtype.kind
    if groups is None and kind in "biu":
        return Numbered(_as_positions(values, mask))
    if groups is None and kind != "f":
        raise ValueError(f"{_BY} is a dask array of {values.dtype}, so list its labels as `groups`")
    chunks = values.evaluate() if hasattr(values, "evaluate") else values
    like = np.empty((0,) * chunks.ndim, np.int64)
    positions = chunks.map_blocks(functools.partial(_of_chunk, groups), meta=like)
    return Numbered(_as_positions(positions, mask), groups)


def _of_chunk(groups: np.ndarray | None, chunk: Any) -> np.ndarray:
    values, mask, _ = unwrap(chunk, _BY)
    positions = numbered(values, mask, groups, False).positions
    return np.asarray(imported("genlib").astype(positions, np.int64))
