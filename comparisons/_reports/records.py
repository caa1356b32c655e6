"""A study as flat rows for runs.csv, and its seeds and versions for the manifest."""

import json
import os
import platform
from dataclasses import asdict
from typing import Any

from certmetric.comparisons._engine import Study, plain, versions

_ALWAYS_LISTED = ("accuracy", "ari", "map")
_COPIED = ("objective", "lower_bound", "gap", "step_gap", "status", "seconds", "cpu_seconds")
_TUNING = ("validation_score", "tuning_fits", "tuning_seconds")


def score_columns(study: Study) -> list[str]:
    """Return the scores that every runs.csv has a column for, and any others that were taken."""
    taken = (score for cell in study for score in cell.case.protocol.reported)
    return list(dict.fromkeys([*_ALWAYS_LISTED, *taken]))


def rows(study: Study) -> list[dict[str, Any]]:
    """Return one row for each data set, method and split."""
    scores = score_columns(study)
    return [
        {
            "dataset": cell.case.name,
            "method": cell.recipe.name,
            "split": split,
            **{score: run.scores.get(score) for score in scores},
            **{name: getattr(run, name) for name in _COPIED},
            "params": json.dumps(run.params, ensure_ascii=False),
            "at_edge": " ".join(run.at_edge),
            **{name: getattr(run, name) for name in _TUNING},
            "random_state": cell.case.random_state(split),
            "transductive": cell.case.protocol.transductive,
            "message": run.message,
            "least_accuracy": run.least_accuracy,
            "most_accuracy": run.most_accuracy,
        }
        for cell in study
        for split, run in enumerate(cell.runs)
    ]


def environment() -> dict[str, str]:
    """Return the versions, and the kind of machine that wrote the results."""
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return {**versions(), "machine": machine}


def manifest(study: Study) -> dict[str, Any]:
    """Return what is needed to repeat a study."""
    datasets = {
        case.name: {
            "shape": case.X.shape,
            "digest": case.digest,
            "protocol": asdict(case.protocol),
            "splits": {cell.recipe.name: cell.n_splits for cell in cells},
        }
        for case, cells in study.by_case().items()
    }
    grids = {
        cell.recipe.name: {name: [*map(plain, values)] for name, values in cell.recipe.grid.items()}
        for cell in study
    }
    return {
        "versions": environment(),
        "datasets": datasets,
        "unavailable": list(study.unavailable),
        "grids": grids,
    }
