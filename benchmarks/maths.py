"""Cases for the elementary functions, alone and in formulas. The time includes building each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import genlib as gl
from benchmarks.cases import Case, Count, numbers
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work


def formula(text: str, dtype: str, count: Count) -> Case:
    """`text` calls the functions of a library `xp` on `a`, which lies between 1/128 and 1."""
    a, code = (numbers(count, dtype) / 128).astype(dtype), compile(text, text, "eval")
    out = np.empty(a.shape, a.dtype.newbyteorder("="))

    def run(xp: Any, values: Any) -> Any:
        return eval(code, {"xp": xp, "a": values})

    peers: dict[str, Work] = {"numpy": partial(run, np, a)}
    if (torch := INSTALLED.get("torch")) and a.dtype.isnative:
        peers["torch"] = partial(run, torch, torch.from_numpy(a))
    if (name := text.removeprefix("xp.").removesuffix("(a)")).isidentifier():
        peers["numpy"] = partial(getattr(np, name), a, out=out)
        if "torch" in peers:
            tensors = [torch.from_numpy(x) for x in (a, out)]
            peers["torch"] = partial(getattr(torch, name), tensors[0], out=tensors[1])
    return Case(
        lambda: (gl.assign(out, run(np, gl.lazy(a))), out)[1],
        peers,
        lambda: run(np, a.astype("g" if a.itemsize == 8 else "f8")),
        2 * a.nbytes,
    )


CASES: dict[str, Callable[[Count], Case]] = {
    **{
        f"{name} {dtype}": partial(formula, f"xp.{name}(a)", dtype)
        for name in ("exp", "log", "sin", "tanh")
        for dtype in ("f4", "f8")
    },
    "a**2.2 f4": partial(formula, "a**2.2", "f4"),
    "GELU f4": partial(formula, "a / 2 * (1 + xp.tanh(0.79788 * (a + 0.044715 * a**3)))", "f4"),
    "great circle f8": partial(
        formula, "xp.arcsin(xp.sqrt(xp.sin(a / 2) ** 2 + xp.cos(a) * xp.sin(a / 4) ** 2))", "f8"
    ),
    "decibels of >f4": partial(formula, "20 * xp.log10(a)", ">f4"),
}
