"""`certmetric inspect`."""

from collections.abc import Iterator
from typing import Any

import certmetric
from certmetric import files
from certmetric._catalog import CATALOG
from certmetric.cli.errors import printable
from certmetric.cli.models import Model, expected_columns, label_texts
from certmetric.cli.options import Json
from certmetric.cli.output import assignments, print_json

_HEAVIEST = 10
_BAR_WIDTH = 30
_MOST_NAMES = 100
_OF_SOLVE = ("status", "objective", "lower_bound", "gap", "step_gap")
_OF_MAP = ("n_cases", "clipped_share", "threshold")


def inspect(model: Model, as_json: Json = False) -> None:
    """Show a model's parameters, its gap, and the features that weigh most."""
    facts = describe(certmetric.load(model))
    if as_json:
        print_json(facts)
        return
    for line in (*_overview(facts), *column_types(facts), "", *_weights(facts)):
        print(printable(line))


def describe(model: Any) -> dict[str, Any]:
    """Gather what there is to say about a fitted model."""
    from certmetric.estimators import method_name

    columns = expected_columns(model)
    weights = model.feature_importances_ if hasattr(model, "lifting_") else model._feature_weights
    chosen = [model.strength] if hasattr(model, "cv_results_") else []
    return {
        "method": method_name(model),
        "parameters": model.get_params(deep=False),
        "cross_validated": {name: getattr(model, f"{name}_", None) for name in chosen},
        **{name: getattr(model, f"{name}_", None) for name in (*_OF_SOLVE, *_OF_MAP)},
        "iterations": model.n_iter_,
        "n_components": model._n_features_out,
        "kept_share": None if hasattr(model, "projection_") else getattr(model, "kept_share_", 1.0),
        "n_labelled_rows": len(getattr(model, "neighbors_", ())),
        "label": columns.label_name,
        "classes": label_texts(getattr(model, "classes_", ())).tolist(),
        "feature_weights": dict(zip(columns.feature_names, weights.tolist(), strict=True)),
        "schema": dict(zip(columns.feature_names, columns.schema or (), strict=False)),
    }


def verdict(facts: dict[str, Any]) -> str:
    """Say in one line how the solve ended."""
    step = "" if facts["step_gap"] is None else f", step gap {facts['step_gap']:.1e}"
    if _is_for_tables(facts):
        # Only the step has a bound to speak of.
        return f"{facts['status']}{step} (objective {facts['objective']:.9g})"
    plateau = "; it may be a plateau that a lower --tol would cross"
    caution = plateau if facts["status"] == "stationary" else ""
    return (
        f"{facts['status']}, gap {facts['gap']:.1e}{step} "
        f"(objective {facts['objective']:.9g}, lower bound {facts['lower_bound']:.9g}){caution}"
    )


def column_types(facts: dict[str, Any]) -> Iterator[str]:
    """List the columns of each type, and how they are written where that is not plain."""

    groups: dict[str, list[str]] = {}
    for name, field in facts["schema"].items():
        categories = field.get("categories")
        details = [
            field.get("unit"),
            field.get("decimal") == "," and "decimal comma",
            field.get("date_format"),
            field.get("zone"),
            categories and f"{sum(map(bool, categories)):,} kept",
        ]
        said = ", ".join(filter(None, details))
        groups.setdefault(field["kind"], []).append(f"{name} ({said})" if said else name)
    for kind, names in groups.items():
        kind = "categories" if kind == "text" else kind if kind == "ignored" else f"{kind}s"
        yield f"{kind:<14} {files.listed(names, _MOST_NAMES, width=200)}"


def _is_for_tables(facts: dict[str, Any]) -> bool:
    return facts["method"] in CATALOG and CATALOG[facts["method"]].takes_tables


def _overview(facts: dict[str, Any]) -> Iterator[str]:
    idle = ("verbose", "warm_start", None if facts["cross_validated"] else "cv")
    parameters = {name: value for name, value in facts["parameters"].items() if name not in idle}
    size = files.counted(len(facts["feature_weights"]), "feature")
    share = facts["kept_share"]
    kept = "" if share is None else f", keeping {share:.1%} of the metric"
    entries = {
        "method": facts["method"],
        "parameters": assignments(parameters),
        "chosen by CV": assignments(facts["cross_validated"]),
        "solution": verdict(facts),
        "step gap on": facts["n_cases"] and files.counted(facts["n_cases"], "row"),
        "map": f"{size} to {files.counted(facts['n_components'], 'component')}{kept}",
        "clipped": facts["clipped_share"] and f"{facts['clipped_share']:.2%}, the indefinite part",
        "threshold": facts["threshold"] and f"{facts['threshold']:.6g}",
        "classes": files.listed(facts["classes"]),
        "labelled rows": facts["n_labelled_rows"],
    }
    return (f"{name:<14} {value}" for name, value in entries.items() if value)


def _weights(facts: dict[str, Any]) -> Iterator[str]:
    ranked = sorted(facts["feature_weights"].items(), key=lambda entry: -entry[1])
    if _is_for_tables(facts):
        yield "Each column's share of the squared distance:"
    else:
        yield "How far one standard deviation of a feature moves a row:"
    for name, weight in ranked[:_HEAVIEST]:
        bar = "#" * round(_BAR_WIDTH * weight / (ranked[0][1] or 1))
        yield f"{weight:9.3g}  {bar:<{_BAR_WIDTH}}  {'column ' * name.isdecimal()}{name}"
    if len(ranked) > _HEAVIEST:
        yield f"and {len(ranked) - _HEAVIEST:,} more; --json lists them all"
