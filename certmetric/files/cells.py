"""What one cell means: a number in any common spelling, a missing value, or text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from certmetric.files.raw import Cell

TRUTH_VALUES = {"true": 1.0, "false": 0.0}
# Stands in a workbook's cell whose formula has no saved value. It is spelled as an error.
UNSAVED_FORMULA = "#UNSAVED_FORMULA!"
# As pandas and databases write a null. Other markers of a missing cell could name a class.
_NULLS = frozenset(["", "?", "nan", "<na>", "<null>", "(null)", "[null]", "\\n"])
_MISSING = _NULLS | {"-", "--", ".", "—", "na", "n/a", "n.a.", "-nan", "null", "none", "missing"}
# In every language, errors are spelled like #VALUE!, #NAME? or #N/A, or like Calc's Err:502.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w./ ]*[!?]|#\w/[^\W\d]|#nv|(err|fehler):[57]\d\d")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))
_NUMBER_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "}
    # Full-width forms. NFKC would do this too, but it also turns 10² into 102.
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
)
_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
_UNIT = re.compile(r"^(?P<sign>[-+(]?)(?P<before>[$€£¥₹]) ?| ?(?P<after>[$€£¥₹%])$")
_COMMONEST = re.compile(r" *-?[0-9]+(?:[.,][0-9]+)?(?:e[+-]?[0-9]+)?")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+|[dD][+-]\d+)?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("dD", "ee", ", '"), ",": str.maketrans("dD,", "ee.", ". '")}


class Quantity(NamedTuple):
    """A number, and the currency or per cent sign written with it."""

    value: float
    unit: str = ""


def clean_text(cell: Cell) -> str:
    """Return a name or a label without padding or invisible characters, accents composed."""
    if not isinstance(cell, str):
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()


def folded(text: str) -> str:
    """Return what texts share that differ only in case, spacing, or the style of punctuation."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Cell) -> bool:
    """Tell whether a feature's cell says that there is no value."""
    if not isinstance(cell, str):
        return math.isnan(cell)
    text = cell.strip().casefold()
    return text in _MISSING or _SPREADSHEET_ERROR.fullmatch(text) is not None


def is_null(text: str) -> bool:
    """Tell whether a text marks a missing value and cannot well be the name of a class."""
    lower = text.casefold()
    return text == "NULL" or lower in _NULLS or _SPREADSHEET_ERROR.fullmatch(lower) is not None


def is_number(cell: Cell) -> bool:
    """Tell whether the cell is a number with either decimal mark."""
    if isinstance(cell, str) and _COMMONEST.fullmatch(cell):
        return True
    # Without a digit, it is missing, or a word such as inf.
    return bool(re.search(r"\d", str(cell))) and any(parse_number(cell, mark) for mark in ".,")


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_word(cell: Cell) -> bool:
    """Tell text from the like of 3+, <5 or a date."""
    return is_text(cell) and not re.match(r"\W*\d", str(cell))


def holds_text(cells: NDArray[Any]) -> bool:
    """Tell whether a column is mostly text, rather than numbers with a few faulty cells."""
    if cells.dtype != object:
        return False
    sample = cells[:: max(1, len(cells) // 20)].tolist()
    sample = set(cells) if all(map(is_missing, sample)) else sample
    return sum(map(is_text, sample)) > sum(map(is_number, sample))


def holds_truth(cells: Iterable[Cell]) -> bool:
    return all(is_missing(cell) or str(cell).strip().lower() in TRUTH_VALUES for cell in cells)


def masked(cells: NDArray[Any], markers: Sequence[str]) -> NDArray[Any]:
    """Put NaN in each cell that is one of ``markers``. -999 also stands for -999.0 and -999,00."""
    if not markers or cells.dtype.kind in "mM":
        return cells
    if cells.dtype != object:
        hits: Any = np.isin(cells, [rough_value(m) for m in markers if is_number(m)])
        return np.where(hits, np.nan, cells) if hits.any() else cells
    spellings = re.compile(f"({'|'.join(re.escape(clean_text(m)) for m in markers)})([.,]0*)?")
    hits = [bool(spellings.fullmatch(clean_text(cell))) for cell in cells.tolist()]
    return np.where(hits, np.nan, cells) if any(hits) else cells


def rough_value(cell: Cell) -> float:
    """Read a cell before its decimal mark is known, to judge a layout by. Text counts as zero."""
    quantity = parse_number(cell, ".") or parse_number(cell, ",")
    return quantity.value if quantity else 0.0


def parse_number(cell: Cell, decimal: str) -> Quantity | None:
    """Read a number whose decimal mark is ``decimal``, or return None."""
    if not isinstance(cell, str):
        return Quantity(float(cell))
    text = cell.strip()
    if (value := _parse_bare(text, decimal)) is not None:
        return Quantity(value)
    text = text.translate(_INVISIBLE).translate(_NUMBER_SIGNS).strip()
    unit = ""
    if match := _UNIT.search(text):
        unit = match["before"] or match["after"]
        text = text[: match.start()] + (match["sign"] or "") + text[match.end() :]
    if match := _NEGATIVE.fullmatch(text):
        text = f"-{match[1] or match[2]}"
    if (value := _parse_bare(text, decimal)) is None:
        return None
    return Quantity(value / 100 if unit == "%" else value, unit)


def _parse_bare(text: str, decimal: str) -> float | None:
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    return float(text) if text.lower().removeprefix("-") in ("inf", "+inf", "infinity") else None
