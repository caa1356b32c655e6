"""Learn a table's schema once, and read every later table by it, be that a file or a data frame."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certmetric.files import dates
from certmetric.files.cells import (
    TRUTH_VALUES,
    clean_text,
    folded,
    holds_truth,
    is_missing,
    is_null,
    is_number,
    masked,
    parse_number,
)
from certmetric.files.decimals import decimal_marks
from certmetric.files.drift import is_sorted
from certmetric.files.kinds import BOOLEAN, DATE, IGNORED, NUMBER, TEXT, TIME, kind_of
from certmetric.files.options import Options, Schema
from certmetric.files.raw import Column, RawTable, counted, listed, quoted, warn

Field = dict[str, Any]
_LARGEST = 1e150
_SYNONYMS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_columns(
    raw: RawTable, columns: Sequence[Column], options: Options, known: Schema | None = None
) -> tuple[Schema, list[NDArray[Any]]]:
    """Return the schema, which is learned unless it is `known`, and each column's values.

    Those are floats with NaN for a missing cell, times and dates in seconds, or text with "".
    """
    schema = known or [{"kind": kind_of(c) if options.as_is else NUMBER} for c in columns]
    pairs = {
        replace(c, cells=masked(c.cells, field["missing"])) if field.get("missing") else c: field
        for c, field in zip(columns, schema, strict=True)
    }
    numeric = [column for column, field in pairs.items() if field["kind"] in (NUMBER, BOOLEAN)]
    found = decimal_marks(raw, numeric, options.decimal, [pairs[c].get("decimal") for c in numeric])
    marks, values = dict(zip(numeric, found, strict=True)), []
    for column, field in pairs.items():
        seen: Field = {"missing": list(options.missing_value)}
        if field["kind"] == IGNORED:
            values.append(np.full(raw.n_rows, np.nan))
        elif field["kind"] == TEXT:
            if known is None:
                field |= _categories(_texts(column, []))
            values.append(_texts(column, field["categories"]))
        else:
            seen |= {"decimal": marks[column]} if column in marks else {}
            values.append(_floats(raw, column, field, seen, options, is_new=known is None))
        if known is None:
            field |= seen | {"sorted": options.as_is and is_sorted(values[-1])}
    return schema, values


def _categories(texts: NDArray[Any]) -> Field:
    """List the commonest first. A text of one row teaches nothing, and may name a person."""
    sizes = Counter(texts.tolist())
    kept = sorted((t for t in sizes if sizes[t] > 1 or not t), key=lambda t: (-sizes[t], t))
    counts = [sizes[text] for text in kept]
    return {"categories": kept, "counts": counts, "n_rare": len(texts) - sum(counts)}


def _texts(column: Column, categories: list[str]) -> NDArray[Any]:
    """Spell each cell as the category that it is, or as the only one that it is a spelling of."""
    codes, distinct = pd.factorize(column.cells, use_na_sentinel=False)
    texts = [clean_text(cell) if cell == cell else "" for cell in distinct.tolist()]
    if strange := set(texts) - set(categories):
        keys = Counter(map(_key, categories))
        spelled = {key: c for c in categories if keys[key := _key(c)] == 1 or not c}
        plain = {
            text: "" if is_null(text) and text not in column.declared else text for text in strange
        }
        found = {
            old: spelled.get(_key(text), text) if spelled else text for old, text in plain.items()
        }
        if found.get(""):
            warn(f"{column.title}: empty cells were read as its category {found['']!r}")
        texts = [found.get(text, text) for text in texts]
    return np.asarray(np.array(texts, dtype=object)[codes])


def _key(text: str) -> object:
    """Return what East and east share; or 01, 1.0 and True; or NA and an empty cell."""
    key = _SYNONYMS.get(folded(text), folded(text))
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", key):
        return Decimal(key.replace(",", "."))
    return "" if is_missing(text) else key


def _floats(
    raw: RawTable, column: Column, field: Field, seen: Field, options: Options, *, is_new: bool
) -> NDArray[np.float64]:
    """Read a column that is not text, and note in `seen` how it is written."""
    cells, kind = column.cells, field["kind"]
    if cells.dtype.kind == "m":
        values = cells / dates.SECOND
    elif kind in (DATE, TIME) or (values := _plain_numbers(column, seen["decimal"])) is None:
        codes, distinct = pd.factorize(cells)
        if kind == DATE:
            parsed = _dates(column, distinct, field, seen, options.date_order)
        elif kind == TIME:
            parsed = np.array([dates.seconds_of(clean_text(cell)) for cell in distinct.tolist()])
        else:
            parsed = _numbers(raw, column, distinct.tolist(), seen)
        values = np.append(parsed, np.nan)[codes]
        if strays := [i for i in np.flatnonzero(np.isnan(parsed)) if not is_missing(distinct[i])]:
            rows = np.flatnonzero(np.isin(codes, strays))
            is_fatal = not is_new and len(rows) > np.isfinite(values).sum()
            _report_strays(raw, column, rows, kind, seen, is_fatal or not options.as_is)
    if (huge := np.abs(values) >= (_LARGEST if options.as_is else np.inf)).any():
        fault = f"is not a finite number{f' below {_LARGEST:g}' * options.as_is}"
        raise ValueError(f"{raw.cell(column, int(huge.argmax()))} {fault}; correct it, or empty it")
    if not np.isnan(values).all():
        seen["range"] = [float(np.nanmin(values)), float(np.nanmax(values))]
        _check_unit(column, field, seen)
    # As in pandas, what is written as integers stays so. Only those are taken for row numbers.
    is_whole = kind == NUMBER and cells.dtype.kind != "f" and "." not in column.text
    if is_new and is_whole and np.all((values % 1 == 0) & (np.abs(values) < 2**53)):
        values = values.astype(np.int64)
    return np.asarray(values)


def _plain_numbers(column: Column, mark: str | None) -> NDArray[np.float64] | None:
    """Python's float() is the quick way, but it also reads 1_2 as twelve."""
    cells = column.cells
    if "_" in column.text or ("." if mark == "," else ",") in column.text:
        return None
    if "," in column.text:
        cells = np.array([str(cell).replace(",", ".") for cell in cells.tolist()], dtype=object)
    with suppress(ValueError, OverflowError):
        return cells.astype(np.float64)
    return None


