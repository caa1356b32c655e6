"""Read a sheet of an .xlsx, .xls or .ods workbook through calamine."""

import io
import re
import zipfile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from certmetric.files.cells import UNSAVED_FORMULA, is_number
from certmetric.files.limits import check_array_bytes, check_text_cells
from certmetric.files.raw import Cell, Row, listed, quoted, warn
from certmetric.files.source import damage_reported

# A zip archive stores its members' names uncompressed.
WORKBOOK = re.compile(rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*?(xl/workbook\.xml|META-INF/manifest)")
# A formula may have the empty text as its value.
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?'
)


def read_sheet(content: bytes, name: str | None, notes: list[str]) -> list[Row]:
    """Return the rows of the named sheet, or of the only visible one that holds a table."""
    parts = _checked_parts(content) if content.startswith(b"PK") else None
    with damage_reported("workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {title: _rows(book, title, parts) for title in _candidates(book, name)}
    # The longest sheet counts though it holds only text.
    longest = max(sheets, key=lambda title: sum(map(_is_wide, sheets[title])))
    tables = [title for title, rows in sheets.items() if title == longest or _holds_table(rows)]
    if len(tables) > 1:
        raise ValueError(f"several sheets hold tables ({listed(tables)}); choose one with --sheet")
    if len(book.sheet_names) > 1:
        notes.append(f"took the sheet {quoted(longest)}")
    return sheets[longest]


def _checked_parts(content: bytes) -> zipfile.ZipFile:
    archive = damage_reported("workbook")(zipfile.ZipFile)(io.BytesIO(content))
    check_array_bytes(sum(member.file_size for member in archive.infolist()))
    if _is_ods(archive):
        cells = damage_reported("workbook")(archive.read)("content.xml")
        if re.search(rb'number-rows-spanned="(?!1")', cells):
            warn("in .ods, a merged cell counts in its first row only; save the file as .xlsx")
    return archive


def _is_ods(parts: zipfile.ZipFile | None) -> bool:
    return parts is not None and "content.xml" in parts.namelist()


def _unsaved(parts: zipfile.ZipFile | None, number: int) -> list[tuple[bytes, bytes]]:
    """Find the formulas that a library wrote with no value, or all with 0, by column and row."""
    if parts is None or (part := f"xl/worksheets/sheet{number}.xml") not in parts.namelist():
        return []
    found = _FORMULA.findall(damage_reported("workbook")(parts.read)(part))
    is_stale = b'fullCalcOnLoad="1"' in damage_reported("workbook")(parts.read)("xl/workbook.xml")
    absent = {b"", b"0"} if is_stale and all(value == b"0" for *_, value in found) else {b""}
    return [(column, row) for column, row, value in found if value in absent]


def _candidates(book: CalamineWorkbook, name: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if not titles:
        raise ValueError("the workbook has no sheet of cells")
    if name is None:
        return [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible] or titles
    known = {str(i): t for i, t in enumerate(titles, 1)} | {t.casefold(): t for t in titles}
    if name.casefold() not in known:
        raise ValueError(f"--sheet: there is no sheet {quoted(name)}; there are {listed(titles)}")
    return [known[name.casefold()]]


def _rows(book: CalamineWorkbook, title: str, parts: zipfile.ZipFile | None) -> list[Row]:
    # Calamine refuses to look for merged cells in .ods.
    knows_merges = not _is_ods(parts)
    with damage_reported("workbook"):
        sheet = book.get_sheet_by_name(title, load_merged_cells=knows_merges)
    check_text_cells((sheet.total_height + 1) * (sheet.total_width + 1))
    grid = damage_reported("workbook")(sheet.to_python)(skip_empty_area=False)
    for letters, row in _unsaved(parts, book.sheet_names.index(title) + 1):
        place = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
        if int(row) <= len(grid) and place < len(grid[0]):
            grid[int(row) - 1][place] = UNSAVED_FORMULA
    # A value that spans several rows, as a label often does, counts in each of them.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if knows_merges else ():
        for cells in grid[top + 1 : bottom + 1] if left == right else ():
            cells[left : left + 1] = grid[top][left : left + 1]
    filled = ((n, cells) for n, cells in enumerate(grid, 1) if cells.count("") < len(cells))
    return [Row(number, list(map(_cell, cells))) for number, cells in filled]


def _cell(value: object) -> Cell:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else str(value)


def _is_wide(row: Row) -> bool:
    return len(row.cells) - row.cells.count("") > 1


def _holds_table(rows: list[Row]) -> bool:
    """Tell a table from notes, which may have a date or a number here and there."""
    numbers = [sum(map(is_number, row.cells)) for row in rows[:100]]
    return sum(count >= 2 for count in numbers) >= 2 or sum(map(bool, numbers)) >= 10
