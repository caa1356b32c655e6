"""Prints results as plain aligned text or as JSON."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from certmetric.cli.errors import printable


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Align the cells. No line is wrapped or cut, so that every digit survives a pipe."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_json(value: Any) -> None:
    typer.echo(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
