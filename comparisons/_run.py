"""One run: tune a method on one split, refit it, and score it on the test rows."""

import functools
import threading
import time
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from certmetric.comparisons import _illustrate
from certmetric.comparisons._fingerprint import fingerprint, versions
from certmetric.comparisons._protocol import Case, Part, Prepared, Protocol, prepare
from certmetric.comparisons._recipe import Recipe
from certmetric.comparisons._scores import SCORES
from certmetric.comparisons._search import Search, at_edge
from certmetric.problems import _checks

SEARCH_TOL = 1e-3
FAILED = "failed"

# Warning filters and BLAS limits belong to the process, and a Dask worker has several threads.
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Task:
    """One method on one split. Tasks with the same `key` give the same run."""

    key: str
    case: Case = field(compare=False)
    recipe: Recipe = field(compare=False)
    split: int = field(compare=False)
    illustrate: bool = field(compare=False)

    @classmethod
    def of(cls, case: Case, recipe: Recipe, split: int, *, illustrate: bool = False) -> "Task":
        settings = asdict(case.protocol)
        key = fingerprint((versions(), case.digest, settings, recipe.digest, split, illustrate))
        return cls(key, case, recipe, split, illustrate)


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a task found, in JSON's types. docs/comparisons.md describes each field."""

    status: str
    scores: dict[str, float] = field(default_factory=dict)
    validation_score: float | None = None
    params: dict[str, Any] = field(default_factory=dict)
    at_edge: list[str] = field(default_factory=list)
    objective: float | None = None
    lower_bound: float | None = None
    gap: float | None = None
    step_gap: float | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    tuning_seconds: float | None = None
    tuning_fits: int | None = None
    message: str = ""
    picture: dict[str, list[Any]] = field(default_factory=dict)
    traces: dict[str, list[list[float]]] = field(default_factory=dict)

    @classmethod
    def failure(cls, error: BaseException) -> "Run":
        return cls(status=FAILED, message=_one_line(error))


class Choice(NamedTuple):
    """The outcome of tuning."""

    params: dict[str, Any]
    score: float
    n_fits: int
    seconds: float
    notes: tuple[str, ...]


def perform(task: Task) -> Run:
    """Do a task. A method that raises gives a failed run."""
    with _one_at_a_time, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _perform(task)
        except Exception as error:
            return Run.failure(error)


