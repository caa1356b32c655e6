"""Find where a table starts among the rows of a text file or a sheet, and whether it has names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from certmetric.files.cells import clean_text, is_missing, is_number, is_text, rough_value
from certmetric.files.names import is_id_name, is_label_name
from certmetric.files.raw import Cell, Row

_SAMPLE_ROWS = 60
_UNIT = re.compile(r"[(\[].*[)\]]|[%°µ].{0,2}|[mck]?[mgls](/\w+)?")


@dataclass(frozen=True)
class Shape:
    """What the data rows look like: their number of cells, and which of those are numbers."""

    width: int
    numeric: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> "Shape":
        sample = [row.cells for row in rows[:: max(1, len(rows) // _SAMPLE_ROWS)]]
        sample = [cells for cells in sample if any(map(is_number, cells))] or sample
        widths = Counter(map(len, sample))
        width = max(widths, key=lambda width: (widths[width], width))
        regular = [cells for cells in sample if len(cells) == width]
        # The first row may be a header with numbers among its names.
        columns = enumerate(zip(*(regular[1:] or regular), strict=True))
        return cls(width, [i for i, c in columns if sum(map(is_number, c)) > sum(map(is_text, c))])

    def count(self, row: Row) -> tuple[int, int]:
        """Count the numbers and the texts that stand in the numeric columns."""
        cells = [row.cells[i] for i in self.numeric if i < len(row.cells)]
        return sum(map(is_number, cells)), sum(map(is_text, cells))

    def fits(self, row: Row) -> bool:
        """Tell whether the row is beyond doubt laid out as data."""
        numbers, texts = self.count(row)
        return len(row.cells) >= self.width and not texts and 2 * numbers > len(self.numeric)


def find_header(rows: list[Row], shape: Shape, forced: bool, word: str) -> int | None:
    """Return the index of the row of names, if there is one. ``forced`` says that there is."""
    if not shape.numeric:
        return 0
    start = next((i for i, row in enumerate(rows) if shape.fits(row)), len(rows))
    above = [i for i in range(min(start, _SAMPLE_ROWS)) if _could_name_columns(rows[i], shape)]
    wordy = [i for i in above if not shape.count(rows[i])[0] or _has_known_name(rows[i])]
    if wordy:
        return _best_header(rows, wordy, word)
    if forced:
        return above[0] if above else min(start, len(rows) - 1)
    if above and any(map(is_number, rows[above[0]].cells)):
        raise _ambiguous(rows[above[0]], word, "has both text and numbers in numeric columns")
    if start < len(rows) - 1 and _numbers_are_names(rows[start], rows[start + 1 :], shape, word):
        return start
    return None


def _could_name_columns(row: Row, shape: Shape) -> bool:
    # R writes no name above its column of row names.
    if len(row.cells) < shape.width - 1 or not shape.count(row)[1]:
        return False
    filled = sum(not is_missing(cell) for cell in row.cells)
    if any(clean_text(cell) for cell in row.cells[shape.width :]):
        return False
    return filled > min(len(shape.numeric), shape.width) / 2 and filled >= min(2, shape.width - 1)


def _has_known_name(row: Row) -> bool:
    return any(is_label_name(cell) or is_id_name(cell) for cell in row.cells)


def _best_header(rows: list[Row], candidates: list[int], word: str) -> int:
    """Tell the names from a title or group names above them, and from units below them."""

    def merit(index: int) -> tuple[int, bool, int, bool]:
        row = rows[index]
        names = {clean_text(cell) for cell in row.cells if not is_missing(cell)}
        units = sum(_UNIT.fullmatch(name) is not None for name in names)
        attached = index + 1 == len(rows) or rows[index + 1].number == row.number + 1
        return len(names), _has_known_name(row), -units, attached

    best = max(candidates, key=merit)
    rivals = [
        i for i in candidates if merit(i) == merit(best) and rows[i].cells != rows[best].cells
    ]
    if rivals:
        first, second = rows[best].number, rows[rivals[-1]].number
        raise ValueError(
            f"{word}s {first} and {second} could each hold the columns' names; "
            f"give --skip-rows {first - 1} or --skip-rows {second - 1}"
        )
    return best


def _numbers_are_names(first: Row, body: list[Row], shape: Shape, word: str) -> bool:
    """Recognise names such as wavelengths or years, and the 0, 1, 2, … that pandas writes."""
    body = [row for row in body if len(row.cells) >= shape.width]
    others = [i for i in range(shape.width) if i not in shape.numeric]
    unseen = [i for i in others if all(row.cells[i] != first.cells[i] for row in body)]
    if any(is_label_name(first.cells[i]) or is_id_name(first.cells[i]) for i in unseen):
        return True
    filled = [clean_text(cell) for cell in first.cells if clean_text(cell)]
    if len(filled) >= 3 and filled == [str(i) for i in range(len(filled))]:
        sample = [cell for row in body[:_SAMPLE_ROWS] for cell in row.cells]
        if is_missing(first.cells[0]) or not all(map(_is_whole, sample)):
            return True
        raise _ambiguous(first, word, "counts 0, 1, 2, …, as pandas names columns")
    values = [rough_value(first.cells[i]) for i in shape.numeric]
    if len(values) < 3 or len(body) < 5 or not _is_ordered(values):
        return False
    ranges = [_range(body, index) for index in shape.numeric]
    beyond = [(max(a - v, v - b), b - a) for v, (a, b) in zip(values, ranges, strict=True)]
    far = sum(distance > spread for distance, spread in beyond)
    if unseen and 2 * far > len(values):
        return True
    if far == len(values):
        raise _ambiguous(first, word, "has ordered numbers unlike those below it")
    return False


def _is_ordered(values: list[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _range(body: list[Row], index: int) -> tuple[float, float]:
    sample = body[:: max(1, len(body) // _SAMPLE_ROWS)]
    values = [rough_value(row.cells[index]) for row in sample if is_number(row.cells[index])]
    return min(values, default=0.0), max(values, default=0.0)


def _is_whole(cell: Cell) -> bool:
    return not is_text(cell) and rough_value(cell).is_integer()


def _ambiguous(row: Row, word: str, cause: str) -> ValueError:
    return ValueError(
        f"{word} {row.number} {cause}, so it may be names or data; give --header or --no-header"
    )
