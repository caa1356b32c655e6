"""Hypothesis strategies for small, awkward problems."""

import inspect
import math
from typing import Any

import numpy as np
from hypothesis import strategies as st

from certmetric._catalog import spec_of
from certmetric._numerics import Array, Indices, checks
from certmetric._verification import (
    Case,
    mean_squared_distance,
    near_unit_scale,
)

SCALINGS = ("unit", "well", "any")
MAX_ROWS = 10
MAX_FEATURES = 6

# A problem is well scaled up to this (mean squared pair distance)² / λ and ratio of spreads.
_MAX_DIFFICULTY = 1e8
_MAX_SPREAD_RATIO = 100

_ENTRIES = (
    st.integers(-3, 3),  # a grid, with its ties
    st.integers(-3000, 3000).map(lambda count: count / 1000),
    st.floats(-3, 3, width=32).map(lambda value: value if abs(value) > 1e-12 else 0.0),
)
_EXPONENTS = st.integers(-6, 6)


def cases(method: str, *, scaling: str = "unit", **params: Any) -> st.SearchStrategy[Case]:
    """Return a strategy for small problems of one method.

    They have up to 10 rows and 6 features, and reach duplicate rows, constant columns, classes of
    one member and more features than rows. They shrink toward two rows of small integers.

    Parameters
    ----------
    method : str
        Such as ``"rlmm"``.
    scaling : {"unit", "well", "any"}
        ``"unit"``: the mean squared pair distance is near 1, and the features' spreads lie within
        a factor of 100. ``"well"``: the same, times any power of 10 from 1e-6 to 1e6 that keeps
        (mean squared pair distance)² / λ at most 1e8. ``"any"``: each feature has its own scale
        from 1e-6 to 1e6, and the rows may be rotated and moved far from the origin.
    **params
        The method's parameters, each as a value or a strategy. The others are drawn; weights
        run from 1e-4 to 1e4.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Case
    """
    drawn = {name: st.sampled_from(values) for name, values in spec_of(method).parameters.items()}
    checks.one_of("scaling", scaling, SCALINGS)
    accepted = inspect.signature(spec_of(method).builder).parameters
    for name, value in params.items():
        if name not in accepted or name in ("X", "y"):
            raise ValueError(f"{method} has no parameter {name!r} to fix")
        drawn[name] = value if isinstance(value, st.SearchStrategy) else st.just(value)
    return _cases(method, scaling, drawn)


@st.composite
def _cases(
    draw: st.DrawFn, method: str, scaling: str, choices: dict[str, st.SearchStrategy[Any]]
) -> Case:
    params = {name: draw(choice) for name, choice in choices.items()}
    X, y = draw(_labeled_rows(spec_of(method).has_unlabeled))
    X = draw(_distorted(X)) if scaling == "any" else near_unit_scale(_balanced(X))
    if scaling == "well":
        X = X * 10.0 ** min(draw(_EXPONENTS), _largest_exponent(X, params.get("reg", 1.0)))
    return Case(method, X, y, params)


@st.composite
def _labeled_rows(draw: st.DrawFn, has_unlabeled: bool) -> tuple[Array, Indices]:
    """Draw a list of labelled rows and a list of columns, so that shrinking can delete either."""
    columns = draw(st.lists(st.integers(0, MAX_FEATURES - 1), min_size=1, unique=True))
    entries = st.tuples(*[draw(st.sampled_from(_ENTRIES))] * MAX_FEATURES)
    label = st.sampled_from([0, 1, 2, checks.UNLABELED] if has_unlabeled else [0, 1, 2])
    rows = [(draw(entries), 0), (draw(entries), 1)]
    rows += draw(st.lists(st.tuples(entries, label), max_size=MAX_ROWS - 2))
    X = np.array([row for row, _ in rows], dtype=np.float64)
    if seed := draw(st.one_of(st.just(0), st.integers(1, 2**16))):
        # Hypothesis favours special values, and rows in general position are needed too.
        X = np.round(X + np.random.default_rng(seed).standard_normal(X.shape), 3)
    X = X[:, columns]
    if draw(st.integers(0, 5)) == 5:
        X[-1] = X[draw(st.integers(0, len(X) - 1))]
    if draw(st.integers(0, 5)) == 5:
        X[:, -1] = X[0, -1]
    return X, np.array([label for _, label in rows])


def _balanced(X: Array) -> Array:
    """Stretch each feature that varies far less than the widest, by a power of 2."""
    spread = (X - X[0]).std(axis=0)
    shortfall = spread.max() / _MAX_SPREAD_RATIO / np.where(spread > 0, spread, np.inf)
    return np.asarray(X * 2.0 ** np.ceil(np.log2(np.maximum(shortfall, 1.0))))


def _largest_exponent(X: Array, reg: float) -> int:
    size = mean_squared_distance(X) or 1.0
    return math.floor(math.log10(_MAX_DIFFICULTY * reg / size**2) / 4)


@st.composite
def _distorted(draw: st.DrawFn, X: Array) -> Array:
    d = X.shape[1]
    X = X * 10.0 ** np.array(draw(st.lists(_EXPONENTS, min_size=d, max_size=d)))
    if draw(st.booleans()):
        rng = np.random.default_rng(draw(st.integers(0, 1000)))
        X = X @ np.linalg.qr(rng.standard_normal((d, d)))[0]
    return np.asarray(X + draw(st.sampled_from([0.0, 1.0, 1e6])))
