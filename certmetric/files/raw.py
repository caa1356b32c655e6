"""A file's cells as its format gives them, before any column has a role."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Text as it stands in the file, or a number where the format stores numbers as such.
Cell = str | float


class Row(NamedTuple):
    """A row's cells, and its line in a text file or its row in a sheet."""

    number: int
    cells: list[Cell]


@dataclass(eq=False)
class Column:
    """A name, a position from 1, a numeric array or one of `Cell`, and any declared values."""

    name: str
    position: int
    cells: NDArray[Any]
    declared: Sequence[str] = ()

    @property
    def title(self) -> str:
        """The column as messages name it."""
        return f"column {self.name}" if self.name.isdecimal() else f"column {quoted(self.name)}"


@dataclass(eq=False)
class RawTable:
    """Columns of equal length, with what the format itself says about them.

    Attributes
    ----------
    columns : list of Column
    lines : sequence of int, or None
        Each row's line in a text file or row in a sheet, where that differs from its position.
    line_word : str
        What messages call such a line.
    has_header : bool
        Whether the columns' names come from the file.
    label : Column or None
        The column that the format declares to be the label.
    index : list of Column
        The columns that number or name the rows, as data frames export them.
    sparse : bool
        Whether a column that the file does not mention is all zeros.
    separator : str
        What parts the cells. Where that is not a comma, 1.234 may be a whole number.
    """

    columns: list[Column]
    lines: Sequence[int] | None = None
    line_word: str = "line"
    has_header: bool = True
    label: Column | None = None
    index: list[Column] = field(default_factory=list)
    sparse: bool = False
    separator: str = ","
    notes: list[str] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    def place(self, row: int) -> str:
        """Name the ``row``-th data row, from 0, so that a user can find it."""
        line = row + 1 if self.lines is None else self.lines[row]
        return f"row {row + 1}" + (f" ({self.line_word} {line})" if line != row + 1 else "")


def named_columns(names: Sequence[str], cells: Iterable[NDArray[Any]]) -> list[Column]:
    """Pair names with cells. An empty name becomes the position, and a repeat gets a suffix."""
    columns = []
    reserved = set(names)
    taken: set[str] = set()
    for position, (given, values) in enumerate(zip(names, cells, strict=True), 1):
        name = given or str(position)
        while name in taken or (not given and name in reserved):
            name = f"{name}.{position}"
        taken.add(name)
        columns.append(Column(name, position, values))
    return columns


def as_cells(values: NDArray[Any]) -> NDArray[Any]:
    """Convert a vector of any type to what a `Column` holds."""
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "S":
        return np.char.decode(values, errors="replace").astype(object)
    return values.astype(str).astype(object)


def quoted(cell: object) -> str:
    """Show a cell or a name in a message, shortened."""
    text = str(cell).strip()
    return repr(text if len(text) <= 40 else f"{text[:39]}…")


def listed(names: Sequence[str], limit: int = 8) -> str:
    """Show names in a message, leaving out the middle of a long list."""
    shown = names if len(names) <= limit else [*names[: limit - 2], "…", names[-1]]
    return ", ".join(name if len(name) <= 40 else f"{name[:39]}…" for name in shown)


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)
