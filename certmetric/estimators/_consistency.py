"""Checks that the attributes read from a model file belong together."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from certmetric.estimators._collapse import COLLAPSED
from certmetric.estimators._embeddings import EmbeddingMetric
from certmetric.estimators._learned import LearnedDistance
from certmetric.estimators._tables import TableLearner, width_of
from certmetric.problems import Status


def check_attributes(model: LearnedDistance) -> None:
    """Raise ValueError unless the model can transform, predict and report."""
    fitted = dict(vars(model))
    d: Any = fitted.get("n_features_in_")
    _require(isinstance(d, int), "n_features_in_")
    _check_shared(fitted, d)
    if isinstance(model, TableLearner):
        _check_table(fitted, d)
    elif isinstance(model, EmbeddingMetric):
        _check_embedding(fitted, d)
    else:
        _check_linear(fitted, d)
    _check_rows(model)


def _check_linear(fitted: dict[str, Any], d: int) -> None:
    _array(fitted, "components_", (None, d), "f")
    for name in ("scale_offset_", "scale_factor_", "feature_spread_"):
        _array(fitted, name, (d,), "f")
    _numbers(fitted, "kept_share_")
    _require(isinstance(fitted.get("normalizes_", False), bool), "normalizes_")
    _require(isinstance(values := fitted.get("values_", {}), dict), "values_")
    for name in (name for name, value in values.items() if not isinstance(value, float)):
        _array(values, name, (d, d), "f")


def _check_embedding(fitted: dict[str, Any], d: int) -> None:
    width = len(_array(fitted, "components_", (d, d), "f"))
    for name in ("centre_", "feature_spread_"):
        _array(fitted, name, (d,), "f")
    _numbers(fitted, "temperature_", "class_scale_")
    _require(0 < fitted["temperature_"] < 100 and fitted["class_scale_"] >= 0, "temperature_")
    if "anchors_" in fitted or fitted["class_scale_"]:
        width += len(_array(fitted, "anchors_", (None, d), "f")) + 1
        _require(isinstance(fitted.get("none_cosine_"), float), "none_cosine_")
    if "projection_" in fitted:
        _array(fitted, "projection_", (None, width), "f")


def _check_table(fitted: dict[str, Any], d: int) -> None:
    lifts: Any = fitted.get("lifting_")
    _require(isinstance(lifts, list) and len(lifts) == d, "lifting_")
    _numbers(fitted, "step_gap_", "n_cases_")
    _array(fitted, "feature_importances_", (d,), "f")
    width = sum(map(_checked_width, lifts))
    for field, lift in zip(fitted["schema_"], lifts, strict=True):
        is_alike = (field["kind"] == "text") == (lift["kind"] == "text")
        _require(is_alike or not width_of(lift), "schema_")
        if "effects" in lift:
            _array(lift, "effects", (len(field["categories"]), None), "f")
    _require(_array(fitted, "lifted_weights_", (width,), "f").min() >= 0, "lifted_weights_")
    _array(fitted, "directions_", (width, None), "f")


def _check_rows(model: Any) -> None:
    """Check the training rows, of which a file may hold none."""
    fitted, width, n_rows = vars(model), model._n_features_out, 0
    if "classes_" in fitted:
        _array(fitted, "classes_", (None,))
    if any(name.startswith("neighbor") for name in fitted):
        n_rows = len(_array(fitted, "neighbors_", (None, width), "f"))
        if is_regressor(model):
            _array(fitted, "neighbor_targets_", (n_rows,), "f")
        else:
            n_classes = len(_array(fitted, "classes_", (None,)))
            codes = _array(fitted, "neighbor_codes_", (n_rows,), "i")
            _require(codes.min() >= 0 and codes.max() < n_classes, "neighbor_codes_")
        if isinstance(model, TableLearner | EmbeddingMetric):
            weights = _array(fitted, "neighbor_weights_", (n_rows,), "f")
            _require(weights.min() >= 0 and weights.any(), "neighbor_weights_")
    if "is_labeled_" in fitted or "unlabeled_rows_" in fitted:
        labeled = _array(fitted, "is_labeled_", (None,), "b")
        _require(labeled.sum() == n_rows, "is_labeled_")
        if "unlabeled_rows_" in fitted or not labeled.all():
            n_rows += len(_array(fitted, "unlabeled_rows_", (np.sum(~labeled), width), "f"))
    if "row_numbers_" in fitted:
        _array(fitted, "row_numbers_", (n_rows,), "i")


def _checked_width(lift: Any) -> int:
    match lift:
        case {"kind": "text", "categories": list(texts)}:
            _require(all(isinstance(text, str) for text in texts), "lifting_")
            _require(len(set(texts)) == len(texts), "lifting_")
        case {
            "kind": "number" | "date",
            "ramps": np.ndarray(shape=(3, _)) as ramps,
            "median": float(median),
            "flag": bool(),
            "periods": list(periods),
        }:
            _require(np.isfinite([*ramps.flat, median, *periods]).all(), "lifting_")
            _require(np.all(ramps[0] < ramps[1]) and min(periods, default=1) > 0, "lifting_")
        case _:
            _require(False, "lifting_")
    return width_of(lift)


def _check_shared(fitted: dict[str, Any], n_features: int) -> None:
    _numbers(fitted, "objective_", "lower_bound_", "gap_", "n_iter_")
    for name in ("step_gap_", "clipped_share_", "threshold_"):
        _require(isinstance(fitted.get(name), int | float | None), name)
    _require(fitted.get("status_") in [*Status, COLLAPSED], "status_")
    if "feature_names_in_" in fitted:
        names = _array(fitted, "feature_names_in_", (n_features,), "O")
        _require(all(isinstance(name, str) for name in names), "feature_names_in_")
    if "threshold_" in fitted:
        _array(fitted, "pair_classes_", (2,))
    if "schema_" in fitted:
        _require(len(fitted["schema_"]) == n_features, "schema_")
        _require(all(map(_is_field, fitted["schema_"])), "schema_")
    if "columns_" in fitted:
        _check_columns(fitted["columns_"], n_features)


def _is_field(field: dict[str, Any]) -> bool:
    categories, ends = field.get("categories", []), field.get("range", [0.0, 0.0])
    return (
        field["kind"] in ("number", "boolean", "date", "time", "text", "ignored")
        and ("categories" in field, "zone" in field)
        == (field["kind"] == "text", field["kind"] == "date")
        and all(isinstance(text, str) for text in [*categories, *field.get("missing", ())])
        and len(set(categories)) == len(categories) == len(field.get("counts", categories))
        and ("counts" not in field or field["n_rare"] >= 0)
        and np.shape(ends) == (2,)
        and bool(np.isfinite(ends).all())
    )


def _check_columns(columns: Any, n_features: int) -> None:
    match columns:
        case {"features": list(features), "label": str(), "file": list(file)}:
            _require(all(isinstance(name, str) for name in file + features), "columns_")
            _require(len(features) == n_features, "columns_")
            _require(set(features) <= set(file), "columns_")
            _array(columns, "means", (n_features,), "f")
        case _:
            _require(False, "columns_")


def _array(values: dict[str, Any], name: str, shape: tuple[Any, ...], kind: str = "") -> Any:
    """Return a non-empty array of `shape`, in which None is any length, and of dtype `kind`."""
    array: Any = values.get(name)
    _require(isinstance(array, np.ndarray) and array.ndim == len(shape) and array.size > 0, name)
    _require(all(n in (None, length) for n, length in zip(shape, array.shape, strict=True)), name)
    _require(not kind or array.dtype.kind == kind, name)
    _require(kind != "f" or np.isfinite(array).all(), name)
    return array


def _numbers(fitted: dict[str, Any], *names: str) -> None:
    for name in names:
        _require(isinstance(fitted.get(name), int | float), name)


def _require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(f"{name} is absent, or does not fit the rest")
