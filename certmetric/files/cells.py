"""What one cell means: a number in any common spelling, a missing value, or text."""

import math
import re
import unicodedata
from typing import NamedTuple

from certmetric.files.raw import Cell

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
    folded = text.casefold()
    return text == "NULL" or folded in _NULLS or _SPREADSHEET_ERROR.fullmatch(folded) is not None


def is_number(cell: Cell) -> bool:
    """Tell whether the cell is a number with either decimal mark."""
    if isinstance(cell, str) and _COMMONEST.fullmatch(cell):
        return True
    return not is_missing(cell) and any(parse_number(cell, mark) for mark in ".,")


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and not is_missing(cell)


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
