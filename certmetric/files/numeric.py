"""Turn columns of cells into numbers, settling what their points and commas mean."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import Quantity, is_missing, is_number, is_text, parse_number
from certmetric.files.raw import Cell, Column, RawTable, listed, quoted

_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_OTHER_MARK = {".": ",", ",": "."}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
# 1.234 and 1,234: the mark may be decimal, or may group thousands.
_AMBIGUOUS = re.compile(r"^[^\d.,\n]*[1-9]\d{0,2}[.,]\d{3}[^\d.,\n]*$", re.MULTILINE)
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
    marks = [_DECIMAL_MARKS[decimal]] * len(columns) if decimal else _infer_marks(raw, columns)
    values = np.empty((raw.n_rows, len(columns)))
    for index, (column, mark) in enumerate(zip(columns, marks, strict=True)):
        values[:, index] = _convert(raw, column, mark)
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values))[0]
        column = columns[index]
        raise ValueError(
            f"{raw.place(row, column)}: {quoted(column.cells[row])} is not a finite number; "
            "correct it, or empty the cell and give --missing"
        )
    return values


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
        f"give --drop {shlex.quote(names)}, or --label if it is the label"
    )


def _holds_truth(column: Column) -> bool:
    return all(is_missing(cell) or _truth(cell) is not None for cell in set(column.cells))


def _truth(cell: Cell) -> float | None:
    return _TRUTH_VALUES.get(str(cell).strip().lower())


def _infer_marks(raw: RawTable, columns: Sequence[Column]) -> list[str]:
    """Choose each column's decimal mark from its own cells, or else from the other columns'."""
    texts = [_joined_text(column.cells) for column in columns]
    if not raw.points_may_group and not any("," in text for text in texts):
        return ["."] * len(columns)
    votes = [Counter({m: len(_EVIDENCE[m].findall(text)) for m in ".,"}) for text in texts]
    overall: Counter[str] = sum(votes, Counter())
    marks = []
    for column, text, own in zip(columns, texts, votes, strict=True):
        evidence = +own or overall
        mark = "," if evidence[","] > evidence["."] else "."
        _check_ambiguous_cells(raw, column, _AMBIGUOUS.findall(text), mark, evidence)
        marks.append(mark)
    if overall[","]:
        raw.notes.append("took the comma as the decimal mark")
    return marks


def _joined_text(cells: NDArray[Any]) -> str:
    if cells.dtype != object:
        return ""
    return "\n".join([cell for cell in cells.tolist() if isinstance(cell, str)])


def _check_ambiguous_cells(
    raw: RawTable, column: Column, cells: list[str], mark: str, evidence: Counter[str]
) -> None:
    grouped = [cell for cell in cells if mark not in cell]
    # One stray 1,5 among many 1.234 is a slip of the hand, and no ground to multiply them by 1000.
    settled = len(evidence) == 1 and 10 * evidence[mark] > len(grouped)
    doubtful = grouped or (cells if mark == "," or raw.points_may_group else [])
    if not doubtful or (settled and not grouped):
        return
    row = next(i for i, cell in enumerate(column.cells) if doubtful[0] in str(cell))
    where = f"{raw.place(row, column)}: {quoted(doubtful[0])}"
    if not settled:
        raise ValueError(
            f"{where} may have three decimals or be in the thousands; "
            "give --decimal point or --decimal comma"
        )
    raw.notes.append(f"{where} and its like were read as thousands")


def _convert(raw: RawTable, column: Column, mark: str) -> NDArray[np.float64]:
    cells = column.cells
    if cells.dtype != object:
        return cells.astype(np.float64)
    # Python's float() is the quick way, but it also reads 1_2 as twelve.
    text = _joined_text(cells)
    if "_" not in text and _OTHER_MARK[mark] not in text:
        plain = cells if mark == "." else [str(cell).replace(",", ".") for cell in cells.tolist()]
        with suppress(ValueError, OverflowError):
            return np.array(plain, dtype=object).astype(np.float64)
    present = [cell for cell in dict.fromkeys(cells.tolist()) if not is_missing(cell)]
    if present and _holds_truth(column):
        raw.notes.append(f"{column.title}: read true as 1 and false as 0")
        values = {cell: _truth(cell) for cell in present}
    else:
        parsed = {cell: parse_number(cell, mark) for cell in present}
        values = {cell: quantity.value for cell, quantity in _checked(raw, column, parsed).items()}
    return np.array([values.get(cell, np.nan) for cell in cells.tolist()], dtype=np.float64)


def _checked(
    raw: RawTable, column: Column, parsed: dict[Cell, Quantity | None]
) -> dict[Cell, Quantity]:
    """Return ``parsed`` if every cell is a number, and all are in one unit."""
    quantities = {cell: quantity for cell, quantity in parsed.items() if quantity is not None}
    units = Counter(quantity.unit for quantity in quantities.values())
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
        place = raw.place(column.cells.tolist().index(cell), column)
        raise ValueError(f"{place}: {quoted(cell)} {fault}")
    return quantities
