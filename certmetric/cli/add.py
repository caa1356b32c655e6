"""`certmetric add`."""

from copy import copy

import certmetric
from certmetric import files
from certmetric.cli.data import Data, ReaderOptions, labelled, tell_left_out
from certmetric.cli.errors import tell
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.models import Model, OnDrift, class_array, label_texts, read_rows
from certmetric.cli.options import Force, ModelOut


def add(
    model: Model,
    data: Data,
    out: ModelOut,
    reading: ReaderOptions,
    on_drift: OnDrift = None,
    force: Force = False,
) -> None:
    """Add labelled rows to a model, also of new classes, without learning the metric again."""
    check_output(out, Kind.MODEL, model, data, force=force)
    learner = certmetric.load(model)
    # Reading adapts a table model to this file, which must not be saved.
    reader = copy(learner)
    table, rows = read_rows(reader, data, reading, on_drift)
    known = labelled(table)
    if not known.any():
        raise ValueError(f"{data}: no row has a label; check --label")
    tell_left_out(known)
    if table.targets is not None:
        y = table.targets[known]
    else:
        old = label_texts(learner.classes_) if hasattr(learner, "neighbors_") else []
        names = (*old, *table.labels[known])
        spelled = class_array(names, minus_one_is_unlabelled=learner.semi_supervised)
        reader.classes_, y = spelled[: len(old)], spelled[len(old) :]
        if new := sorted(set(table.classes) - set(old)):
            tell(f"new classes: {files.listed(new)}")
    reader.add_rows(rows[known], y)
    vars(reader).update({k: v for k, v in vars(learner).items() if k in ("schema_", "on_drift")})
    reader.save(out)
    total = files.counted(len(reader.neighbors_), "labelled row")
    tell(f"wrote {out}, with {total}, transformed but recoverable; {len(y):,} are new")
