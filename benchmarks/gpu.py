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
_PERIOD = 100_003  # of the random data, so that answers can be worked out from one period
_SAMPLED_ROWS = 61  # one in so many of a transposition's is checked


class Case(NamedTuple):
    name: str
    source: np.ndarray
    want: Any  # an array to be written, or a scalar to be returned
    genlib: Callable[[Any, Any], Any]  # of the source and the target, on the device
    cupy: Callable[[Any, Any], Any] | None = None
    torch: Callable[[Any, Any], Any] | None = None


def _assigned(name: str, source: np.ndarray, want: np.ndarray) -> Case:
    return Case(
        name,
        source,
        want,
        lambda a, out: gl.assign(out, a),
        lambda a, out: out.__setitem__(..., a),
        lambda a, out: out.copy_(a),
    )


def _reduced(name: str, source: np.ndarray, want: Any, **for_torch: Any) -> Case:
    return Case(
        f"{name} {source.dtype.str[1:]}",
        source,
        want,
        lambda a, _: getattr(gl, name)(a),
        lambda a, _: getattr(np, name)(a).item(),
        lambda a, _: getattr(a, name)(**for_torch).item(),
    )


def cases(nbytes: int) -> Iterator[Case]:
    rng, times = np.random.default_rng(0), max(1, nbytes // (4 * _PERIOD))
    period = rng.integers(0, 1000, _PERIOD)
    floats, shorts = np.tile(period.astype("f4"), times), np.tile(period.astype("i2"), 2 * times)
    half = shorts[: floats.size]
    yield _assigned("assign f4", floats, floats)
    yield _assigned("assign i2 to f4", half, floats)
    yield Case(
        "decode >i2 to f4",
        half.byteswap().view("u2"),
        floats,
        lambda a, out: gl.decode(a, ">i2", out=out),
        lambda a, out: out.__setitem__(..., (a << 8 | a >> 8).view("i2")),
    )
    for name in ("q8_0", "q4_0"):
        blocks = gl.encode(floats[: _PERIOD // 32 * 32], name)
        tiled = np.tile(blocks, times), np.tile(gl.decode(blocks, name), times)
        yield Case(f"decode {name} to f4", *tiled, partial(_decode, name))
    yield _reduced("sum", floats, times * period.sum())
    yield _reduced("sum", shorts, 2 * times * period.sum())
    yield _reduced("var", floats, period.var(), correction=0)
    yield _reduced("var", shorts, period.var())._replace(torch=None)
    holed = np.where(period == 7, np.nan, period)
    yield _reduced("nanmean", np.tile(holed.astype("f4"), times), np.nanmean(holed))
    yield _reduced("argmax", floats, period.argmax())
    for a in (floats, shorts):
        side = math.isqrt(a.size)
        flipped = a[: side * side].reshape(side, side).T
        yield _assigned(f"transpose {a.dtype.str[1:]}", flipped, flipped)


def _decode(name: str, a: Any, out: Any) -> Any:
    return gl.decode(a, name, out=out)


def _is_right(case: Case, answer: Any, target: Any) -> bool:
    if not case.want.ndim:
        return math.isclose(answer, case.want, rel_tol=1e-6)
    rows = slice(None, None, _SAMPLED_ROWS if case.want.ndim > 1 else 1)
    return np.array_equal(target.copy_to_host()[rows], case.want[rows])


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
        if not _is_right(case, case.genlib(source, target), target):
            raise click.ClickException(f"{case.name} gave a wrong answer")
        contenders = {"genlib": partial(case.genlib, source, target)}
        for peer, view in _peers().items():
            if work := getattr(case, peer):
                contenders[peer] = partial(work, view(source), view(target))
        shares = {n: traffic / _seconds(cuda, work) / bandwidth for n, work in contenders.items()}
        figures = "".join(f"{name:>9}{share:5.0%}" for name, share in shares.items())
        click.echo(f"{case.name:20}{figures}")
    for name, work in _small_calls(cuda).items():
        click.echo(f"{name:28}{_seconds(cuda, work) * 1e6:8.0f} us a call")


if __name__ == "__main__":
    main()
