"""Lifts each column to a few bounded features, so that no cell can rule a distance.

A column's lift is a dict of plain values, which a model file holds as it is:

- "kind" is "number", "date" or "text".
- Text has "categories", the first of the schema's, each with a feature of 0 or 1. If there are
  more, "effects" has a row of further features for each of the schema's. Other texts have zeros.
- The others have "ramps" of shape (3, r): feature j rises from 0 at ramps[0, j] to ramps[2, j] at
  ramps[1, j]. A missing cell takes the "median", and with "flag" a feature of its own. A date also
  has a cosine and a sine for each of its "periods".
"""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from certmetric._numerics import Array, Indices, Mask, require_memory
from certmetric.estimators._tables.cells import Cells, title
from certmetric.files import DATE, NUMBER, TEXT, Schema, is_id_name

Lift = dict[str, Any]

_MOST_CATEGORIES = 50
_MOST_RAMPS = 10
# A table with many numeric columns gets fewer ramps for each.
_RAMPS_IN_ALL = 600
_RAMP_HEIGHT, _TWO_VALUES_HEIGHT, _CYCLE_RADIUS = 0.8, 1.5, 0.5
# The first ramp is 0.7 × the z-score, within three standard deviations.
_Z_SLOPE, _Z_REACH = 0.7, 3.0
_DAY = 86_400.0
_PERIODS = (_DAY, 7 * _DAY, 365.2425 * _DAY)
_FEW_ROWS = 20


def fit_lifts(frame: pd.DataFrame, schema: Schema, columns: Sequence[Cells]) -> list[Lift]:
    """Choose each column's lift from the cases."""
    n_ramps = min(_MOST_RAMPS, _RAMPS_IN_ALL // max(1, sum(f["kind"] != TEXT for f in schema)))
    lifts = []
    for (_, source), field, cells in zip(frame.items(), schema, columns, strict=True):
        # Here booleans, times and empty columns are numbers.
        kind = field["kind"] if field["kind"] in (TEXT, DATE) else NUMBER
        if kind == TEXT:
            categories = field["categories"][:_MOST_CATEGORIES] if np.ptp(cells) else []
            lifts.append({"kind": kind, "categories": categories})
            continue
        if kind == NUMBER and len(columns) > 1 and _holds_ids(source, cells):
            remedy = "rename it" if is_id_name(str(source.name)) else "convert it to floats"
            finding = f"looks like ids, and is left out; if it is a measurement, {remedy}"
            warnings.warn(f"{title(source)} {finding}", stacklevel=2)
            cells = cells[:0]
        lifts.append(_numeric_lift(kind, cells, n_ramps))
    return lifts


def _holds_ids(source: pd.Series, cells: Cells) -> bool:
    """Ids are whole, and named so or else integers that count the rows."""
    if len(cells) <= _FEW_ROWS or np.any(cells % 1 > 0):
        return False
    n_values = len(np.unique(cells))
    if is_id_name(str(source.name)):
        return n_values > len(cells) / 2
    is_counter = n_values == len(cells) and np.ptp(cells) < 2 * len(cells)
    return bool(is_counter and source.dtype.kind in "iu")


def _numeric_lift(kind: str, cells: Cells, n_ramps: int) -> Lift:
    present = cells[~np.isnan(cells)]
    median = float(np.median(present)) if len(present) else 0.0
    knots, ramps = np.unique(present), []
    if len(knots) == 2:
        ramps = [(*knots, _TWO_VALUES_HEIGHT)]
    elif len(knots) > 2:
        mean, reach = present.mean(), _Z_REACH * present.std()
        if len(knots) > n_ramps + 1:
            knots = np.unique(np.quantile(present, np.linspace(0, 1, n_ramps + 1)))
        ramps = [(mean - reach, mean + reach, 2 * _Z_REACH * _Z_SLOPE)]
        ramps += [(low, high, _RAMP_HEIGHT) for low, high in pairwise(knots)]
    periods = [
        period
        for period in (_PERIODS if kind == DATE and len(present) else ())
        if np.ptp(present) >= 2 * period and np.ptp(present % period) > 0
    ]
    return {
        "kind": kind,
        "ramps": np.reshape([ramp for ramp in ramps if ramp[0] < ramp[1]], (-1, 3)).T,
        "median": median,
        "flag": 0 < len(present) < len(cells),
        "periods": periods,
    }


def _n_effects(lift: Lift) -> int:
    return int(lift["effects"].shape[1]) if "effects" in lift else 0


def width_of(lift: Lift) -> int:
    if lift["kind"] == TEXT:
        return len(lift["categories"]) + _n_effects(lift)
    return int(lift["ramps"].shape[1] + lift["flag"] + 2 * len(lift["periods"]))


def owners(lifts: Sequence[Lift]) -> Indices:
    """Return the number of each lifted feature's column, shape (k,)."""
    return np.repeat(np.arange(len(lifts)), [width_of(lift) for lift in lifts])


def are_effects(lifts: Sequence[Lift]) -> Mask:
    """Tell which features are effects, shape (k,). They come last in their column."""
    counts = [(width_of(lift) - _n_effects(lift), _n_effects(lift)) for lift in lifts]
    return np.repeat([False, True] * len(lifts), np.ravel(counts))


def lifted_bytes(n_rows: int, n_features: int) -> float:
    """Estimate the memory for the features, and for lifting one column or for the rows' votes."""
    return 8.0 * n_rows * (n_features + 64)


def lifted(lifts: Sequence[Lift], columns: Sequence[Cells], spare: int = 0) -> Array:
    """Return the features, shape (n, k + spare). The `spare` last columns are left to fill."""
    n_rows, ends = len(columns[0]), np.cumsum([0, *map(width_of, lifts)])
    what = f"lifting {n_rows:,} rows to {ends[-1]:,} features"
    require_memory(lifted_bytes(n_rows, int(ends[-1]) + spare), what, "use fewer rows or columns")
    features = np.empty((n_rows, ends[-1] + spare))
    for lift, cells, start, stop in zip(lifts, columns, ends, ends[1:], strict=False):
        if start < stop:
            features[:, start:stop] = (_encoded if lift["kind"] == TEXT else _ramped)(lift, cells)
    return features


def _encoded(lift: Lift, cells: Cells) -> Array:
    features = [cells[:, None] == np.arange(len(lift["categories"]))]
    if "effects" in lift:
        features.append(lift["effects"][cells] * (cells[:, None] >= 0))
    return np.hstack(features)


def _ramped(lift: Lift, cells: Cells) -> Array:
    missing, (low, high, height) = np.isnan(cells), lift["ramps"]
    values = np.where(missing, lift["median"], cells)[:, None]
    features = [height * ((np.clip(values, low, high) - low) / (high - low))]
    if lift["flag"]:
        features.append(missing[:, None])
    for period in lift["periods"]:
        angle = 2 * np.pi * (values % period / period)
        features += [_CYCLE_RADIUS * np.cos(angle), _CYCLE_RADIUS * np.sin(angle)]
    return np.hstack(features)
