"""Small problems for testing solvers, and what each of our solvers promises on them."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from certmetric._catalog import COMPOSED, spec_of
from certmetric._numerics import Array, Indices, checks
from certmetric.problems import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A problem together with the call that builds it. Its ``repr`` is that call, as code.

    Attributes
    ----------
    method : str
    X, y : ndarray
    params : dict
        The keyword arguments.
    problem : Problem
    """

    method: str
    X: Array
    y: Indices
    params: dict[str, Any]

    @cached_property
    def problem(self) -> Problem:
        with warnings.catch_warnings():
            # Tiny problems often leave S-CDML nothing to mine.
            warnings.simplefilter("ignore", UserWarning)
            built: Problem = spec_of(self.method).builder(self.X, self.y, **self.params)
        return built

    def __repr__(self) -> str:
        rows = "".join(f"        {row!r},\n" for row in self.X.tolist())
        settings = "".join(
            f"    {name}={np.asarray(value).tolist()!r},\n" for name, value in self.params.items()
        )
        call = (spec_of(self.method).built_by or f"problems.{self.method}").replace(":", ".")
        return f"{call}(\n    X=[\n{rows}    ],\n    y={self.y.tolist()!r},\n{settings})"


def random_cases(
    method: str, count: int, seed: int, fixed: Mapping[str, Any] | None = None
) -> Iterator[Case]:
    """Draw a seeded series of cases, in which CDML's cones take turns."""
    cones = spec_of(method).parameters.get("cone")
    for number in range(count):
        turn = {} if cones is None else {"cone": cones[number % len(cones)]}
        rng = np.random.default_rng([seed, number, *method.encode()])
        yield _random_case(method, rng, {**turn, **(fixed or {})})


def hostile_cases(method: str, seed: int) -> Iterator[Case]:
    """Draw such cases without end, over twelve orders of scale and with outliers."""
    rng = np.random.default_rng([seed, *method.encode()])
    while True:
        plain = _random_case(method, rng, {})
        case = Case(method, _distorted(plain.X, rng), plain.y, plain.params)
        # A builder may refuse rows that leave its problem singular.
        with suppress(ValueError):
            _ = case.problem
            yield case


def _distorted(X: Array, rng: np.random.Generator) -> Array:
    """Scale all features, or each by itself; then perhaps fling out a row, a column or a cell."""
    n, d = X.shape
    X = X * 10.0 ** (rng.uniform(-6, 6, size=rng.choice([1, d])) * rng.choice([0, 1, 1]))
    row, column = rng.integers(n), rng.integers(d)
    outlier = (np.s_[:0], np.s_[row], np.s_[:, column], np.s_[row, column])[rng.integers(4)]
    X[outlier] *= 10.0 ** rng.uniform(3, 8)
    if rng.random() < 0.25:
        X = X @ np.linalg.qr(rng.standard_normal((d, d)))[0]
    return np.asarray(X + rng.choice([0.0, 0.0, 1.0, 1e6]))


def _random_case(method: str, rng: np.random.Generator, fixed: Mapping[str, Any]) -> Case:
    """Draw overlapping Gaussian classes whose mean squared pair distance is near 1.

    Half have one awkward trait: a repeated row, a constant column, a class of one member, or more
    features than rows.
    """
    spec = spec_of(method)
    n, d, n_classes = (int(rng.integers(*span)) for span in ((8, 17), (2, 6), (2, 4)))
    trait = rng.choice(["repeated", "constant", "singleton", "wide", *["none"] * 4])
    n, d = (6, 7) if trait == "wide" else (n, d)
    y = np.arange(n) % n_classes
    X = rng.standard_normal((n, d)) + rng.standard_normal((n_classes, d))[y]
    if trait == "repeated":
        X[1] = X[0]
    elif trait == "constant":
        X[:, 0] = 1.0
    elif trait == "singleton":
        y[0] = n_classes
    if spec.has_unlabeled:
        y[-2:] = checks.UNLABELED
    params = {name: values[rng.integers(len(values))] for name, values in spec.parameters.items()}
    return Case(method, near_unit_scale(X), y, {**params, **fixed})


def mean_squared_distance(X: Array) -> float:
    return 2.0 * float((X - X[0]).var(axis=0, ddof=1).sum())


def near_unit_scale(X: Array) -> Array:
    """Bring the mean squared pair distance between ½ and 2 by a power of 2, which is exact."""
    size = mean_squared_distance(X)
    return X if size == 0 else X * 2.0 ** -round(math.log2(size) / 2)


def promised_gap(solver: str, problem: Problem) -> float | None:
    """Return how near the optimum `solver` comes by default, on a small problem of unit scale.

    None means that only its bounds and its feasibility are promised.
    """
    reg = problem.params.get("reg", 1.0)
    if solver in ("auto", "newton", "eigen", "lbfgs"):
        return 1e-6
    if solver == "admm" and reg >= 1e-4:
        return 1e-3
    if solver == "subgradient" and problem.method == "rlmm" and reg >= 1e-2:
        return 1e-3
    if solver == "subgradient" and problem.method == COMPOSED.name:
        return 0.1
    return None
