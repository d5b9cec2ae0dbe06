"""Writes the figures into the docs: tables between markers, every case as CSV, and a chart."""

from __future__ import annotations

import csv
import html
import importlib.metadata
import math
import platform
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import llvmlite.binding as llvm

from benchmarks.duels import Duel
from benchmarks.measure import Row
from benchmarks.peers import INSTALLED
from benchmarks.timing import CORES

ROOT = Path(__file__).parents[1]
# By group, case and regime.
Results = dict[str, dict[str, dict[str, Row]]]

_TITLES = {
    "flat": "Whole arrays and codecs",
    "layout": "Axes, statistics and copies",
    "packed": "Formats that NumPy lacks",
    "fused": "Expressions",
    "segments": "Masks, groups and windows",
    "order": "Medians, clipping and histograms",
    "ranks": "Moving and grouped medians, and top k",
    "filters": "Filters",
    "pairs": "Order, and pairs",
    "maths": "Elementary functions",
    "blocks": "Bit-packed and block formats",
}
_COLUMNS = (
    "case",
    "regime",
    "microseconds",
    "GB/s",
    "speed-up",
    "peer",
    "error",
    "peer's error",
    "peak MiB",
)
_LOSS = 0.9  # a smaller difference is noise
_COLOURS = {"cache": "#d9822b", "memory": "#2b6cb0"}


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _error(error: float) -> str:
    return f"{error:.0e}" if error else "0"


def peaks(row: Row) -> str:
    return ", ".join(
        f"{name} {nbytes / 2**20:.0f}"
        for name, nbytes in sorted(row.peaks.items(), key=lambda x: x[0] != "genlib")
    )


def summary(results: Results) -> str:
    lines = []
    for group, cases in results.items():
        rows = [row for regimes in cases.values() for row in regimes.values()]
        over_numpy = geometric_mean(row.numpy_seconds / row.seconds for row in rows)
        speedups = [row.speedup for row in rows]
        figures = (over_numpy, geometric_mean(speedups), min(speedups))
        lines.append([_TITLES[group], *(f"{figure:.2f}x" for figure in figures)])
    return _table(["Cases", "Against NumPy", "Against the fastest peer", "Worst case"], lines)


def _rows(results: Results) -> list[tuple[str, str, Row]]:
    cases = (each for group in results.values() for each in group.items())
    return [(name, regime, row) for name, regimes in cases for regime, row in regimes.items()]


def _losses(results: Results) -> str:
    lines = [
        [f"`{name}`", regime, duration(row.seconds), f"{row.speedup:.2f}x {row.peer}"]
        for name, regime, row in _rows(results)
        if row.speedup < _LOSS
    ]
    return _table(["Case", "Regime", "Time", "Speed-up"], lines)


def _write_every_case(path: Path, results: Results) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        for name, regime, row in _rows(results):
            speed = f"{row.seconds * 1e6:.1f}", f"{row.traffic / row.seconds / 1e9:.0f}"
            errors = _error(row.error), _error(row.peer_error)
            table.writerow(
                [name, regime, *speed, f"{row.speedup:.2f}", row.peer, *errors, peaks(row)]
            )


def write(results: Results, duels: Sequence[Duel], bandwidth: tuple[float, float]) -> None:
    names = (name.replace("cv2", "opencv-python-headless") for name in ("numba", *INSTALLED))
    versions = [f"{name} {importlib.metadata.version(name)}" for name in names]
    pairs = [
        [name, duration(ours), baseline, duration(theirs), f"{ours / theirs:.2f}"]
        for name, ours, baseline, theirs in duels
    ]
    read, copied = (f"{rate / 1e9:.0f} GB/s" for rate in bandwidth)
    setting = (
        f"Measured on {CORES} cores of type {llvm.get_host_cpu_name()} ({platform.system()}, "
        f"Python {platform.python_version()}), with {', '.join(versions)}. In the same run, "
        f"NumPy on all cores read memory at {read} and copied it at {copied}."
    )
    sections = [
        textwrap.fill(setting, 100),
        summary(results),
        "![Speed-up over the fastest peer, for each case](benchmarks.svg)",
        "### Where a peer is faster",
        _losses(results),
        "### Overhead, users' kernels, start-up, dask and files",
        _table(["Case", "Time", "Baseline", "Time", "Ratio"], pairs),
    ]
    _replace(ROOT / "docs/benchmarks.md", "\n\n".join(sections))
    _write_every_case(ROOT / "docs/benchmarks.csv", results)
    _replace(ROOT / "README.md", summary(results))
    (ROOT / "docs/benchmarks.svg").write_text(_chart(results), encoding="utf-8")


def _replace(path: Path, figures: str) -> None:
    between = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", re.DOTALL)
    text = between.sub(lambda _: figures + "\n", path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")


def _chart(results: Results) -> str:
    """A row for each case, with a dot for each regime on a logarithmic axis."""
    cases = {name: regimes for group in results.values() for name, regimes in group.items()}
    top, pitch = 60, 15
    bottom = top + pitch * len(cases)

    def x(speedup: float) -> float:
        return round(280 + 75 * math.log2(min(max(speedup, 0.5), 64)), 1)

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-weight="bold">Speed-up over the fastest peer</text>',
    ]
    for at, (regime, colour) in zip((300, 390), _COLOURS.items(), strict=True):
        shapes.append(
            f'<circle cx="{at}" cy="16" r="4" fill="{colour}"/>'
            f'<text x="{at + 9}" y="20">{regime}</text>'
        )
    for tick in (0.5, 1, 2, 4, 8, 16, 32, 64):
        shade = "#333" if tick == 1 else "#ddd"
        shapes.append(f'<path d="M{x(tick)} {top - 10}V{bottom}" stroke="{shade}"/>')
        shapes.append(f'<text x="{x(tick)}" y="{top - 16}" text-anchor="middle">{tick}x</text>')
    for number, (name, regimes) in enumerate(cases.items()):
        y = top + pitch * number
        shapes.append(f'<text x="195" y="{y + 4}" text-anchor="end">{html.escape(name)}</text>')
        shapes.append(f'<path d="M{x(0.5)} {y}H{x(64)}" stroke="#f0f0f0"/>')
        shapes += [
            f'<circle cx="{x(row.speedup)}" cy="{y}" r="4" fill="{_COLOURS[regime]}"/>'
            for regime, row in regimes.items()
        ]
    frame = f'width="760" height="{bottom + 10}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
