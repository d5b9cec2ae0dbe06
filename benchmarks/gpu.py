"""`python -m benchmarks.gpu`: device kernels beside CuPy, PyTorch and a device-to-device copy."""

from __future__ import annotations

import importlib
import importlib.util
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np

import genlib as gl

Work = Callable[[], Any]

_CALLS, _TURNS = 10, 5


class Case(NamedTuple):
    name: str
    aim: float  # as a share of the copy's bandwidth
    source: np.ndarray
    want: Any  # an array to be written, or a scalar to be returned
    genlib: Callable[[Any, Any], Any]  # of the source and the target, on the device
    cupy: Callable[[Any, Any], Any]
    torch: Callable[[Any, Any], Any] | None


def cases(nbytes: int) -> Iterator[Case]:
    def assign(name: str, aim: float, source: np.ndarray, to: str) -> Case:
        return Case(
            name,
            aim,
            source,
            source.astype(to, "C"),
            lambda a, out: gl.assign(out, a),
            lambda a, out: out.__setitem__(..., a),
            lambda a, out: out.copy_(a),
        )

    def scalar(name: str, source: np.ndarray, want: Any, cupy: Any, torch: Any) -> Case:
        return Case(
            f"{name} {source.dtype.str[1:]}",
            0.9,
            source,
            want,
            lambda a, _: getattr(gl, name)(a),
            lambda a, _: cupy(a).item(),
            lambda a, _: torch(a).item(),
        )

    def pattern(dtype: str) -> np.ndarray:
        return np.resize(np.arange(101, dtype=dtype), nbytes // np.dtype(dtype).itemsize)

    floats, shorts = pattern("f4"), pattern("i2")
    yield assign("assign f4", 0.9, floats, "f4")
    yield assign("assign i2 to f4", 0.9, shorts, "f4")
    yield Case(
        "decode >i2 to f4",
        0.9,
        shorts.byteswap().view("u2"),
        shorts.astype("f4"),
        lambda a, out: gl.decode(a, ">i2", out=out),
        lambda a, out: out.__setitem__(..., (a << 8 | a >> 8).view("i2")),
        None,
    )
    for a in (floats, shorts):
        yield scalar("sum", a, a.sum(dtype="f8"), lambda a: a.sum(), lambda a: a.sum())
    holed = np.where(floats == 7, np.nan, floats)
    for name, a, want, cupy, torch in (
        ("var", floats, floats.var(dtype="f8"), lambda a: a.var(), lambda a: a.var(correction=0)),
        ("nanmean", holed, np.nanmean(holed, dtype="f8"), np.nanmean, lambda a: a.nanmean()),
        ("argmax", floats, floats.argmax(), lambda a: a.argmax(), lambda a: a.argmax()),
    ):
        yield scalar(name, a, want, cupy, torch)
    for a in (floats, shorts):
        side = math.isqrt(a.size)
        square = a[: side * side].reshape(side, side)
        yield assign(f"transpose {a.dtype.str[1:]}", 0.8, square.T, a.dtype.str)


def _seconds(cuda: Any, work: Work) -> float:
    """The best time of a call, over batches that keep the GPU's queue full."""
    work()
    best = math.inf
    for _ in range(_TURNS):
        cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_CALLS):
            work()
        cuda.synchronize()
        best = min(best, (time.perf_counter() - start) / _CALLS)
    return best


def _small_calls(cuda: Any) -> dict[str, Work]:
    """On arrays so small that the time is all in Python and the driver."""
    a, b = (cuda.to_device(np.ones((8, 8), "f4")) for _ in range(2))
    row = cuda.device_array(8, "f4")
    return {
        "assign(b, a)": lambda: gl.assign(b, a),
        "assign(b, lazy(a) * a + 1)": lambda: gl.assign(b, gl.lazy(a) * a + 1),
        "astype(a, 'f8')": lambda: gl.astype(a, "f8"),
        "sum(a)": lambda: gl.sum(a),
        "sum(a, 0, out=row)": lambda: gl.sum(a, 0, out=row),
    }


def _peers() -> dict[str, Callable[[Any], Any]]:
    """What makes each installed peer's view of a device array."""
    found = {
        n: importlib.import_module(n) for n in ("cupy", "torch") if importlib.util.find_spec(n)
    }
    views = {"cupy": found["cupy"].asarray} if "cupy" in found else {}
    if "torch" in found and found["torch"].cuda.is_available():
        views["torch"] = partial(found["torch"].as_tensor, device="cuda")
    return views


@click.command()
@click.option("--bytes", "nbytes", default=1 << 31, help="The size of each input.")
def main(nbytes: int) -> None:
    """Print each contender's bandwidth as a share of the copy's, once genlib's answer is right."""
    from genlib.lanes.gpu import SIMULATED, cuda

    if not cuda.is_available():
        raise click.ClickException("there is no CUDA GPU here")
    ends = [cuda.device_array(nbytes, "u1") for _ in range(2)]
    bandwidth = 2 * nbytes / _seconds(cuda, partial(ends[0].copy_to_device, ends[1]))
    device = "the simulator, so no figure means anything" if SIMULATED else cuda.gpus.current.name
    click.echo(f"On {device}. A copy moves {bandwidth / 1e9:.0f} GB/s.")
    del ends
    for case in cases(nbytes):
        source, traffic = cuda.to_device(case.source), case.source.nbytes + case.want.nbytes
        target = cuda.device_array(case.want.shape or 1, case.want.dtype)
        answer = case.genlib(source, target)
        got = target.copy_to_host() if case.want.ndim else answer
        np.testing.assert_allclose(got, case.want, 1e-6, err_msg=case.name)
        contenders = {"genlib": partial(case.genlib, source, target)}
        for peer, view in _peers().items():
            if work := getattr(case, peer):
                contenders[peer] = partial(work, view(source), view(target))
        shares = {n: traffic / _seconds(cuda, work) / bandwidth for n, work in contenders.items()}
        figures = "".join(f"{name:>9}{share:5.0%}" for name, share in shares.items())
        click.echo(f"{case.name:20} aim {case.aim:.0%}{figures}")
    for name, work in _small_calls(cuda).items():
        click.echo(f"{name:28}{_seconds(cuda, work) * 1e6:8.0f} us a call")


if __name__ == "__main__":
    main()
