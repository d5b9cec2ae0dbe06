"""`python -m benchmarks.scaling`: each case at ten times its size, for time and for memory."""

from __future__ import annotations

import tracemalloc

import click

from benchmarks.cases import Case
from benchmarks.groups import GROUPS
from benchmarks.timing import MEMORY_BYTES, best_times


def _measure(case: Case) -> tuple[float, int]:
    """Seconds, and the most bytes allocated at once beside the result."""
    case.genlib()
    tracemalloc.start()
    result = case.genlib()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return best_times({"genlib": case.genlib})["genlib"], peak - held


@click.command()
@click.option("--only", default="", help="Run the cases whose name holds this text.")
def main(only: str) -> None:
    """Print how much longer each case takes, and its temporary memory at both sizes."""
    for name, build in (item for cases in GROUPS.values() for item in cases.items()):
        if only in name:
            (seconds, nbytes), (more_seconds, more_bytes) = (
                _measure(build(lambda itemsize, n=times: n * MEMORY_BYTES // itemsize))
                for times in (1, 10)
            )
            sizes = f"{nbytes / 1024:8.0f} KiB{more_bytes / 1024:8.0f} KiB"
            click.echo(f"{name:28}{more_seconds / seconds:5.1f}x{sizes}")


if __name__ == "__main__":
    main()
