"""`python -m benchmarks`."""

from __future__ import annotations

import sys
import warnings

import click

from benchmarks import peers, report
from benchmarks.cases import Count
from benchmarks.chunked import chunked
from benchmarks.duels import duels
from benchmarks.files import files
from benchmarks.groups import GROUPS
from benchmarks.measure import measure
from benchmarks.startup import startups
from benchmarks.timing import CORES, MEMORY_BYTES, memory_bandwidth

# Each regime's threads, and its element count for an item size.
_REGIMES: dict[str, tuple[int, Count]] = {
    "cache": (1, lambda itemsize: 1 << 16),
    "memory": (CORES, lambda itemsize: MEMORY_BYTES // itemsize),
}


@click.command()
@click.option("--only", default="", help="Run the cases whose name holds this text.")
@click.option("--write", is_flag=True, help="Put the figures in the docs and the README.")
def main(only: str, write: bool) -> None:
    """Time genlib beside the peers that are installed."""
    if only and write:
        raise click.UsageError("--write needs every case")
    warnings.simplefilter("ignore")  # the peers' overflows show in the error column
    results: report.Results = {group: {} for group in GROUPS}
    for group, cases in GROUPS.items():
        for name in (name for name in cases if only in name):
            for regime, (threads, count) in _REGIMES.items():
                peers.set_threads(threads)
                weighs = (group, regime, sys.platform) == ("order", "memory", "linux")
                row = measure(name, cases[name](count), weighs)
                results[group].setdefault(name, {})[regime] = row
                click.echo(
                    f"{name:28}{regime:8}{report.duration(row.seconds):>10}{row.speedup:7.2f}x "
                    f"{row.peer:15}error {row.error:.0e}, peer's {row.peer_error:.0e} "
                    f"{report.peaks(row)}"
                )
    if only:
        return
    pairs, bandwidth = [*duels(), *startups(), *chunked(), *files()], memory_bandwidth(MEMORY_BYTES)
    for name, seconds, baseline, baseline_seconds in pairs:
        click.echo(
            f"{name}: {report.duration(seconds)}; {baseline}: {report.duration(baseline_seconds)}"
        )
    click.echo(f"Memory: {bandwidth[0] / 1e9:.0f} GB/s read, {bandwidth[1] / 1e9:.0f} GB/s copied")
    click.echo(report.summary(results))
    if write and (missing := set(peers.NAMES) - set(peers.INSTALLED)):
        click.echo(f"The docs are unchanged, for lack of {', '.join(sorted(missing))}.")
    elif write:
        report.write(results, pairs, bandwidth)


if __name__ == "__main__":
    main()
