"""What the commands that use a saved model share."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal

import typer

from certmetric import files
from certmetric.cli.data import ReaderOptions, read_data
from certmetric.cli.options import option

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file from `certmetric fit` or `model.save`.")
]


OnDrift = Annotated[
    Literal["error", "warn"] | None,
    option("Whether to stop (the default) or only warn if a column is unlike that in training."),
]


def remember_columns(model: Any, table: "files.Table") -> None:
    """Keep with the model what is needed to read its features from another file."""
    import numpy as np

    columns, read = table.columns, table.columns.schema or []
    if columns.named:
        model.feature_names_in_ = np.array(columns.feature_names, dtype=object)
    model.columns_ = {
        "features": list(columns.feature_names),
        "label": columns.label_name,
        "file": list(columns.file_columns),
        "means": columns.means,
        "options": columns.options,
    }
    # A table model was given typed values. How the file wrote them is known only here.
    model.schema_ = [
        own if own["kind"] == "ignored" else _with_spelling(own, field)
        for own, field in zip(getattr(model, "schema_", read), read, strict=True)
    ]


def _with_spelling(own: dict[str, Any], field: dict[str, Any]) -> dict[str, Any]:
    return own | {"missing": field["missing"]} if field["kind"] == "text" else field


def expected_columns(model: Any) -> "files.Expected":
    """Describe the columns that the model was fitted on, be that in Python or by `fit`."""
    named, kept = hasattr(model, "feature_names_in_"), getattr(model, "columns_", {})
    names = model.feature_names_in_ if named else range(1, model.n_features_in_ + 1)
    return files.Expected(
        feature_names=tuple(map(str, kept.get("features", names))),
        named=named,
        label_name=kept.get("label"),
        file_columns=tuple(kept.get("file", ())),
        means=kept.get("means"),
        schema=getattr(model, "schema_", None),
        options=kept.get("options", {}),
    )


def read_rows(
    model: Any, data: str, reading: ReaderOptions, on_drift: OnDrift
) -> tuple["files.Table", Any]:
    """Read DATA, and return it with its features in the form that the model takes."""
    from sklearn.base import is_regressor

    as_is, is_numeric = hasattr(model, "lifting_"), is_regressor(model)
    expected = expected_columns(model)
    if as_is:
        model.on_drift = on_drift or model.on_drift
        # The reader checks the units, and hands the model bare numbers.
        model.schema_ = [field | {"unit": ""} for field in model.schema_]
        given = {name: getattr(reading, name) or own for name, own in model._reading.items()}
        reading = replace(reading, **given)
    table = read_data(data, reading, expected, as_is=as_is, numeric_label=is_numeric)
    if expected.schema and not as_is and not getattr(model, "normalizes_", False):
        weights, action = model._feature_weights**2, on_drift or "error"
        files.check_drift(expected.feature_names, expected.schema, table.values, weights, action)
    if not as_is and not expected.named:
        return table, table.features
    names = getattr(model, "feature_names_in_", range(model.n_features_in_))
    return table, table.cells.set_axis(names, axis=1)


def label_texts(labels: Iterable[object]) -> Any:
    """Spell a model's classes as the reader spells a file's labels, in an array."""
    import numpy as np

    texts = [files.clean_text(each if isinstance(each, float) else str(each)) for each in labels]
    return np.array(texts, dtype=object)


def class_array(names: tuple[str, ...], *, minus_one_is_unlabelled: bool) -> Any:
    """Keep whole numbers as numbers, so that in Python the model's labels equal the user's."""
    import numpy as np

    whole = all(name.removeprefix("-").isdecimal() and len(name) < 19 for name in names)
    exact = whole and all(str(int(name)) == name for name in names)
    if exact and not (minus_one_is_unlabelled and "-1" in names):
        return np.array([int(name) for name in names])
    return np.array(names)
