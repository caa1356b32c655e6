"""What the commands that use a saved model share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from certmetric.cli.data import ReaderOptions, read_data

if TYPE_CHECKING:
    from certmetric.estimators import MetricLearner
    from certmetric.files.matching import Expected
    from certmetric.files.table import Table

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file from `certmetric fit` or `model.save`.")
]


def remember_columns(model: "MetricLearner", table: "Table") -> None:
    """Keep with the model what is needed to find its features in another file."""
    import numpy as np

    if table.has_header:
        model.feature_names_in_ = np.array(table.feature_names, dtype=object)
    model.columns_ = {
        "features": list(table.feature_names),
        "label": table.label_name,
        "file": list(table.file_columns),
        "means": table.features.mean(axis=0),
    }


def expected_columns(model: "MetricLearner") -> "Expected":
    """Describe the columns that the model was fitted on, be that in Python or by `fit`."""
    from certmetric.files.matching import Expected

    named = hasattr(model, "feature_names_in_")
    if columns := getattr(model, "columns_", None):
        features, file = tuple(columns["features"]), tuple(columns["file"])
        return Expected(features, named, columns["label"], file, columns["means"])
    names = model.feature_names_in_ if named else range(1, model.n_features_in_ + 1)
    return Expected(tuple(map(str, names)), named)


def read_rows(model: "MetricLearner", data: str, reading: ReaderOptions) -> tuple["Table", Any]:
    """Read DATA, and return it with its features in the form that the model takes."""
    import pandas as pd

    table = read_data(data, reading, expected_columns(model))
    if not hasattr(model, "feature_names_in_"):
        return table, table.features
    return table, pd.DataFrame(table.features, columns=model.feature_names_in_, copy=False)


def label_text(label: object) -> str:
    """Spell a model's class as the reader spells a file's label."""
    from certmetric.files.cells import clean_text

    return clean_text(label if isinstance(label, float) else str(label))
