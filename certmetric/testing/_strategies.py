"""Hypothesis strategies for small, awkward problems."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st

from certmetric._catalog import COMPOSED
from certmetric._numerics import Array, Indices, checks
from certmetric._verification import (
    Case,
    Objective,
    builder_of,
    is_posed,
    mean_squared_distance,
    near_unit_scale,
    random_cases,
)

SCALINGS = ("unit", "well", "any")
# Up to this many rows are drawn entry by entry. One case in so many has more, from a seed.
SMALL_ROWS, _LARGE_EVERY = 10, 5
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


def cases(
    method: Objective, *, scaling: str = "unit", max_rows: int = 64, **params: Any
) -> st.SearchStrategy[Case]:
    """Return a strategy for small problems of one method or objective.

    Most have up to 10 rows, and all up to 6 features. They reach duplicate rows, constant columns,
    classes of one member and more features than rows, and shrink toward two rows of small integers.

    Parameters
    ----------
    method : str or callable
        A name such as ``"rlmm"``, or ``objective(X, y, **params)`` as for `CustomMetric`. Rows that
        it refuses with a ValueError are passed over.
    scaling : {"unit", "well", "any"}
        ``"unit"``: the mean squared pair distance is near 1, and the features' spreads lie within
        a factor of 100. ``"well"``: the same, times any power of 10 from 1e-6 to 1e6 that keeps
        (mean squared pair distance)² / λ at most 1e8. ``"any"``: each feature has its own scale
        from 1e-6 to 1e6, and the rows may be rotated and moved far from the origin.
    max_rows : int
        About a fifth of the cases have more than 10 rows, up to this many.
    **params
        The parameters, each as a value or a strategy. A method's others are drawn, with weights
        from 1e-4 to 1e4. An objective's keep their defaults.

    Returns
    -------
    hypothesis.strategies.SearchStrategy of Case
    """
    choices = builder_of(method).parameters
    drawn = {name: st.sampled_from(values) for name, values in choices.items()}
    checks.one_of("scaling", scaling, SCALINGS)
    if checks.count("max_rows", max_rows) < 2:
        raise ValueError("max_rows must be at least 2")
    _check_parameters(method, params)
    drawn |= {k: v if isinstance(v, st.SearchStrategy) else st.just(v) for k, v in params.items()}
    strategy = _cases(method, scaling, max_rows, drawn)
    if not (callable(method) or method == COMPOSED.name):
        return strategy
    if not any(isinstance(value, st.SearchStrategy) for value in params.values()):
        # Hypothesis takes long to give up on an objective that refuses all rows, and hides why.
        _ = next(random_cases(method, 1, seed=0, fixed=params)).problem
    return strategy.filter(is_posed)


def _check_parameters(method: Objective, names: Mapping[str, Any]) -> None:
    """Refuse parameters with which the builder cannot be called."""
    builder = builder_of(method)
    signature, title = inspect.signature(builder.function), builder.call.rpartition(".")[2]
    for name in names:
        try:
            signature.bind_partial(None, None, **{name: None})
        except TypeError:
            raise ValueError(f"{title} has no parameter {name!r} to fix") from None
    try:
        signature.bind(None, None, **names)
    except TypeError as error:
        raise ValueError(f"{title}(X, y, ...) cannot be called: {error}") from None


@st.composite
def _cases(
    draw: st.DrawFn,
    method: Objective,
    scaling: str,
    max_rows: int,
    choices: dict[str, st.SearchStrategy[Any]],
) -> Case:
    params = {name: draw(choice) for name, choice in choices.items()}
    X, y = draw(_labeled_rows(builder_of(method).has_unlabeled, min(max_rows, SMALL_ROWS)))
    if max_rows > SMALL_ROWS and (seed := draw(st.integers(0, 2**16))) % _LARGE_EVERY == 1:
        rng = np.random.default_rng(seed)
        count = rng.integers(SMALL_ROWS, max_rows) + 1 - len(X)
        copied = rng.integers(len(X), size=count)
        X = np.vstack([X, np.round(X[copied] + rng.standard_normal((count, X.shape[1])), 3)])
        y = np.append(y, y[copied])
    X = draw(_distorted(X)) if scaling == "any" else near_unit_scale(_balanced(X))
    if scaling == "well":
        X = X * 10.0 ** min(draw(_EXPONENTS), _largest_exponent(X, params.get("reg", 1.0)))
    return Case(method, X, y, params)


@st.composite
def _labeled_rows(draw: st.DrawFn, has_unlabeled: bool, most: int) -> tuple[Array, Indices]:
    """Draw a list of labelled rows and a list of columns, so that shrinking can delete either."""
    columns = draw(st.lists(st.integers(0, MAX_FEATURES - 1), min_size=1, unique=True))
    entries = st.tuples(*[draw(st.sampled_from(_ENTRIES))] * MAX_FEATURES)
    label = st.sampled_from([0, 1, 2, checks.UNLABELED] if has_unlabeled else [0, 1, 2])
    rows = [(draw(entries), 0), (draw(entries), 1)]
    rows += draw(st.lists(st.tuples(entries, label), max_size=most - 2))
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
