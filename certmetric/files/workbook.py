"""Read a sheet of an xlsx workbook through openpyxl."""

import io
import warnings
import zipfile
from contextlib import closing
from typing import Any

from certmetric.files.cells import is_number
from certmetric.files.limits import check_array_bytes, check_text_cells
from certmetric.files.raw import Cell, Row, listed, quoted
from certmetric.files.source import damage_reported


def is_workbook(content: bytes) -> bool:
    # A zip archive stores its members' names uncompressed.
    return content.startswith(b"PK") and b"xl/workbook.xml" in content


def read_sheet(content: bytes, name: str | None, notes: list[str]) -> list[Row]:
    """Return the rows of the named sheet, or of the only visible one that holds a table."""
    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it drops; only values matter here.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(_open(content)) as book:
            sheets = {sheet.title: _rows(sheet) for sheet in _candidates(book, name)}
            n_sheets = len(book.worksheets)
    tables = [title for title, rows in sheets.items() if _holds_table(rows)]
    if len(tables) > 1:
        raise ValueError(f"several sheets hold tables ({listed(tables)}); choose one with --sheet")
    title = tables[0] if tables else max(sheets, key=lambda title: len(sheets[title]))
    if n_sheets > 1:
        notes.append(f"took the sheet {quoted(title)}")
    return sheets[title]


def _open(content: bytes) -> Any:
    import openpyxl

    with damage_reported("workbook"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    check_array_bytes(sum(member.file_size for member in archive.infolist()))
    with damage_reported("workbook"):
        parts = (part for part in archive.namelist() if part.startswith("xl/worksheets/"))
        # The quick, read-only mode does not tell which cells are merged.
        merged = any(b"mergeCell " in archive.read(part) for part in parts)
        return openpyxl.load_workbook(
            io.BytesIO(content), read_only=not merged, data_only=True, keep_links=False
        )


def _candidates(book: Any, name: str | None) -> list[Any]:
    sheets = list(book.worksheets)
    if not sheets:
        raise ValueError("the workbook has no sheet of cells")
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    named = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    if not named and name.isdecimal() and 1 <= int(name) <= len(sheets):
        return [sheets[int(name) - 1]]
    if not named:
        titles = listed([sheet.title for sheet in sheets])
        raise ValueError(f"--sheet: there is no sheet {quoted(name)}; there are {titles}")
    return named


def _rows(sheet: Any) -> list[Row]:
    if hasattr(sheet, "reset_dimensions"):
        # Some programs declare a wrong extent, which would cut the table short.
        sheet.reset_dimensions()
    else:
        check_text_cells(sheet.max_row * sheet.max_column)
        _fill_merged_cells(sheet)
    rows: list[Row] = []
    width = 0
    read_row = damage_reported("workbook")(next)
    numbered = enumerate(sheet.iter_rows(values_only=True), 1)
    while entry := read_row(numbered, None):
        cells = [_cell(value) for value in entry[1]]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            rows.append(Row(entry[0], cells))
            width = max(width, len(cells))
            check_text_cells(len(rows) * width)
    return [Row(number, cells + [""] * (width - len(cells))) for number, cells in rows]


def _fill_merged_cells(sheet: Any) -> None:
    """Repeat a value that spans several rows, as a label often does, in each of them."""
    for span in list(sheet.merged_cells.ranges):
        if span.min_col == span.max_col:
            sheet.unmerge_cells(span.coord)
            for row in range(span.min_row + 1, span.max_row + 1):
                sheet.cell(row, span.min_col).value = sheet.cell(span.min_row, span.min_col).value


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return "" if value is None else str(value)


def _holds_table(rows: list[Row]) -> bool:
    """Tell a table from notes, which may have a date or a number here and there."""
    numbers = [sum(map(is_number, row.cells)) for row in rows[:100]]
    return sum(count >= 2 for count in numbers) >= 2 or sum(map(bool, numbers)) >= 10
