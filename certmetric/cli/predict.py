"""`certmetric predict`."""

import warnings
from typing import Annotated, Any

import certmetric
from certmetric import files
from certmetric.cli.data import Data, ReaderOptions, labelled
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_csv_output
from certmetric.cli.models import Model, OnDrift, label_texts, read_rows
from certmetric.cli.options import CsvOut, Force, option
from certmetric.cli.output import emit_csv


def predict(
    model: Model,
    data: Data,
    reading: ReaderOptions,
    out: CsvOut = None,
    k: Annotated[
        int | None,
        option(
            "How many neighbours vote; 3 by default. For tables and embeddings, all do.", "N", min=1
        ),
    ] = None,
    on_drift: OnDrift = None,
    force: Force = False,
) -> None:
    """Predict rows' labels from their nearest training rows under the learned distance."""
    check_csv_output(out, Kind.PREDICTIONS, model, data, force=force)
    learner = certmetric.load(model)
    table, rows = read_rows(learner, data, reading, on_drift)
    voters = {} if k is None or hasattr(learner, "lifting_") else {"n_neighbors": k}
    predicted = learner.predict(rows, **voters)
    if has_classes := hasattr(learner, "classes_"):
        predicted = label_texts(predicted)
    columns = {"row": table.row_numbers, "predicted": predicted}
    if table.label_name is not None:
        columns["actual"] = table.labels
    if (known := labelled(table)).any():
        if has_classes:
            _report_accuracy(predicted[known], table.labels[known], label_texts(learner.classes_))
        elif table.targets is not None:
            _report_errors(predicted[known], table.targets[known])
    emit_csv(out, columns, columns.values())


def _report_errors(predicted: Any, actual: Any) -> None:
    error, variance = ((predicted - actual) ** 2).mean(), actual.var()
    explained = f"R² {1 - error / variance:.3f}, " if variance else ""
    rows = files.counted(len(actual), "row")
    tell(f"{explained}root mean squared error {error**0.5:.4g} on {rows} with a target")


def _report_accuracy(predicted: Any, actual: Any, classes: Any) -> None:
    if unknown := sorted(set(actual) - set(classes)):
        warnings.warn(f"the model has no class {files.listed(unknown)}", stacklevel=1)
    is_right, rows = predicted == actual, files.counted(len(actual), "labelled row")
    tell(f"accuracy {is_right.mean():.1%}: {is_right.sum():,} of {rows}")
