"""Turn columns of cells into numbers, settling what their points and commas mean."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import clean_text, is_missing, is_number, is_text, parse_number
from certmetric.files.raw import Cell, Column, RawTable, listed, quoted, warn

_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_OTHER_MARK = {".": ",", ",": "."}
_FEW_VALUES = 20
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
# 1.234 and 1,234: the mark may be decimal, or may group thousands.
_AMBIGUOUS = re.compile(r"^[^\d.,\n]*[1-9]\d{0,2}[.,]\d{3}[^\d.,\n]*$", re.MULTILINE)
_WHOLE = re.compile(r"^[^\d.,\n]*\d{1,3}[^\d.,\n]*$", re.MULTILINE)
# Spellings that are possible with one decimal mark only.
_EVIDENCE = {
    mark: re.compile(
        rf"[{mark}](?:\d{{1,2}}(?![\d.,])|\d{{4}}|\d+[eE])|(?<!\d)0?[{mark}]\d|\d{{4}}[{mark}]\d"
        rf"|[{other} ']\d{{3}}[{mark}]|[{other}]\d{{2,3}}[{other}]\d{{3}}"
    )
    for mark, other in _OTHER_MARK.items()
}


def to_numbers(
    raw: RawTable, columns: Sequence[Column], decimal: str | None
) -> NDArray[np.float64]:
    """Return the columns as a matrix with NaN for missing cells; refuse text and infinities."""
    if decimal is not None and decimal not in _DECIMAL_MARKS:
        raise ValueError(f"--decimal must be 'point' or 'comma', not {quoted(decimal)}")
    _refuse_text_columns(columns)
    texts = [_joined_text(column.cells) for column in columns]
    marks = [_DECIMAL_MARKS[decimal]] * len(texts) if decimal else _infer_marks(raw, columns, texts)
    values = np.empty((raw.n_rows, len(columns)))
    for index, column in enumerate(columns):
        values[:, index] = _convert(raw, column, texts[index], marks[index])
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values))[0]
        column = columns[index]
        raise ValueError(
            f"{raw.place(row)}, {column.title}: {quoted(column.cells[row])} is not a finite "
            "number; correct it, or empty the cell and give --missing"
        )
    return values


def mark_missing(raw: RawTable, markers: Sequence[str]) -> None:
    """Put NaN in each cell that is one of ``markers``. -999 also stands for -999.0 and -999,00."""
    for marker, column in product(map(clean_text, markers), raw.columns):
        matches = re.compile(re.escape(marker) + "([.,]0*)?").fullmatch
        hits = [bool(matches(clean_text(cell))) for cell in column.cells.tolist()]
        column.cells = np.where(hits, np.nan, column.cells) if any(hits) else column.cells


def holds_text(column: Column) -> bool:
    """Tell whether a column is mostly text, rather than numbers with a few faulty cells."""
    if column.cells.dtype != object:
        return False
    sample = column.cells[:: max(1, len(column.cells) // 20)]
    if all(map(is_number, sample)):
        return False
    if all(map(is_missing, sample)):
        sample = np.array(list(set(column.cells)), dtype=object)
    return sum(map(is_text, sample)) > sum(map(is_number, sample))


def holds_categories(column: Column) -> bool:
    """Tell whether a column has more text than slips explain, or few values, as in 0, 1, 2, 3+."""
    if column.cells.dtype != object or _holds_truth(column):
        return False
    sample = column.cells[:: max(1, len(column.cells) // 200)]
    distinct = set(column.cells)
    is_short = len(distinct) <= _FEW_VALUES and any(map(is_text, distinct))
    return is_short or holds_text(column) or 20 * sum(map(is_text, sample)) > len(sample)


def _refuse_text_columns(columns: Sequence[Column]) -> None:
    texts = [column for column in columns if holds_text(column) and not _holds_truth(column)]
    if not texts:
        return
    first = texts[0]
    example = next(cell for cell in first.cells if is_text(cell))
    others = f", as do {listed([column.name for column in texts[1:]])}" if texts[1:] else ""
    names = ",".join(column.name if len(texts) < 4 else str(column.position) for column in texts)
    raise ValueError(
        f"{first.title} holds text such as {quoted(example)}{others}; features must be numbers: "
        f"give --drop {shlex.quote(names)}, or --label if it is the label; "
        "`fit --method tablemetric` takes text as it is"
    )


def _holds_truth(column: Column) -> bool:
    return all(is_missing(c) or str(c).strip().lower() in _TRUTH_VALUES for c in set(column.cells))


def _infer_marks(raw: RawTable, columns: Sequence[Column], texts: list[str]) -> list[str]:
    """Choose each column's decimal mark from its own cells, or else from the other columns'."""
    pointed = [text for text in texts if "." in text]
    is_plain = raw.separator == "," or not pointed or any(map(_EVIDENCE["."].search, pointed))
    if is_plain and raw.separator != ";" and not any("," in text for text in texts):
        return ["."] * len(columns)
    votes = [Counter({m: len(_EVIDENCE[m].findall(text)) for m in ".,"}) for text in texts]
    overall: Counter[str] = sum(votes, Counter())
    marks = []
    for column, text, own in zip(columns, texts, votes, strict=True):
        evidence = +own or overall
        mark = "," if evidence[","] > evidence["."] else "."
        _check_ambiguous_cells(raw, column, text, mark, evidence)
        marks.append(mark)
    if overall[","]:
        raw.notes.append("took the comma as the decimal mark")
    return marks


def _joined_text(cells: NDArray[Any]) -> str:
    if cells.dtype != object:
        return ""
    return "\n".join([cell for cell in cells.tolist() if isinstance(cell, str)])


def _check_ambiguous_cells(
    raw: RawTable, column: Column, text: str, mark: str, evidence: Counter[str]
) -> None:
    cells = _AMBIGUOUS.findall(text)
    grouped = [cell for cell in cells if mark not in cell]
    # One stray 1,5 among many 1.234 is a slip of the hand, and no ground to multiply them by 1000.
    settled = len(evidence) == 1 and 10 * evidence[mark] > len(grouped)
    # Among tabs or spaces, 1.250 is a plain decimal unless the like of 980 stands beside it.
    may_group = raw.separator == ";" or (raw.separator != "," and _WHOLE.search(text))
    doubtful = grouped or (cells if mark == "," or may_group else [])
    if cells and not doubtful and not evidence and raw.separator != ",":
        warn("points before three digits were read as decimal; for thousands, give --decimal comma")
    if not doubtful or (settled and not grouped):
        return
    row = next(i for i, cell in enumerate(column.cells) if doubtful[0] in str(cell))
    where = f"{raw.place(row)}, {column.title}: {quoted(doubtful[0])}"
    if not settled:
        raise ValueError(
            f"{where} may have three decimals or be in the thousands; "
            "give --decimal point or --decimal comma"
        )
    raw.notes.append(f"{where} and its like were read as thousands")


def _convert(raw: RawTable, column: Column, text: str, mark: str) -> NDArray[np.float64]:
    cells = column.cells
    if cells.dtype != object:
        return cells.astype(np.float64)
    # Python's float() is the quick way, but it also reads 1_2 as twelve.
    if "_" not in text and _OTHER_MARK[mark] not in text:
        plain = cells if mark == "." else [str(cell).replace(",", ".") for cell in cells.tolist()]
        with suppress(ValueError, OverflowError):
            return np.array(plain, dtype=object).astype(np.float64)
    present = [cell for cell in dict.fromkeys(cells.tolist()) if not is_missing(cell)]
    if present and _holds_truth(column):
        raw.notes.append(f"{column.title}: read true as 1 and false as 0")
        values = {cell: _TRUTH_VALUES[str(cell).strip().lower()] for cell in present}
    else:
        values = _parse_all(raw, column, present, mark)
    return np.array([values.get(cell, np.nan) for cell in cells.tolist()], dtype=np.float64)


def _parse_all(raw: RawTable, column: Column, cells: list[Cell], mark: str) -> dict[Cell, float]:
    """Return each cell's value, if every cell is a number and all are in one unit."""
    parsed = {cell: parse_number(cell, mark) for cell in cells}
    units = Counter(quantity.unit for quantity in parsed.values() if quantity)
    usual = max(units, key=units.__getitem__, default="")
    for cell, quantity in parsed.items():
        if quantity is not None and quantity.unit == usual:
            continue
        if quantity is not None:
            fault = "is in another unit than the rest of the column; correct it"
        elif is_number(cell):
            fault = "has another decimal mark than expected; correct it, or check --decimal"
        else:
            fault = "is not a number; correct it, or empty the cell and give --missing"
        place = raw.place(column.cells.tolist().index(cell))
        raise ValueError(f"{place}, {column.title}: {quoted(cell)} {fault}")
    return {cell: quantity.value for cell, quantity in parsed.items() if quantity}
