"""Objectives written from terms: against the RLMM preset, against CVXPY, and as they grow."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from certmetric import RLMM, CustomMetric, fast, problems
from certmetric import terms as t
from certmetric._numerics import Array, Indices
from certmetric._parts import Distances, Regulariser
from certmetric.comparisons._bench.scale import named_rows
from certmetric.comparisons._bench.speed import Build, race, solved, training_rows
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.comparisons._bench.whole_fit import whole_fit
from certmetric.estimators import Scaling
from certmetric.problems import Problem

# CVXPY is stopped at this many times our time.
_ENOUGH = 250
_SHORT, _LONG = 50_000, 500_000


def isolet(options: Options) -> Iterator[Measurement]:
    X, y = training_rows("isolet1")
    preset = solved(partial(problems.rlmm, X, y))[0]
    hinged: dict[str, Build] = {
        "hinges, trace": partial(_hinges, X, y, t.trace(1)),
        "hinges, logdet": partial(_hinges, X, y, t.logdet(1)),
        "hinges, frobenius, l1": partial(_hinges, X, y, t.frobenius(1), t.l1(0.1)),
    }
    smooth: dict[str, Build] = {
        "squared hinges, frobenius": partial(_squared_hinges, X, y),
        "the manual's objective": partial(_own_objective, X, y),
    }
    for name, build in {**smooth, **hinged}.items():
        row = race(build, f"{name}, Isolet split", options, enough=_ENOUGH)
        yield row._replace(notes=f"{row.notes}; {row.seconds / preset:.1f} times RLMM's time")
    for name, build in hinged.items():
        seconds, found = solved(build, "admm")
        yield Measurement(f"{name}, Isolet split, admm", seconds, notes=f"gap {found.gap:.1e}")


def letter(options: Options) -> Iterator[Measurement]:
    data = named_rows("letter")
    preset = whole_fit("RLMM, letter", RLMM(tol=1e-3), *data)
    objectives = {"the manual's objective": _own_objective, "hinge, logistic, l1": _mixed}
    for name, objective in objectives.items():
        own = whole_fit(f"{name}, letter", CustomMetric(objective, tol=1e-3), *data)
        yield own._replace(baseline="RLMM", baseline_seconds=preset.seconds)


def long_lists(options: Options) -> Iterator[Measurement]:
    """Each time includes building the problem, from random pairs or triplets among 5,000 rows."""
    raw, y = named_rows("letter", 5_000)
    X = Scaling.fit(raw, "minmax").apply(raw)
    for name, pose in (("the manual's objective", _on_pairs), ("LMNN", _on_triplets)):
        short, long = (_best_time(pose(X, y, count)) for count in (_SHORT, _LONG))
        yield Measurement(f"{name}, a list of {_SHORT:,}", short, f"a list of {_LONG:,}", long)


def _best_time(build: Build) -> float:
    return timed(lambda: fast.solve(build()), 3)[0]


def _on_pairs(X: Array, y: Indices, count: int) -> Build:
    pairs = np.random.default_rng(0).integers(len(X), size=(count, 2))
    is_same = y[pairs[:, 0]] == y[pairs[:, 1]]
    return lambda: _own_terms(X, t.distance(pairs[is_same]), t.distance(pairs[~is_same]))


def _on_triplets(X: Array, y: Indices, count: int) -> Build:
    """Each anchor's target is the next row of its class, and its rival any row of another."""
    order = np.argsort(y, kind="stable")
    places, rivals = np.random.default_rng(0).integers(len(X) - 1, size=(2, 2 * count))
    triplets = np.column_stack([order[places], order[places + 1], rivals])
    anchor, target, rival = y[triplets].T
    is_valid = (anchor == target) & (anchor != rival)
    return partial(problems.lmnn, X, triplets=triplets[is_valid][:count])


def _by_class(y: Indices) -> tuple[Distances, Distances]:
    return t.distance(t.same_class(y)), t.distance(t.other_class(y))


def _own_objective(X: Array, y: Indices) -> Problem:
    return _own_terms(X, *_by_class(y))


def _own_terms(X: Array, near: Distances, far: Distances) -> Problem:
    losses = t.squared_hinge(near - 0.5), t.logistic(1.5 - far, weight=2.0)
    return problems.compose(X, [*losses, t.frobenius(0.1), t.trace(0.01)])


def _mixed(X: Array, y: Indices) -> Problem:
    near, far = _by_class(y)
    return problems.compose(X, [t.hinge(near - 0.5), t.logistic(1.5 - far), t.l1(1)])


def _squared_hinges(X: Array, y: Indices) -> Problem:
    near, far = _by_class(y)
    losses = t.squared_hinge(near - 0.5), t.squared_hinge(1.5 - far)
    return problems.compose(X, [*losses, t.frobenius(1)])


def _hinges(X: Array, y: Indices, *regularisers: Regulariser) -> Problem:
    near, far = _by_class(y)
    return problems.compose(X, [t.hinge(near - 0.5), t.hinge(1.5 - far), *regularisers])
