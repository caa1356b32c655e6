"""One run: tune a method on one split, refit it, and score it on the test rows."""

import functools
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from certmetric._numerics import thread_pools
from certmetric.comparisons._engine import illustrate, tuning
from certmetric.comparisons._engine.fingerprint import fingerprint, versions
from certmetric.comparisons._engine.protocol import Case, Prepared, Protocol, prepare
from certmetric.comparisons._engine.recipe import Recipe
from certmetric.comparisons._engine.scores import Part
from certmetric.comparisons._engine.search import at_edge
from certmetric.estimators import EmbeddingMetric, MetricLearner
from certmetric.estimators._tables import TableLearner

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
    least_accuracy: float | None = None
    most_accuracy: float | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    tuning_seconds: float | None = None
    tuning_fits: int | None = None
    message: str = ""
    picture: dict[str, list[Any]] = field(default_factory=dict)
    traces: dict[str, list[list[float]]] = field(default_factory=dict)

    @classmethod
    def failure(cls, error: BaseException) -> "Run":
        return cls(status=FAILED, message=tuning.one_line(error))


def perform(task: Task) -> Run:
    """Do a task. A method that raises gives a failed run."""
    with _one_at_a_time, thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _perform(task)
        except Exception as error:
            return Run.failure(error)


def _perform(task: Task) -> Run:
    case, recipe = task.case, task.recipe
    rows, seed = _rows_for(task), case.random_state(task.split)
    choose = _remembered_choice if recipe.is_pilot else _choice
    choice = choose(Task.of(case, recipe, task.split))
    # From a cold start, so that the recorded parameters alone give this model and this time.
    solver = {"solver": recipe.solver} if recipe.solver else {}
    model = recipe.build({**choice.params, **solver}, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wall, cpu = time.perf_counter(), time.process_time()
        tuning.fit(recipe, model, rows.final, rows.pool)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    notes = [*choice.notes, *(str(warning.message) for warning in caught)]
    score = tuning.scorer(recipe, model, rows, case.protocol.k, seed)
    is_drawn = task.illustrate and recipe.has_metric
    return Run(
        **_proof(model),
        **_accuracy_of_optimum(model, rows.test, case.protocol),
        scores={name: score(name) for name in case.protocol.reported},
        validation_score=choice.score,
        params={name: plain(value) for name, value in choice.params.items()},
        at_edge=at_edge(recipe.grid, choice.params),
        seconds=wall,
        cpu_seconds=cpu,
        tuning_seconds=choice.seconds,
        tuning_fits=choice.n_fits,
        message=" ".join(dict.fromkeys(notes)),
        picture=_picture(task, tuning.mapped(model, rows.test)) if is_drawn else {},
        traces=illustrate.traces(model) if is_drawn and not recipe.predicts else {},
    )


def _choice(task: Task) -> tuning.Choice:
    case, recipe = task.case, task.recipe
    rows, seed = _rows_for(task), case.random_state(task.split)
    if recipe.pilot is None or not (recipe.solver or case.protocol.search == "staged"):
        return tuning.tune(recipe, rows, case.protocol, seed, {})
    first = _remembered_choice(Task.of(case, recipe.pilot, task.split))
    if first.params.keys() == recipe.grid.keys():
        return first
    second = tuning.tune(recipe, rows, case.protocol, seed, first.params)
    return second._replace(
        n_fits=first.n_fits + second.n_fits, seconds=first.seconds + second.seconds
    )


# Methods run split by split, so a few entries let them share the preparation and their pilots.
_remembered_choice = functools.lru_cache(maxsize=4)(_choice)
_prepared = functools.lru_cache(maxsize=2)(prepare)


def _rows_for(task: Task) -> Prepared:
    case, recipe = task.case, task.recipe
    is_raw = recipe.takes_tables or (recipe.takes_embeddings and isinstance(case.X, np.ndarray))
    return _prepared(case, task.split, as_given=is_raw and case.protocol.pca is None)


def _picture(task: Task, after: Part) -> dict[str, list[Any]]:
    codes = task.case.codes[task.case.split(task.split).test]
    before = _prepared(task.case, task.split, as_given=False).test.X
    return illustrate.picture(Part(before, codes), after)


def _proof(model: Any) -> dict[str, Any]:
    """Return the fit's certificate. A method without one has the status "uncertified"."""
    if not isinstance(model, MetricLearner | EmbeddingMetric | TableLearner):
        return {"status": "uncertified"}
    names = ("objective", "lower_bound", "gap", "step_gap", "status")
    return {name: getattr(model, f"{name}_") for name in names}


def _accuracy_of_optimum(model: Any, test: Part, protocol: Protocol) -> dict[str, Any]:
    """Bound the exact optimum's accuracy: each row that is not settled may go either way."""
    if isinstance(model, MetricLearner) and not protocol.is_regression:
        # An objective on rows of its own settles nothing.
        with suppress(ValueError):
            if (settled := model.settled(test.X, n_neighbors=protocol.k)).any():
                is_right = model.predict(test.X, n_neighbors=protocol.k) == test.codes
                least, most = (is_right & settled).mean(), (is_right | ~settled).mean()
                return {"least_accuracy": float(least), "most_accuracy": float(most)}
    return {}


def plain(value: Any) -> Any:
    """Return a parameter's value as JSON can hold it."""
    return value if value is None or isinstance(value, str | int | float) else repr(value)