def _perform(task: Task) -> Run:
    case, recipe = task.case, task.recipe
    rows, seed = _prepared(case, task.split), case.random_state(task.split)
    choice = _tuned(Task.of(case, recipe, task.split))
    # From a cold start, so that the recorded parameters alone give this model and this time.
    model = recipe.build(
        {**choice.params, **({"solver": recipe.solver} if recipe.solver else {})}, seed
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wall, cpu = time.perf_counter(), time.process_time()
        _fit(recipe, model, rows.final, rows.pool)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    notes = [*choice.notes, *(str(warning.message) for warning in caught)]
    run = Run(
        **_proof(model),
        scores={
            name: _score(name, model, rows.final, rows.test, case.protocol, seed)
            for name in case.protocol.reported
        },
        validation_score=choice.score,
        params={name: plain(value) for name, value in choice.params.items()},
        at_edge=at_edge(recipe.grid, choice.params, recipe.rank and "n_components"),
        seconds=wall,
        cpu_seconds=cpu,
        tuning_seconds=choice.seconds,
        tuning_fits=choice.n_fits,
        message=" ".join(dict.fromkeys(notes)),
    )
    if not task.illustrate:
        return run
    after = _mapped(model, rows.test) if hasattr(model, "transform") else None
    return replace(
        run, picture=_illustrate.picture(rows.test, after), traces=_illustrate.traces(model)
    )


# Methods run split by split, so a few entries let them share the preparation and their pilots.
@functools.lru_cache(maxsize=1)
def _prepared(case: Case, split: int) -> Prepared:
    return prepare(case, case.split(split))


@functools.lru_cache(maxsize=16)
def _tuned(task: Task) -> Choice:
    case, recipe = task.case, task.recipe
    rows, seed = _prepared(case, task.split), case.random_state(task.split)
    if recipe.pilot is None or not (recipe.solver or case.protocol.search == "staged"):
        return tune(recipe, rows, case.protocol, seed)
    first = _tuned(Task.of(case, recipe.pilot, task.split))
    if first.params.keys() == recipe.grid.keys():
        return first
    second = tune(recipe, rows, case.protocol, seed, settled=first.params)
    return second._replace(
        n_fits=first.n_fits + second.n_fits, seconds=first.seconds + second.seconds
    )


def tune(
    recipe: Recipe,
    rows: Prepared,
    protocol: Protocol,
    seed: int,
    settled: Mapping[str, Any] | None = None,
) -> Choice:
    """Choose the parameters that are not yet `settled`, by the protocol's first score."""
    began = time.perf_counter()
    n_classes = len(np.unique(rows.train.codes))
    grid = {
        **recipe.grid_for(len(rows.train.X), rows.train.X.shape[1], n_classes),
        **{name: (value,) for name, value in (settled or {}).items()},
    }
    warm: dict[str, Any] = {}

    def score(params: dict[str, Any]) -> float:
        model = _candidate(recipe, params, seed, warm)
        _fit(recipe, model, rows.train, rows.pool)
        return _score(protocol.scores[0], model, rows.train, rows.validation, protocol, seed)

    search = Search(grid, recipe.start(grid), score)
    search.full() if protocol.search == "full" else search.staged()
    errors = list(search.errors.values())
    if not search.scores:
        raise errors[0]
    n_fits = len(search.scores) + len(errors)
    notes = (
        (f"{len(errors)} of {n_fits} candidates failed: {_one_line(errors[0])}",) if errors else ()
    )
    seconds = time.perf_counter() - began
    return Choice(search.params(search.best), search.scores[search.best], n_fits, seconds, notes)


def _candidate(recipe: Recipe, params: dict[str, Any], seed: int, warm: dict[str, Any]) -> Any:
    """Return the model to try: where it can, the last one that had the same shape."""
    if not recipe.is_certified:
        return recipe.build(params, seed)
    shape = repr([params.get(name) for name in ("bases", "n_components")])
    model = warm.get(shape)
    # Where the problem is not convex, the start decides the answer, and the refit starts cold.
    if model is None or getattr(model, "step_gap_", None) is not None:
        model = warm[shape] = recipe.build(params, seed)
    loose = {"tol": SEARCH_TOL, "warm_start": True}
    return model.set_params(
        **{**{k: v for k, v in loose.items() if k in model.get_params()}, **params}
    )


def _fit(recipe: Recipe, model: Any, known: Part, pool: Any) -> None:
    # Copies, since a user's transformer may write to its input and the next method reads it.
    X, codes = known.X.copy(), known.codes.copy()
    if recipe.semi_supervised:
        X = np.vstack([X, pool])
        codes = np.concatenate([codes, np.full(len(pool), _checks.UNLABELED)])
    model.fit(X, codes)


def _mapped(model: Any, part: Part) -> Part:
    rows = model.transform(part.X.copy())
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    return Part(_checks.finite_array("the output of transform", rows, ndim=2), part.codes)


def _score(
    name: str, model: Any, known: Part, held_out: Part, protocol: Protocol, seed: int
) -> float:
    if hasattr(model, "transform"):
        return SCORES[name].compute(
            _mapped(model, known), _mapped(model, held_out), protocol.k, seed
        )
    if name != "accuracy":
        raise ValueError(f"it learns no single space in which to take the {SCORES[name].title}")
    return float(np.mean(model.predict(held_out.X, n_neighbors=protocol.k) == held_out.codes))


def _proof(model: Any) -> dict[str, Any]:
    """Return the fit's certificate. A method without one has the status "uncertified"."""
    if not hasattr(model, "lower_bound_"):
        return {"status": "uncertified"}
    figures = {
        name: getattr(model, f"{name}_", None)
        for name in ("objective", "lower_bound", "gap", "step_gap")
    }
    return {
        "status": str(getattr(model, "status_", "uncertified")),
        **{name: float(value) for name, value in figures.items() if value is not None},
    }


def plain(value: Any) -> Any:
    """Return a parameter's value as JSON can hold it."""
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def _one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
