"""Checks each contender's answer, then times it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import Case
from benchmarks.timing import best_times, peak_bytes

_TOLERANCE = 1e-6  # 8 eps of float32


class Row(NamedTuple):
    seconds: float
    error: float
    traffic: int
    peer: str  # the fastest
    peer_seconds: float
    peer_error: float
    numpy_seconds: float
    peaks: dict[str, int]  # each contender's bytes, if they were measured

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds


def relative_error(got: Any, exact: Any) -> float:
    is_lone_tensor = hasattr(got, "data_ptr") and got.ndim == 0  # NumPy cannot view a bfloat16 one
    got, exact = np.asarray(got.item() if is_lone_tensor else got), np.asarray(exact)
    if np.array_equal(got, exact):
        return 0.0
    wide = np.result_type(exact.dtype, np.float64)
    # A zero, or the NaN of an empty window, has no relative error.
    errors = np.abs(got.astype(wide) / exact.astype(wide) - 1)
    return float(np.max(errors, where=abs(exact) > 0, initial=0))


def measure(name: str, case: Case, weighs: bool = False) -> Row:
    exact = case.exact()
    errors = {"genlib": relative_error(case.genlib(), exact)}
    if not errors["genlib"] <= _TOLERANCE:
        raise AssertionError(f"{name}: genlib is wrong by {errors['genlib']:.1e}")
    contenders = {"genlib": case.genlib}
    for peer, work in case.peers.items():
        try:
            answer = work()
        except (TypeError, ValueError, RuntimeError):  # it refuses this input
            continue
        if answer is not None:
            errors[peer], contenders[peer] = relative_error(answer, exact), work
    times = best_times(contenders)
    ours = times.pop("genlib")
    peer = min(times, key=times.__getitem__)
    peaks = {each: peak_bytes(work) for each, work in contenders.items() if weighs}
    return Row(
        ours, errors["genlib"], case.traffic, peer, times[peer], errors[peer], times["numpy"], peaks
    )
