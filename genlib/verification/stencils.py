"""A stencil, as `verify` sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.api import declared
from genlib.operations.declared_stencils import ApplyStencil
from genlib.runtime import registry
from genlib.spec import types
from genlib.spec.format_tables import FormatSpec
from genlib.spec.stencil_tables import StencilSpec
from genlib.verification.comparison import Judge
from genlib.verification.interpreter import cast, evaluate
from genlib.verification.samples import Sample
from genlib.verification.subjects import Answers, ElementwiseSubject, Params, Subject


class StencilSubject(ElementwiseSubject):
    """Each row is folded into an image of the stencil's rank, whose edges reflect."""

    spec: StencilSpec
    axes, long_row = (1,), 2**4 * 3**3 * 5**2 * 7

    def __init__(self, package: registry.Package, spec: StencilSpec, dtype: FormatSpec) -> None:
        super().__init__(package, spec, dtype)
        self.row_length, self._window = (
            3 ** min(spec.rank, 3),
            package.elementwise[spec.name].window,
        )
        self.judge = Judge(
            to if types.kind(to := spec.reads[dtype.name]) in "fc" else "float64", spec.rtol
        )

    rows = Subject.rows

    def run(self, operands: Sequence[Any], axis: Any, params: Params) -> Answers:
        if 0 in operands[0].shape:
            return []
        name, image = self.spec.name, _image(operands[0].shape[-1], self.spec.rank)
        given = self._named([x.reshape(-1, *image) for x in operands]), None, "reflect", 0, None
        job = declared.apply_stencil(self.package, name, *given, self._values(params))
        plain = self.package.elementwise[name]._replace(stored=(), is_tuple=True)
        job = job._replace(operation=ApplyStencil(plain, self._values(params)))
        return [x.reshape(len(x), -1) for x in self._run(job)]

    def referenced(self, rows: Sequence[np.ndarray], params: Params) -> tuple[Answers, np.ndarray]:
        """It gets each image with its edges, so it need not be right at its own."""
        if not rows[0].size:
            return [], np.zeros(len(rows[0]), bool)
        to = self.spec.reads[self.dtype.name]
        padded = [self._padded(x if x.dtype != self.dtype.value else cast(x, to)) for x in rows]
        answers = [self._reference(x, params, x[0].shape) for x in zip(*padded, strict=True)]
        known = np.array([x is not None for x in answers], bool)
        filled = (
            [answers[known.argmax()] if x is None else x for x in answers] if known.any() else []
        )
        centre = (0,) * self.spec.rank
        return [self._shifted(np.array(x), centre) for x in zip(*filled, strict=True)], known

    def _declared(self, rows: Sequence[Sample], params: Params) -> Answers:
        if not rows[0].raw.size:
            return []
        padded = [self._padded(cast(x.values, self.spec.reads[self.dtype.name])) for x in rows]
        pairs = zip(self._kernel.inputs, self.spec.taps, strict=False)
        loaded = {port.variable: self._shifted(padded[n], offsets) for port, (n, offsets) in pairs}
        return [evaluate(x, {**params, **loaded}, self.dtype) for x in self._kernel.results]

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        images = rows.reshape(-1, *_image(rows.shape[1], self.spec.rank))
        return np.pad(images, [(0, 0), *((x // 2, x // 2) for x in self._window)], "symmetric")

    def _shifted(self, padded: np.ndarray, offsets: Sequence[int]) -> np.ndarray:
        axes = zip(self._window, offsets, padded.shape[1:], strict=True)
        index: Any = ..., *(slice(side // 2 + at, n - side // 2 + at) for side, at, n in axes)
        return np.reshape(padded[index], (len(padded), -1))


def _image(length: int, rank: int) -> tuple[int, ...]:
    """As near to a cube as the length's factors allow."""
    if rank == 1:
        return (length,)
    side = max(n for n in range(1, int(length ** (1 / rank) + 1.001)) if not length % n)
    return side, *_image(length // side, rank - 1)
