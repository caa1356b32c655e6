"""Checks the data that `fit` was given, and records its columns and labels on the estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from certmetric._numerics import Indices, checks
from certmetric._supervision import chunklets, given_pairs, given_quadruplets
from certmetric.estimators import _inputs, _labels
from certmetric.estimators._fitted import FittedMetric
from certmetric.estimators._training import Training

# How many rows a constraint of each kind names.
_WIDTHS = {"pairs": 2, "triplets": 3, "quadruplets": 4}


def read_arguments(model: FittedMetric, X: Any, **given: Any) -> Training:
    """Return the rows, with all supervision referring to them by number.

    `given` holds the other data arguments of `fit`, under their names.
    """
    given = {name: value for name, value in given.items() if value is not None}
    if _inputs.holds_points(X):
        training = Training(_move_points(X, given))
        model.n_features_in_ = training.X.shape[1]
    else:
        training = _read_rows(model, X, given.get("y"), given.get("chunks"))
    training = _with_constraints(model, training, given)
    if "X_unlabeled" in given:
        if not model.semi_supervised:
            raise ValueError("X_unlabeled is only for SRLMM, SCDML and SSMetric")
        if np.shape(given["X_unlabeled"])[:1] != (0,):
            rows = _inputs.read_rows(model, given["X_unlabeled"], name="X_unlabeled")
            training = training.with_unlabeled(_inputs.dense(rows))
    if not training.supervision():
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None, and "
            "there are no pairs, triplets, quadruplets or chunks"
        )
    k, d = model.n_components, model.n_features_in_
    if k is not None and checks.count("n_components", k) > d:
        raise ValueError(f"n_components is {k}, but X has {d} feature(s)")
    return training


def _read_rows(model: FittedMetric, X: Any, y: Any, chunks: Any) -> Training:
    if X is None:
        raise ValueError("X is None; it must hold rows, or pairs or triplets of points")
    rows = checks.data_matrix(_inputs.dense(_inputs.read_rows(model, X, reset=True)))
    if y is not None:
        model.classes_, y = _labels.encode(
            y, len(rows), semi_supervised=model.semi_supervised, takes_chunks=model._takes_chunks
        )
    return Training(rows, y, chunks=None if chunks is None else chunklets(None, chunks, len(rows)))


def _move_points(X: Any, given: dict[str, Any]) -> Any:
    """Move pairs, triplets or quadruplets of points from X to `given`. Return X without rows."""
    width = np.shape(X)[1] if _inputs.holds_orders(X) else 2
    kind = next(kind for kind in _WIDTHS if _WIDTHS[kind] == width)
    points = _inputs.read_points("X", X, width=width, n_features=None)
    if kind == "pairs" and "pair_labels" not in given and "y" in given:
        given["pair_labels"] = given.pop("y")
    for name in ("y", kind, "chunks"):
        if name in given:
            raise ValueError(f"X holds {kind} of points, so {name} has no place")
    given[kind] = points
    return points[:0, 0]


def _with_constraints(model: FittedMetric, training: Training, given: dict[str, Any]) -> Training:
    """Add the pairs, triplets and quadruplets, less those whose weight is 0."""
    index = {}
    for kind in _WIDTHS:
        if kind in given:
            training, index[kind] = _locate(training, kind, given[kind])
    n, labels = len(training.X), given.get("pair_labels")
    if model._takes_bare_pairs and "pairs" in index and labels is None:
        labels = np.ones(len(index["pairs"]), dtype=np.int64)
    pairs, signs, weights = given_pairs(index.get("pairs"), labels, given.get("pair_weights"), n)
    if "pairs" in index:
        flat = np.asarray(labels).ravel()
        model.pair_classes_ = _inputs.read_pair_labels(flat, len(flat))[1]
        training = replace(training, pairs=pairs, pair_labels=signs)
    if "pair_weights" in given:
        training = replace(training, pair_weights=weights)
    kept, weights = given_quadruplets(index.get("quadruplets"), given.get("quadruplet_weights"), n)
    if "quadruplets" in index:
        training = replace(training, quadruplets=kept, quadruplet_weights=weights)
    return replace(training, triplets=index.get("triplets"))


def _locate(training: Training, kind: str, values: Any) -> tuple[Training, Indices]:
    """Turn constraints into row numbers. Points that are not yet rows are appended."""
    (n, d), width = training.X.shape, _WIDTHS[kind]
    if not _inputs.holds_points(values):
        numbers = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        return training, checks.row_indices(kind, numbers, width=width, n_rows=n)
    points = _inputs.read_points(kind, values, width=width, n_features=d).reshape(-1, d)
    _, first, group = np.unique(
        np.vstack([training.X, points]), axis=0, return_index=True, return_inverse=True
    )
    new = np.flatnonzero(first >= n)
    appended = points[first[new] - n]
    first[new] = n + np.arange(len(new))
    return training.with_unlabeled(appended), first[group.ravel()[n:]].reshape(-1, width)
