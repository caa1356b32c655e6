"""`certmetric predict`."""

import warnings
from collections.abc import Iterable
from typing import Annotated

import typer

from certmetric.cli.data import Data, ReaderOptions
from certmetric.cli.errors import tell
from certmetric.cli.models import Model, label_text, read_rows
from certmetric.cli.output import CsvOut, check_csv_output, emit_csv


def predict(
    model: Model,
    data: Data,
    reading: ReaderOptions,
    out: CsvOut = None,
    k: Annotated[int, typer.Option(min=1, metavar="N", help="How many neighbours vote.")] = 3,
) -> None:
    """Classify rows by their nearest training rows under the learned distance."""
    from certmetric import load

    check_csv_output(out, model, data)
    learner = load(model)
    table, rows = read_rows(learner, data, reading)
    predicted = [label_text(label) for label in learner.predict(rows, n_neighbors=k)]
    columns = {"row": table.row_numbers.tolist(), "predicted": predicted}
    if table.label_name is not None:
        columns["actual"] = table.labels.tolist()
        _report_accuracy(predicted, columns["actual"], set(map(label_text, learner.classes_)))
    emit_csv(out, columns, zip(*columns.values(), strict=True))


def _report_accuracy(predicted: list[str], actual: Iterable[str | None], known: set[str]) -> None:
    from certmetric.files.raw import counted, listed

    pairs = [(p, a) for p, a in zip(predicted, actual, strict=True) if a is not None]
    if unknown := sorted({label for _, label in pairs} - known):
        warnings.warn(f"the model has no class {listed(unknown)}", stacklevel=1)
    if pairs:
        right = sum(guess == label for guess, label in pairs)
        tell(
            f"accuracy {right / len(pairs):.1%}: {right:,} of {counted(len(pairs), 'labelled row')}"
        )
