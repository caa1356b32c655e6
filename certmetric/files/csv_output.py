"""Write CSV whose text stays text when a spreadsheet opens it."""

import csv
import io
import os
import re
from collections.abc import Iterable
from itertools import chain

from certmetric._atomic import write_text

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def spreadsheet_safe(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def csv_text(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a table as CSV. None is an empty cell, and floats keep every digit."""
    return "".join(_line(row) for row in chain([header], rows))


def write_csv(
    path: str | os.PathLike[str], header: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write `csv_text` to ``path``, atomically."""
    text = csv_text(header, rows)
    # Excel reads UTF-8 as the local code page unless the file starts with a byte-order mark.
    write_text(path, text if text.isascii() else f"\ufeff{text}")


def _line(row: Iterable[object]) -> str:
    cells = [spreadsheet_safe(cell) for cell in row]
    # Where the list separator is a semicolon or a tab, unquoted text would be split there.
    splittable = any(isinstance(cell, str) and re.search(r"[;\t\r]", cell) for cell in cells)
    line = io.StringIO()
    quoting = csv.QUOTE_NONNUMERIC if splittable else csv.QUOTE_MINIMAL
    csv.writer(line, lineterminator="\n", quoting=quoting).writerow(cells)  # type: ignore[arg-type]
    return line.getvalue()
