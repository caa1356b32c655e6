"""A problem as named arrays: the part that problem files and proof files share."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from certmetric._catalog import CATALOG, spec_of
from certmetric._formats import closed_forms, compositions
from certmetric._formats.fields import Fields, Record, without_none
from certmetric._formats.presets import SOURCES, contradiction
from certmetric._formats.released import upgrade
from certmetric._model import Params
from certmetric._numerics import checks
from certmetric._operators import Rows
from certmetric.problems import Problem

# Each form's writer takes a problem and whether to list every hinge. Its reader builds it again.
_FORMS: dict[str, tuple[Callable[[Any, bool], Record], Callable[..., Problem]]] = {
    "terms": (compositions.write_terms, compositions.read_terms),
    "semi_supervised": (compositions.write_semi_supervised, compositions.read_semi_supervised),
    "volume": (closed_forms.write_volume, closed_forms.read_volume),
    "discriminant": (closed_forms.write_discriminant, closed_forms.read_discriminant),
}

# Stored only to show where a problem's matrices came from.
_NOT_DEFINING = {"chunks", "edges", "labels"}

# Parameters that a builder notes, though it has no argument of their name.
_DERIVED = {"n_bases", "domain"}


def write_statement(problem: Problem, *, listed: bool = False) -> Record:
    """Return the arrays that define `problem`. With `listed`, no rule stands in for hinges."""
    params = without_none(problem.params)
    named = {"method": problem.method, "X": problem.X, "parameters": ",".join(params)}
    return named | params | _terms(problem, listed)


def read_statement(fields: Fields) -> tuple[Problem, bool]:
    """Return the problem, and whether its method builds just that from its rows and labels."""
    spec = spec_of(fields.text("method"))
    X = checks.data_matrix(fields.floats("X", None, None))
    params = _params(fields)
    if fields.version < 3:
        upgrade(fields, spec.name)
    _, read = _FORMS[spec.form]
    stated = read(fields, Rows.of(X), method=spec.name, params=params)
    implied = _rebuilt(stated, _labels(fields, len(X)))
    if implied is None or _difference(stated, implied):
        return stated, False
    return (stated if "domain_subspace" in fields else implied), True


def require_consistent(problem: Problem, fields: Fields) -> None:
    """Refuse a method's name or parameters if they contradict the stored terms."""
    method, params = problem.method, _params(fields)
    known = {*_accepted(method), *_DERIVED} - {"X", "y"} if method in CATALOG else set()
    if unknown := params.keys() - known:
        raise ValueError(f"{method} has no parameter {min(unknown):.80}")
    terms = _terms(problem)
    try:
        name = contradiction(method, params, terms)
    except (KeyError, TypeError):
        name = "parameters"
    if (count := len(terms.get("domain_vectors", ()))) != params.get("n_bases", count):
        name = "n_bases"
    if method == "lmnn" and getattr(problem, "whitening", None) is None:
        raise ValueError("lmnn must pull every hinge's row and target together, with margins of 1")
    sources = {key: terms[key] for key in SOURCES if key in terms and "triplets" not in terms}
    if name is None and sources and all(map(np.size, sources.values())):
        rebuilt = _rebuilt(problem, sources | _labels(fields, len(problem.X)))
        name = "parameters" if rebuilt is None else _difference(problem, rebuilt)
    if name is not None:
        raise ValueError(
            f"the file names {method}, but that method and its stored parameters contradict its "
            f'terms, at {name}. Terms of your own have the method "custom"'
        )


def _params(fields: Fields) -> Params:
    names = filter(None, fields.text("parameters").split(","))
    return Params(**{name: fields.scalar(name) for name in names})


def _terms(problem: Problem, listed: bool = False) -> Record:
    write, _ = _FORMS[spec_of(problem.method).form]
    return without_none(write(problem, listed))


def _accepted(method: str) -> Any:
    return inspect.signature(CATALOG[method].builder).parameters


def _labels(fields: Fields, n: int) -> Record:
    """Return the stored labels or chunklets, as a builder's argument."""
    for name, argument in (("chunks", "chunks"), ("loss0_labels", "y"), ("labels", "y")):
        if name in fields:
            return {argument: fields.integers(name, n, low=-1, high=n)}
    return {}


def _rebuilt(stated: Problem, data: Record) -> Problem | None:
    """Build the method's problem from `data`, with the stored rows, parameters and matrices."""
    if stated.method not in CATALOG or not data:
        return None
    terms = _terms(stated)
    given = {"bases": terms.get("domain_vectors"), "prior": terms.get("regulariser0_prior")}
    # Nothing is drawn again, and a .mat file holds this count as a float.
    given |= {**stated.params, "n_pairs": None}
    given |= data | {"diagonal": terms.get("domain") == "diagonal"}
    if "chunks" in data:
        given.pop("chunk_size", None)
    if "bounds" in data:
        # ITML's stored weights hold γ already.
        given["slack_weight"] = 1.0
    arguments = {name: given[name] for name in given.keys() & _accepted(stated.method)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            built: Problem = CATALOG[stated.method].builder(stated.X, **arguments)
    except (TypeError, ValueError):
        return None
    return built


def _difference(stated: Problem, built: Problem) -> str | None:
    """Name an array in which two problems differ by more than two machines' rounding."""
    found, wanted = _terms(stated), _terms(built)
    if "triplets" in found:
        # Before version 3, empty lists of hinges stood where the sources do.
        wanted = {name: value for name, value in found.items() if not np.size(value)} | wanted
    for name in sorted(found.keys() | (wanted.keys() - _NOT_DEFINING)):
        first, second = (np.asarray(record.get(name, np.nan)) for record in (found, wanted))
        if name == "domain_subspace" and first.shape == second.shape:
            own, other = (vars(problem)["domain"].subspace for problem in (stated, built))
            is_same = np.allclose(own.outside(other.axes), 0.0, atol=1e-6)
        elif first.shape != second.shape or first.dtype.kind != "f" or second.dtype.kind != "f":
            # NumPy 2.0's array_equal raises for a number beside a text.
            is_same = first.shape == second.shape and bool(np.all(first == second))
        elif first.ndim == 2 and np.array_equal(first, first.T):
            scale = np.sqrt(np.abs(first.diagonal()))
            is_same = np.allclose(first, second, rtol=1e-12, atol=1e-12 * np.outer(scale, scale))
        else:
            is_same = np.allclose(first, second, rtol=1e-3 if "slack" in name else 1e-12, atol=0.0)
        if not is_same:
            return name
    return None
