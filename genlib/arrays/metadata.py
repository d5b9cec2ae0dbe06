"""What an array carries beside its numbers, and how that combines in one call."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from genlib.arrays.units import unit_after


class Metadata(NamedTuple):
    """`dims` and `indexes` are those of the last axes, with None for one that has none."""

    unit: Any = None
    dims: tuple[Hashable, ...] = ()
    # Each raises if the memory that an expression was built on has since been freed.
    checks: tuple[Callable[[], None], ...] = ()
    place: str | None = None  # "dask" or "chunks", if an expression reads such an array
    indexes: tuple[Any, ...] = ()  # pandas', as xarray's are too
    is_masked: bool = False  # whether results are `np.ma` arrays

    def names_all(self, rank: int) -> bool:
        return 0 < len(self.dims) == rank and None not in self.dims

    def padded(self, rank: int) -> "Metadata":
        dims, indexes = ((None,) * (rank - len(x)) + x for x in (self.dims, self.indexes))
        return self._replace(dims=dims, indexes=indexes)

    def placed(self, axes: Sequence[int], rank: int) -> "Metadata":
        """With its axes at these positions, among so many."""
        own = self.padded(len(axes))
        dims, indexes = (dict(zip(axes, x, strict=True)) for x in (own.dims, own.indexes))
        return self._replace(
            dims=tuple(map(dims.get, range(rank))), indexes=tuple(map(indexes.get, range(rank)))
        )

    def indexed(self, entries: Sequence[int | slice | None]) -> "Metadata":
        """There is an entry for each axis, and None for each new one."""
        own = self.padded(sum(x is not None for x in entries))
        axes, dims, indexes = zip(own.dims, own.indexes, strict=True), [], []
        for entry in entries:
            dim, index = (None, None) if entry is None else next(axes)
            if not isinstance(entry, int):
                dims.append(dim)
                indexes.append(None if index is None else index[entry])
        return self._replace(dims=tuple(dims), indexes=tuple(indexes))

    def spliced(
        self, rank: int, start: int, end: int, other: "Metadata | None", added: int
    ) -> "Metadata":
        """With so many axes, which are those of `other`, in place of some of its own."""
        own, new = self.padded(rank), (other or Metadata()).padded(added)
        dims = (*own.dims[:start], *new.dims, *own.dims[end:])
        for dim in (x for x in new.dims if x is not None and dims.count(x) > 1):
            raise ValueError(f"take: the array and `indices` both have the dimension {dim!r}")
        return self._replace(
            dims=dims, indexes=(*own.indexes[:start], *new.indexes, *own.indexes[end:])
        )

    def without_axes(self) -> "Metadata":
        return self._replace(dims=(), indexes=())


class Unwrapped(NamedTuple):
    values: Any
    mask: Any = None  # true where an element is missing; it broadcasts
    metadata: Metadata | None = None


class Factors(NamedTuple):
    """Labels, as the number of each among the distinct ones. It is -1 for a null."""

    codes: Any
    names: Any
    are_categories: bool  # and so are the groups, in order, whether they occur or not

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape  # type: ignore[no-any-return]


class Columns(list[Any]):
    """The values of a table, which are unwrapped column by column."""


def combined(
    operation: str, given: Sequence[Metadata | None], op: str = "stack"
) -> Metadata | None:
    """That of the vocabulary's `op` of operands, which broadcast by position."""
    known = [each for each in given if each is not None]
    if not known or (len(known) == 1 and op == "stack"):
        return known[0] if known else None
    return Metadata(
        unit_after(operation, op, [each and each.unit for each in given][op == "where" :]),
        _dims(operation, known),
        tuple(dict.fromkeys(check for each in known for check in each.checks)),
        max((each.place for each in known if each.place), key="dask".__eq__, default=None),
        _indexes(operation, known),
        any(each.is_masked for each in known),
    )


def all_dims(given: Iterable[tuple[Hashable, ...]]) -> tuple[Hashable, ...]:
    """What arrays broadcast to by name: as by position, where that agrees; or else as in xarray."""
    each = list(given)
    longest = max(each, key=len)
    if all(dims == longest[len(longest) - len(dims) :] for dims in each):
        return longest
    return tuple(dict.fromkeys(itertools.chain(*each)))


def _by_axis(rows: Iterable[tuple[Any, ...]]) -> list[list[Any]]:
    columns = itertools.zip_longest(*(row[::-1] for row in rows))
    return [[x for x in column if x is not None] for column in columns][::-1]


def _dims(operation: str, given: list[Metadata]) -> tuple[Hashable, ...]:
    names = _by_axis(each.dims for each in given)
    if any(len(set(each)) > 1 for each in names):
        listed = " and ".join(dict.fromkeys(str(each.dims) for each in given if each.dims))
        raise ValueError(
            f"{operation} goes by position, but the dimensions are {listed}; use "
            "xarray.broadcast or .transpose first, or pass .data"
        )
    return tuple(each[0] if each else None for each in names)


def _indexes(operation: str, given: list[Metadata]) -> tuple[Any, ...]:
    indexes = _by_axis(each.indexes for each in given)
    for first, *others in filter(None, indexes):
        if not all(x is first or first.equals(x) for x in others):
            named = "" if first.name is None else f" of {first.name!r}"
            raise ValueError(
                f"{operation} goes by position, but the arguments' indexes{named} differ; align "
                "them first, or pass .values"
            )
    return tuple(each[0] if each else None for each in indexes)
