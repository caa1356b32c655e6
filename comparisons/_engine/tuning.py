"""Fit candidates on the training rows, and choose among them on the validation rows."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from certmetric._numerics import Array, checks
from certmetric.comparisons._engine.protocol import Prepared, Protocol
from certmetric.comparisons._engine.recipe import PrincipalLMNN, Recipe
from certmetric.comparisons._engine.scores import Part, is_search, score_named
from certmetric.comparisons._engine.search import Search
from certmetric.problems import Status

# Under strong regularisation the objective hardly depends on the metric, so a looser gap lets
# a candidate score quite unlike its refit. S-RLMM's alternations are too dear for this one.
SEARCH_TOL = 1e-4
ALTERNATING_SEARCH_TOL = 1e-3

# On many rows, S-RLMM's hopeless candidates would take most of the time. So in a staged search
# each gets a trial of a few alternations, and is finished if it is then near the best score.
TRIAL_ABOVE_ROWS = 500
TRIAL_STEPS = 6
TRIAL_MARGIN = 0.01


class Choice(NamedTuple):
    """The outcome of tuning."""

    params: dict[str, Any]
    score: float
    n_fits: int
    seconds: float
    notes: tuple[str, ...]


def tune(
    recipe: Recipe, rows: Prepared, protocol: Protocol, seed: int, settled: Mapping[str, Any]
) -> Choice:
    """Choose the parameters that are not yet `settled`, by the protocol's first score."""
    began = time.perf_counter()
    judge = _Judge(recipe, rows.for_tuning(), protocol, seed)
    n_classes = len(np.unique(rows.train.codes))
    grid = {
        **recipe.grid_for(judge.n_rows, rows.train.X.shape[1], n_classes),
        **{name: (value,) for name, value in settled.items()},
    }
    search = Search(grid, recipe.start(grid), judge)
    (search.full if protocol.search == "full" else search.staged)()
    errors = list(search.errors.values())
    if not search.scores:
        raise errors[0]
    n_fits = len(search.scores) + len(errors)
    notes = [f"{len(errors)} of {n_fits} candidates failed: {one_line(e)}" for e in errors[:1]]
    best, seconds = search.best, time.perf_counter() - began
    return Choice(search.params(best), search.scores[best], n_fits, seconds, tuple(notes))


class _Judge:
    """Gives a candidate's validation score. certmetric's models are solved loosely, and warm."""

    def __init__(self, recipe: Recipe, rows: Prepared, protocol: Protocol, seed: int) -> None:
        self._recipe, self._rows, self._protocol, self._seed = recipe, rows, protocol, seed
        self.n_rows = len(rows.train.X) + (len(rows.pool) if recipe.semi_supervised else 0)
        self._last: Any = None
        self._best = -math.inf

    def __call__(self, params: dict[str, Any]) -> float:
        model = self._candidate(params)
        is_trial = (
            not self._recipe.is_convex
            and self._protocol.search == "staged"
            and self.n_rows > TRIAL_ABOVE_ROWS
            and model.max_iter is None
        )
        value = self._validated(model.set_params(max_iter=TRIAL_STEPS) if is_trial else model)
        if is_trial and model.status_ == Status.MAX_ITER and value >= self._best - TRIAL_MARGIN:
            value = self._validated(model.set_params(max_iter=None))
        self._best = max(self._best, value)
        return value

    def _candidate(self, params: dict[str, Any]) -> Any:
        recipe = self._recipe
        if not recipe.is_certified:
            return recipe.build(params, self._seed)
        # Where the problem is not convex, the start decides the answer, and the refit starts cold.
        if self._last is None or not recipe.is_convex:
            self._last = recipe.build(params, self._seed)
        tol = SEARCH_TOL if recipe.is_convex else ALTERNATING_SEARCH_TOL
        return self._last.set_params(**{"tol": tol, "warm_start": True, **params})

    def _validated(self, model: Any) -> float:
        fit(self._recipe, model, self._rows.final, self._rows.pool)
        score = scorer(self._recipe, model, self._rows, self._protocol.k, self._seed)
        return score(self._protocol.scores[0])


def short_cuts(recipe: Recipe, is_staged: bool) -> Iterator[str]:
    """Say, for a report, how the search of this method departs from the others'."""
    if recipe.pilot and (is_staged or recipe.solver):
        shared = " and ".join(recipe.pilot.grid)
        yield f"{recipe.title} takes {shared} from the search for {recipe.pilot.title}."
    if not recipe.is_convex:
        yield f"{recipe.title} is searched to a step gap of {ALTERNATING_SEARCH_TOL:g}."
    if is_staged and not recipe.is_convex:
        yield (
            f"On more than {TRIAL_ABOVE_ROWS} rows, a candidate of {recipe.title} is dropped if it "
            f"trails by over {100 * TRIAL_MARGIN:g} point after {TRIAL_STEPS} alternations."
        )
    if isinstance(recipe.transformer, PrincipalLMNN):
        yield "LMNN is solved on the training rows' first n_components principal axes."


def fit(recipe: Recipe, model: Any, known: Part, pool: Array) -> None:
    """Fit `model` on the labelled rows, and on the pool if it is semi-supervised."""
    # Copies, since a user's transformer may write to its input and the next method reads it.
    X, codes = known.X.copy(), known.codes.copy()
    if recipe.semi_supervised:
        X = np.vstack([X, pool])
        codes = np.concatenate([codes, np.full(len(pool), checks.UNLABELED)])
    model.fit(X, codes)


def scorer(recipe: Recipe, model: Any, rows: Prepared, k: int, seed: int) -> Callable[[str], float]:
    """Return a function from a score's name to the fitted model's score on the test rows."""
    images = cache(lambda: (mapped(model, rows.final), mapped(model, rows.test)))

    def score(name: str) -> float:
        if recipe.predicts and name in ("accuracy", "r2"):
            return float(model.score(rows.test.X, rows.test.codes))
        if rows.searches and is_search(name):
            corpus, queries = rows.searches[name[: name.rfind(" ") + 1]]
            return score_named(name).compute(mapped(model, corpus), mapped(model, queries), k, seed)
        return score_named(name).compute(*images(), k, seed)

    return score


def mapped(model: Any, part: Part) -> Part:
    """Return the rows in the learned space."""
    rows = model.transform(part.X.copy())
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    return Part(checks.finite_array("the output of transform", rows, ndim=2), part.codes)


def one_line(error: BaseException) -> str:
    """Word an error for a table."""
    return " ".join(f"{type(error).__name__}: {error}".split())
