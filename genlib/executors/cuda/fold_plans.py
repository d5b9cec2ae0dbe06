"""Plans a reduction as one stage or two, whose order of arithmetic depends on the layout alone."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.executors.cuda import fold_parts, kernels
from genlib.executors.cuda.device_values import Values
from genlib.executors.cuda.launches import WIDEST, Launch, Pointer
from genlib.executors.cuda.layouts import Arrangement, power_of_two, power_within
from genlib.runtime.format import named
from genlib.runtime.planning.axes import Axis, Shape, arrange, packed_strides
from genlib.runtime.planning.program import round_up
from genlib.traversals.folds.requests import Request, may_overflow, settle

_BLOCKS = 1 << 12  # in the first stage: several times what a large GPU runs at once
_TURNS = 4  # a thread's least work, against the cost of merging its state
_MAX_WORDS = 1 << 23  # in the states of the results that are made at once, which bounds memory


class Team(NamedTuple):
    """How a block's threads are shared out: `lanes` to each of `slots` results."""

    lanes: int
    slots: int
    along_results: bool  # whether neighbouring threads take neighbouring results

    @classmethod
    def of(cls, threads: int, results: int, turns: int, along_results: bool) -> Team:
        """No more lanes than it takes to read whole lines, and to keep the GPU busy."""
        warp = kernels.setting("WARP")
        reserved = min(power_of_two(results), warp, threads) if along_results else 1
        wanted = max(power_within(_BLOCKS * threads // results), 1 if along_results else warp)
        lanes = min(wanted, power_within(turns), threads // reserved)
        return cls(lanes, min(power_of_two(results), threads // lanes), along_results)

    def parts(self, results: int, rows: int, turns: int) -> Shape:
        """Into how many blocks each result's columns, and its rows, are cut."""
        wanted = max(1, _BLOCKS // -(-results // self.slots))
        across = min(wanted, max(1, turns // (self.lanes * _TURNS)))
        return across, min(wanted // across, rows)

    def launch(self, kernel: kernels.Part, results: int, parts: Shape, *args: Any) -> Launch:
        grid, spacing = (-(-results // self.slots), *parts), self.slots if self.along_results else 1
        return Launch(kernel, grid, (self.lanes * self.slots,), *args, self.lanes, spacing)


class FoldPlan:
    """Of stand-ins, which take up `known` words. The scratch's address is the next word, and then
    come those of any new results.

    The scratch starts with a byte for each result's alert. Results that wait `aside` follow, up
    to `head_bytes`, and partial states take the rest.
    """

    def __init__(
        self,
        request: Request,
        inputs: Sequence[Values],
        outs: Sequence[DeviceView],
        is_overlapped: bool,
        known: int,
    ) -> None:
        reduction, self._inputs, self._scratch = request.reduction, inputs, known
        whole = np.broadcast_shapes(*(each.shape for each in inputs))
        given = [(out.shape, out.format) for out in outs]
        self.call = call = settle(request, whole, [each.format for each in inputs], given)
        self._parts = parts = fold_parts.FoldParts(call)
        natural = [each.decoded for each in parts.formats]
        self.may_overflow = any(map(may_overflow, parts.formats, (out.format for out in outs)))
        self.formats = natural if self.may_overflow or not outs else [out.format for out in outs]
        may_alert = call.may_alert and any(map(any, reduction.messages))
        # None until a run has shown it, and for good if it depends on the elements.
        self.status: int | None = None if may_alert else 0
        self.alert_varies = parts.alert_reads_elements

        # An error must leave `out` as it was, and a scalar comes back beside the alert.
        may_fail = self.may_overflow or (may_alert and reduction.errors)
        waits = is_overlapped or may_fail if outs else not call.shape
        self.aside: list[DeviceView] = []
        self.alert_bytes = self.head_bytes = round_up(len(natural), WIDEST)
        new = []
        for number, to in enumerate(self.formats, known + 1):
            new.append(
                DeviceView(0, call.shape, packed_strides(call.shape, to.itemsize), to, number)
            )
            if waits:
                self.aside.append(new[-1]._replace(address=self.head_bytes, owner=known))
                self.head_bytes += round_up(math.prod(call.shape) * to.itemsize, WIDEST)
        self.scratch_bytes = self.head_bytes
        self.launches = [] if 0 in call.shape else list(self._stages(self.aside or outs or new))
        self.nbytes = sum(launch.nbytes for launch in self.launches)

    def _stages(self, targets: Sequence[DeviceView]) -> Iterator[Launch]:
        call, parts = self.call, self._parts
        source, landing, along_results = self._arrange(targets)
        leave, places = parts.delivery(landing)
        threads, slab = kernels.setting("block_size")(parts.words), -(-_MAX_WORDS // parts.words)
        params = tuple(np.frombuffer(call.request.reduction.parameters, np.int64)) or (0,)
        alerts = Pointer(self._scratch, 1, 0, self.alert_bytes)
        ends = places, alerts, np.float64(call.length), np.float64(call.request.ddof)

        width = source.widest() if call.length and not along_results else 1
        pieces = list(source.in_packets(width)) if call.length else []
        turns = [piece.shape[2] // parts.turn(piece) for piece in pieces]
        for first in range(0, source.shape[0], slab):
            results = min(slab, source.shape[0] - first)
            teams = [Team.of(threads, results, n, along_results) for n in turns]
            grids = [
                x.parts(results, source.shape[1], n) for x, n in zip(teams, turns, strict=True)
            ]
            *starts, total = itertools.accumulate(map(math.prod, grids), initial=0)
            is_whole = total == 1  # so that the first stage can deliver
            pitch = max(1, total * results * (not is_whole))
            partials = Pointer(self._scratch, 8, self.head_bytes, 8 * parts.words * pitch)
            self.scratch_bytes = max(self.scratch_bytes, partials.offset + partials.nbytes)
            for n, piece in enumerate(pieces):
                kernel, sources = parts.first_stage(
                    self._inputs, piece, leave if is_whole else None
                )
                own = ends if is_whole else (partials, pitch, starts[n] * results)
                where = first, results, *piece.shape[1:]
                yield teams[n].launch(kernel, results, grids[n], sources, own, params, *where)
            if not is_whole:
                team, second = Team.of(threads, results, total, True), parts.second_stage(leave)
                states = partials, pitch, total
                yield team.launch(second, results, (), *states, ends, params, first, results)

    def _arrange(self, targets: Sequence[DeviceView]) -> tuple[Arrangement, Arrangement, bool]:
        """The layouts of the values and of the results, and whether memory runs across results.

        Any indices come after the values, as if each were the offset of a byte.
        """
        call, shape = self.call, tuple(n or 1 for n in self.call.whole)
        views = [view.broadcast(call.whole) for each in self._inputs for view in each.views]
        every = range(len(shape))
        guide = [next((v.strides[n] for v in views if v.strides[n]), 0) for n in every]
        if self._parts.is_indexed:
            extents = tuple(shape[n] if n in call.reduced else 1 for n in every)
            indices = DeviceView(0, extents, packed_strides(extents, 1), named("uint8"), None)
            views.append(indices.broadcast(shape))
        strides, count = [view.strides for view in views], len(targets)
        for target in targets:
            along = dict(zip(call.visible, target.strides, strict=True))
            strides.append(tuple(0 if n in call.reduced else along[n] for n in every))
        # A block relies on rising indices to break ties.
        axes, offsets = arrange(shape, strides, guide, call.reduced, not self._parts.is_indexed)
        single = Axis(1, (0,) * len(strides), reduced=True)
        kept, rows = [a for a in axes if not a.reduced], [a for a in axes if a.reduced] or [single]
        # The innermost axis that a warp can span, or else the longest.
        columns = max(reversed(rows), key=lambda axis: min(axis.extent, kernels.setting("WARP")))
        rows.remove(columns)
        written = [Axis(axis.extent, axis.strides[-count:]) for axis in kept]
        return (
            Arrangement(views, offsets, kept, rows, columns),
            Arrangement(targets, offsets[-count:], written, [], Axis(1, (0,) * count)),
            bool(axes) and not axes[-1].reduced,
        )