def _numbers(raw: RawTable, column: Column, cells: list[Any], seen: Field) -> NDArray[np.float64]:
    """Return the values of the cells that are in the column's usual unit, and else NaN."""
    if holds_truth(cells):
        values = np.array([TRUTH_VALUES.get(str(cell).strip().lower(), np.nan) for cell in cells])
        raw.notes += [f"{column.title}: read true as 1 and false as 0"] * (values >= 0).any().item()
        return values
    parsed = [parse_number(cell, seen["decimal"] or ".") for cell in cells]
    units = Counter(quantity.unit for quantity in parsed if quantity)
    seen["unit"] = max(units, key=units.__getitem__, default="")
    return np.array([q.value if q and q.unit == seen["unit"] else np.nan for q in parsed])


def _dates(column: Column, cells: Any, field: Field, seen: Field, order: str | None) -> Any:
    try:
        if cells.dtype.kind == "M":
            written, offsets = dates.typed_dates(cells)
        else:
            texts = [clean_text(cell) for cell in cells.tolist()]
            seen["date_format"] = dates.date_format(texts, order, field.get("date_format"))
            written, offsets = dates.parse_dates(texts, seen["date_format"])
        zone = getattr(cells.dtype, "tz", None)
        named = getattr(zone, "key", None) or getattr(zone, "zone", None)
        seen["zone"] = (
            field["zone"] if "zone" in field else named or dates.find_zone(written, offsets)
        )
        return dates.in_zone(written, offsets, seen["zone"])
    except ValueError as error:
        raise ValueError(f"{column.title}: {error}") from None


def _report_strays(
    raw: RawTable, column: Column, rows: NDArray[np.intp], kind: str, seen: Field, is_fatal: bool
) -> None:
    """Refuse the cells that could not be read, or say that they count as missing."""
    cell, fault = column.cells[rows[0]], f"is not a {kind}"
    if kind == NUMBER and parse_number(cell, seen["decimal"] or "."):
        fault = "is in another unit than the rest of the column"
    elif kind == NUMBER and is_number(cell):
        fault = "has another decimal mark than expected (see --decimal)"
    elif kind == DATE and is_number(cell):
        fault += " (a spreadsheet's serial numbers must be formatted as dates)"
    if is_fatal:
        remedy = "correct it, or empty the cell"
        raise ValueError(f"{raw.cell(column, rows[0])} {fault}; {remedy}")
    words = Counter(map(clean_text, column.cells[rows].tolist()))
    seen["missing"] += [word for word in words if words[word] > 1 and not is_number(word)]
    others = f": {listed([*map(quoted, words)], 5)}" if len(words) > 1 else ""
    warn(
        f"{raw.cell(column, rows[0])} {fault}; took {counted(len(rows), 'cell')} as missing{others}"
    )


def _check_unit(column: Column, field: Field, seen: Field) -> None:
    """Refuse another currency, and 62 for 62% or the reverse. A sheet's 0.62 is right."""
    old, new = field.get("unit", ""), seen.get("unit", "")
    if old == new or "range" not in field:
        return
    sizes = {old: np.abs(field["range"]).max(), new: np.abs(seen["range"]).max()}
    if "" not in sizes or sizes[""] > max(1, 3 * sizes.get("%", np.inf)):
        raise ValueError(
            f"{column.title} had {old or 'no unit'} in training, and has {new or 'no unit'} here; "
            "write it alike (62% is 0.62)"
        )
