"""Prints a command's progress, and its results: as CSV, as aligned text or as JSON."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from certmetric.cli.errors import printable, tell
from certmetric.files import csv_text, write_csv

if TYPE_CHECKING:
    from certmetric.problems import Progress


def emit_csv(out: Path | None, header: Iterable[str], columns: Iterable[Any]) -> None:
    """Write arrays as columns to ``out``, or else to standard output, always as UTF-8."""
    rows = zip(*(column.ravel().tolist() for column in columns), strict=True)
    if out is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(csv_text(header, rows).encode())
        sys.stdout.buffer.flush()
    else:
        write_csv(out, header, rows)
        tell(f"wrote {out}")


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Align the cells. No line is wrapped or cut, so that every digit survives a pipe."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def assignments(values: Mapping[str, Any]) -> str:
    """Return "name=value, …" for the values that are not None. A large array shows its shape."""
    import numpy as np

    shown = {k: v if np.size(v) < 10 else f"<array {np.shape(v)}>" for k, v in values.items()}
    return ", ".join(
        f"{name}={_plain(value)}" for name, value in shown.items() if value is not None
    )


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """Convert to what strict JSON holds: lists for arrays, and null for an infinite bound."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def live_gap(title: str) -> Iterator["Callable[[Progress], None] | None"]:
    """Yield a solver's callback that shows the current gap on one line, or None if piped."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.SpinnerColumn(), progress.TimeElapsedColumn(), "{task.description}"
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    ) as line:
        task = line.add_task(f"{title}: starting", total=None)
        yield lambda now: line.update(task, description=f"{title}, {now}")
