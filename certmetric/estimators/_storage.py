"""Model files, and the state that an estimator pickles. See docs/model-files.md."""

import json
import os
import warnings
from numbers import Integral
from typing import Any

import numpy as np

import certmetric
from certmetric._atomic import atomic_writer
from certmetric._catalog import COMPOSED, FITTED
from certmetric.estimators._consistency import check_attributes
from certmetric.estimators._encoding import Arrays, decode, encode
from certmetric.estimators._kept import KeptSolution
from certmetric.estimators._learned import LearnedDistance
from certmetric.estimators._tables import TableLearner
from certmetric.files import DATE, TEXT, damage_reported, errors_naming, parse_npz, read_bytes
from certmetric.problems import Solution

FORMAT = "certmetric model"
# Version 3 holds a table, or a model that normalises. Any other is written as version 1, which
# release 0.1.0 reads.
VERSION = 3
# These hold the training data and the multipliers, which are a proof file's business.
_NOT_STORED = ("problem_", "solution_")
# How the names begin of the attributes that have an entry for each training row.
_OF_ROWS = ("neighbor", "is_labeled_", "unlabeled_rows_", "row_numbers_")
_METHODS = {**FITTED, COMPOSED.name: COMPOSED}


def save_model(model: LearnedDistance, path: str | os.PathLike[str], training_rows: bool) -> None:
    """Write a fitted estimator to exactly `path`, atomically."""
    fitted = {name: value for name, value in vars(model).items() if _is_stored(name)}
    if not training_rows:
        # Classes can name people, and serve only the rows. Those of pairs serve the threshold.
        of_rows = (*_OF_ROWS, "classes_") if "neighbors_" in fitted else _OF_ROWS
        fitted = {name: value for name, value in fitted.items() if not name.startswith(of_rows)}
    arrays: Arrays = {}
    header = {
        **_format(model),
        "method": method_name(model),
        "parameters": {k: encode(v, k, arrays) for k, v in _parameters(model).items()},
        "fitted": {k: encode(v, k, arrays) for k, v in fitted.items()},
    }
    arrays["header"] = np.array(json.dumps(header, allow_nan=False))
    with atomic_writer(path) as stream:
        np.savez_compressed(stream, **arrays)  # type: ignore[arg-type]


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``model.save`` or ``certmetric fit`` wrote. Nothing is unpickled.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. It lacks only `problem_` and `solution_`.

    Raises
    ------
    ValueError
        If the file is no model file, is damaged, or needs a newer release.
    OSError
        If the file cannot be opened.
    """
    with errors_naming(path):
        arrays = parse_npz(read_bytes(path), "model file")
        header = _read_header(arrays)
        with damage_reported("model file"):
            spec = _METHODS.get(header["method"])
            parameters = {k: decode(v, arrays) for k, v in header["parameters"].items()}
        if spec is None:
            raise _too_new(header, f"the method {header['method']!r}")
        model = getattr(certmetric, spec.estimator)()
        if unknown := sorted(set(parameters) - set(model.get_params())):
            raise _too_new(header, f"the parameter {unknown[0]!r}")
        with damage_reported("model file"):
            fitted = {k: decode(v, arrays) for k, v in header["fitted"].items() if _is_stored(k)}
            vars(model).update(parameters | _with_schema(fitted))
            check_attributes(model)
    return model


def pickled(model: LearnedDistance, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes, with the solution and its problem as the data of a proof."""
    from certmetric._formats import solution_data

    state, solution = attributes | {"_format": _format(model)}, attributes.get("solution_")
    problem: object
    if isinstance(solution, KeptSolution):
        state["_proof"], problem = solution.data, solution
    elif isinstance(solution, Solution):
        arguments = getattr(model, "_step_arguments", None)
        state["_proof"], problem = solution_data(solution, arguments), solution.problem
    else:
        return state
    del state["solution_"]
    if state.get("problem_") is problem:
        del state["problem_"]
    return state


def unpickled(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `pickled`, also for a release that pickled the attributes as they were."""
    if "_format" not in state:
        from certmetric.estimators._migration import migrated

        state = migrated(state)
    attributes = dict(_with_schema(state))
    header, proof = attributes.pop("_format"), attributes.pop("_proof", None)
    if header["version"] > VERSION:
        raise _too_new(header, f"format version {header['version']}")
    if proof is None:
        return attributes
    return dict.fromkeys(_NOT_STORED, KeptSolution(proof)) | attributes


def _with_schema(fitted: dict[str, Any]) -> dict[str, Any]:
    """Give a table model of format version 2 a schema, from its lifts. Its dates were in UTC."""
    if "lifting_" not in fitted or "schema_" in fitted:
        return fitted
    schema = [{"kind": lift["kind"]} for lift in fitted["lifting_"]]
    for field, lift in zip(schema, fitted["lifting_"], strict=True):
        field |= {"categories": lift["categories"]} if lift["kind"] == TEXT else {}
        field |= {"zone": "UTC"} if lift["kind"] == DATE else {}
    return fitted | {"schema_": schema}


def _format(model: LearnedDistance) -> dict[str, Any]:
    is_linear = not (isinstance(model, TableLearner) or getattr(model, "normalizes_", False))
    version = 1 if is_linear else VERSION
    return {"format": FORMAT, "version": version, "written_by": certmetric.__version__}


def method_name(model: LearnedDistance) -> str:
    """Return the name under which the model's class is stored."""
    for name, spec in _METHODS.items():
        if type(model) is getattr(certmetric, spec.estimator):
            return name
    raise ValueError(
        f"cannot save a {type(model).__name__}: a model file names one of certmetric's own "
        "estimators, so a subclass would not come back as itself"
    )


def _is_stored(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name not in _NOT_STORED


def _parameters(model: LearnedDistance) -> dict[str, Any]:
    """Return those that a file can hold. The others matter only to a new fit."""
    parameters: dict[str, Any] = model.get_params(deep=False)
    # A function is code, which no model file holds.
    parameters.pop("objective", None)
    left_out = {}
    for name, value in parameters.items():
        try:
            encode(value, name, {})
        except ValueError:
            left_out[name] = "is or contains a Python object"
    if not isinstance(parameters.get("cv", 0), Integral):
        left_out["cv"] = "is a splitter or a list of splits"
    for name, cause in left_out.items():
        warnings.warn(
            f"{name} {cause}, which a model file does not hold. The loaded model is the same, "
            f"but fitting it again will use the default {name}.",
            stacklevel=4,
        )
        del parameters[name]
    return parameters


def _read_header(arrays: Arrays) -> dict[str, Any]:
    if "header" not in arrays or arrays["header"].dtype.kind != "U":
        raise ValueError("this is no model file: it has arrays, but not a model's header")
    with damage_reported("model file"):
        header: dict[str, Any] = json.loads(arrays["header"].item())
        kind, version = header.get("format"), header.get("version")
    if kind != FORMAT:
        raise ValueError(f"this is no model file: its header says {kind!r}")
    if not isinstance(version, int) or version < 1:
        raise ValueError("the model file is damaged: it has no valid version")
    if version > VERSION:
        raise _too_new(header, f"format version {version}")
    return header


def _too_new(header: dict[str, Any], unknown: str) -> ValueError:
    return ValueError(
        f"it was written by certmetric {header.get('written_by')} with {unknown}, which "
        f"certmetric {certmetric.__version__} does not know; upgrade certmetric"
    )
