"""Makes a task of a job: unwraps each of its arrays, lines them up, and checks that they agree."""

import functools
import math
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.api.job import Job
from genlib.arrays.adapters import adapter_for
from genlib.arrays.dtypes import resolve
from genlib.arrays.metadata import Metadata, Unwrapped, combined
from genlib.arrays.places import is_foreign, is_instance, needs_sizes, place_of
from genlib.arrays.placing import placed, spread
from genlib.arrays.sources import Deferred, as_outs, as_source
from genlib.arrays.units import check_same
from genlib.arrays.unwrapping import unmasked, unwrap
from genlib.operations.protocol import Task
from genlib.runtime.errors import UnsupportedDTypeError, narrowed
from genlib.runtime.guard import imported
from genlib.runtime.sources import Elsewhere, Source, shape_of
from genlib.traversals.byte_streams import Packing
from genlib.traversals.groups import Groups
from genlib.traversals.over import Axes

# No argument can have these names.
WHERE, BY = "`where`", "`by`"


class Intake:
    """Small arrays feel each step, so one that has nothing to do is skipped."""

    dims: tuple[Hashable, ...] = ()  # if the call goes by their names
    keep: Any = None  # the task's own, as an array or an expression
    metadata: Metadata | None = None  # of all the arrays together
    carries_more = False  # whether any array has a mask or metadata
    group_names: Any = None  # unless the labels are positions
    _are_labels_new = False  # whether they had to be numbered
    place: str | None = None  # of any array that is not in host memory

    def __init__(self, name: str, job: Job[Any]) -> None:
        self.name, self.job, self.over, operation = name, job, job.over, job.operation
        self.given: dict[str, Unwrapped] = {}
        self.axes: dict[str, Sequence[int]] = {}  # of the arrays that do not simply broadcast
        self.outs = () if job.out is None else self._outs()
        if self.outs and any(map(_is_dataset, self.outs)):
            self.place = "chunks"
        bare = self._unwrap()
        hides = self.carries_more and self._hides()
        targets = self.outs and [self._target(x.data if hides else x) for x in self.outs]
        try:
            self.sources = operation.sources(bare, targets)
        except UnsupportedDTypeError as error:
            raise narrowed(error, operation.formats) from None
        if self._goes_by_name():
            self._line_up_by_name()
        elif len(self.sources) > 1:
            self._line_up_by_position()
        self._settle()
        if self.carries_more:
            self._check_metadata()
        keep = self._keep() if self.carries_more or job.where is not True else None
        labels = self._labels() if BY in self.given else None
        self.task = Task(name, operation, self.over, self.sources, keep, labels, targets, hides)

    @property
    def may_repeat(self) -> bool:
        """Not if the plan depends on the labels' values."""
        over = self.job.over
        return not isinstance(over, Groups) or (over.size is not None and not self._are_labels_new)

    def _subject(self, role: str) -> str:
        """How an error names an array."""
        is_plain = role in self.job.arguments and len(self.job.arguments) == 1
        return self.name if is_plain else f"{self.name}: {role}"

    def _outs(self) -> tuple[Any, ...]:
        out, count = self.job.out, self.job.operation.count
        return as_outs(out, count, self.name) if count else (out,)

    def _unwrap(self) -> dict[str, Any]:
        """Returns the arguments' values, under the names that errors give them."""
        job, bare = self.job, {}
        take_apart, arrays = unwrap if job.over.takes_masks else unmasked, job.arguments
        if job.where is not True:
            arrays = arrays | {WHERE: job.where}
        if isinstance(job.over, Groups):
            arrays = arrays | {BY: job.by}
        for role, x in arrays.items():
            subject = self._subject(role)
            take_apart = (
                _labels().unwrap_labels if role == BY and not _is_numbers(x) else take_apart
            )
            values, mask, metadata = self.given[role] = take_apart(x, subject)
            self.carries_more |= mask is not None or metadata is not None
            if self.place in (None, "chunks"):
                self.place = place_of(values) or place_of(mask) or self.place
            if role in job.arguments:
                bare[subject] = values
        return {key: self._as_operand(x, key) for key, x in bare.items()} if self.place else bare

    def _hides(self) -> bool:
        job, arguments = self.job, (self.given[role].metadata for role in self.job.arguments)
        is_masked = any(x and x.is_masked for x in arguments) and type(job.over) is Axes
        has_room = all(is_instance(x, "numpy.ma", "MaskedArray") for x in self.outs)
        return is_masked and job.operation.hides and has_room

    def _target(self, out: Any) -> Any:
        if place := place_of(out):
            return self._elsewhere(out, place, f"{self.name}: {self.job.operation.out_name}")
        if _is_dataset(out) and not isinstance(self.over, Packing):
            store = imported("genlib.arrays.foreign").Foreign(out)
            return Elsewhere(store, "chunks", store.shape, resolve(store.values, self.name))
        return self.job.operation.target(self.name, out)

    def _as_operand(self, values: Any, subject: str) -> Any:
        """An executor that cuts reads an expression's tree, even one that is all in host memory."""
        is_tree = self.place in ("dask", "chunks") and isinstance(values, Deferred)
        place = place_of(values) or (self.place if is_tree else None)
        return self._elsewhere(values, place, subject) if place else values

    def _elsewhere(self, values: Any, place: str, subject: str) -> Elsewhere:
        if isinstance(values, Deferred):
            return Elsewhere(values, place, values._shape, values._format)
        if place in ("dask", "chunks"):
            # One NaN for every unknown size, so that such shapes can be equal.
            shape: Any = tuple(math.nan if math.isnan(n) else n for n in values.shape)
            return Elsewhere(values, place, shape, resolve(values.dtype, subject))
        view = imported("genlib.arrays.device_views").as_view(values, subject)
        return Elsewhere(view, place, view.shape, view.format)

    def _goes_by_name(self) -> bool:
        job = self.job
        if job.operation.keeps_kind and self.carries_more and job.out is None:
            return any(is_instance(x, "xarray", "DataArray") for x in job.arguments.values())
        if self._names_groups() and job.out is None and not job.over.names:
            first = self.given[next(iter(job.arguments))].metadata
            return bool(first and first.names_all(len(self.sources[0].shape)))
        return bool(job.over.names)

    def _names_groups(self) -> bool:
        """Whether the labels that occur are the groups, as in xarray."""
        over = self.job.over
        is_open = isinstance(over, Groups) and over.size is None
        return is_open and is_instance(self.job.by, "xarray", "DataArray")

    def _line_up_by_name(self) -> None:
        naming = imported("genlib.api.dimensions")
        self.dims, self.axes = naming.positions(self.name, self.job, self.given)
        self.over = naming.numbered(self.name, self.over, self.dims, self.axes.get(BY, ()))
        for n, role in enumerate(self.job.arguments):
            if role in self.axes:
                self.sources[n] = placed(self.sources[n], self.axes[role], len(self.dims))

    def _line_up_by_position(self) -> None:
        shapes = [x.shape for x in self.sources]
        found = self.job.operation.argument_axes(self.name, shapes, self.over)
        for n, (role, axes) in enumerate(zip(self.job.arguments, found, strict=False)):
            self.axes[role] = axes
            self.sources[n] = placed(self.sources[n], axes, max(map(len, shapes)))

    def _settle(self) -> None:
        """The shape of the whole, and so what the call goes over and where weights lie."""
        name, operation, sources = self.name, self.job.operation, self.sources
        has_loose_weights = operation.weights in self.given and operation.weights not in self.axes
        if self.place == "dask":
            self._check_sizes()
        try:
            self.whole = whole = shape_of(sources[:-1] if has_loose_weights else sources)
        except ValueError:
            shapes = " and ".join(str(x.shape) for x in sources)
            raise ValueError(f"{name}: the shapes {shapes} do not broadcast") from None
        if self.dims and len(whole) > len(self.dims):
            raise ValueError(f"{name}: an array has more axes than the dimensions {self.dims}")
        self.over = self.over.settled(name, whole)
        self.over.check_sources(name, sources)
        if has_loose_weights:
            axes = operation.weights_axes(name, sources[-1].shape, whole, self.over.axis)
            sources[-1], self.axes[operation.weights] = placed(sources[-1], axes, len(whole)), axes
        if BY in self.given:
            self.axes.setdefault(BY, self.over.reduced)

    def _check_sizes(self) -> None:
        """Chunks of unknown size will do where no position matters."""
        shapes = {x.shape for x in self.sources} - {()}
        is_plain = len(self.given) == len(self.sources) and self.over.missing is None
        if any(math.isnan(sum(shape)) for shape in shapes) and not (is_plain and len(shapes) == 1):
            raise needs_sizes(self.name)

    def _check_metadata(self) -> None:
        """Only the values have a unit that matters."""
        job, found = self.job, []
        for role, (_, _, metadata) in self.given.items():
            if metadata:
                if role in self.axes:
                    axes = self.axes[role]
                    fits = max(len(metadata.dims), len(metadata.indexes)) <= len(axes)
                    metadata = metadata.placed(axes, len(self.whole)) if fits else None
                has_unit = role in job.arguments and role != job.operation.weights
                has_unit &= not job.operation.mixes_units
                found.append(metadata if has_unit or not metadata else metadata._replace(unit=None))
        if found:
            self.metadata = combined(self.name, found)
        if self.metadata and (unit := self.metadata.unit) is not None:
            outs = (unwrap(x, self.name).metadata for x in self.outs)
            check_same(self.name, [unit, *(x.unit for x in outs if x)])
            for keyword, own in {**job.operation.units, **job.over.units}.items():
                check_same(f"{self.name}: {keyword}", [unit, own])

    def _keep(self) -> Source | None:
        """A masked label is dealt with as a label."""
        rank, name = len(self.whole), self.name
        parts = [
            ~_lazy(spread(mask, self.axes.get(role), rank))
            for role, (_, mask, _) in self.given.items()
            if mask is not None and mask is not np.False_ and role != BY
        ]
        if WHERE in self.given:
            where = self.given[WHERE].values
            where = spread(where, self.axes[WHERE], rank) if WHERE in self.axes else where
            source = as_source(self._as_operand(where, name), self._subject(WHERE))
            if source.format.value.kind != "b":
                raise TypeError(f"{name}: `where` must be boolean, not {source.format}")
            pairs = zip(source.shape[::-1], self.whole[::-1], strict=False)
            if len(source.shape) > rank or any(x not in (1, n) for x, n in pairs):
                raise ValueError(
                    f"{name}: `where` has shape {source.shape}, which does not broadcast to "
                    f"{self.whole}"
                )
            if not parts:
                self.keep = where
                return source
            parts.append(where)
        if parts:
            self.keep = functools.reduce(operator.and_, parts)
        return None if self.keep is None else as_source(self._as_operand(self.keep, name), name)

    def _labels(self) -> Source | None:
        if not isinstance(self.over, Groups):
            return None
        (values, mask, _), subject, axes = self.given[BY], self._subject(BY), self.axes[BY]
        if mask is not None or self.over.wanted is not None or self.dims or not _is_numbers(values):
            values = self._numbered(self.over, values, mask)
        place = place_of(values)
        if self.place == "chunks" and isinstance(values, Deferred):
            place = place or self.place
        labels = self._elsewhere(values, place, subject) if place else as_source(values, subject)
        if labels.shape != (wanted := tuple(self.whole[n] for n in axes)):
            raise ValueError(
                f"{subject} has shape {labels.shape}, but the reduced axes have {wanted}"
            )
        self.over = self.over.counted(labels, checks_now=bool(self.outs) or self.place == "dask")
        return placed(labels, axes, len(self.whole))

    def _numbered(self, over: Groups, values: Any, mask: Any) -> Any:
        names_all = bool(self.dims) and self._names_groups()
        positions, self.group_names = _labels().numbered(values, mask, over.wanted, names_all)
        self._are_labels_new = positions is not values
        if self.group_names is not None:
            if over.size not in (None, count := len(self.group_names)):
                raise ValueError(f"{self.name}: size is {over.size}, but there are {count} groups")
            self.over = over.changed(size=count, wanted=None)
        return positions


def _is_dataset(out: Any) -> bool:
    """A table has no memory to offer either, but it is not sliced as an array is."""
    if not (is_foreign(out) and hasattr(out, "__setitem__")):
        return False
    return adapter_for(out) is None or is_instance(out, "netCDF4", "Variable")


def _is_numbers(labels: Any) -> bool:
    """The usual labels, which need nothing done to them."""
    return type(labels) is np.ndarray and labels.dtype.kind in "biu"


def _labels() -> Any:
    return imported("genlib.arrays.labels")


def _lazy(values: Any) -> Any:
    return imported("genlib.fusion.expression").lazy(values)
