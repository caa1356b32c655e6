"""Small problems for testing solvers, and what each of our solvers promises on them."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certmetric import problems
from certmetric._numerics import Array, Indices, checks
from certmetric.problems import Problem

_DECADES = (1.0, 0.1, 10.0, 0.01, 100.0, 1e-3, 1e3, 1e-4, 1e4)
_MARGINS = (0.5, 0.1, 1.0)
_RIDGES = (0.1, 1.0, 1e-2, 1e-4)
_CDML = {"bases": (2, 1, 3, 5, 8, 20), "cone": ("free", "simplex", "psd"), "reg": _DECADES}


class Design(NamedTuple):
    """The values that a method's parameters take in tests, simplest first."""

    choices: Mapping[str, tuple[Any, ...]]
    has_unlabeled: bool = False


DESIGNS: dict[str, Design] = {
    "rlmm": Design({"reg": _DECADES, "triplet_weight": (0.0, *_DECADES), "margin": _MARGINS}),
    "srlmm": Design(
        {"reg": _DECADES, "triplet_weight": (0.0, 1.0), "unlabeled_weight": (1.0, 0.01, 0.0, 10.0)},
        has_unlabeled=True,
    ),
    "cdml": Design({**_CDML, "margin": _MARGINS, "random_state": (0, 1, 2, 3)}),
    "scdml": Design(
        {**_CDML, "unlabeled_weight": (1.0, 0.1, 10.0), "negative_margin": (0.1, 0.0)},
        has_unlabeled=True,
    ),
    "lmnn": Design({"n_neighbors": (1, 2, 3), "push_weight": (0.5, 0.1, 0.9)}),
    "rdml": Design({"loss_weight": _DECADES, "max_trace": (None, 1.0, 0.1, 10.0)}),
    "itml": Design({"slack_weight": _DECADES, "n_pairs": (None, 1, 5)}),
    "rca": Design({"ridge": _RIDGES, "chunk_size": (None, 2)}),
    "ssmetric": Design(
        {"dissimilar_weight": (0.01, 0.0, 1.0), "n_neighbors": (1, 3), "ridge": _RIDGES},
        has_unlabeled=True,
    ),
    "dca": Design({"n_components": (None, 1), "ridge": _RIDGES}),
    "localrlmm": Design({"reg": _DECADES, "n_neighbors": (1, 2, 3)}),
}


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
            built: Problem = getattr(problems, self.method)(self.X, self.y, **self.params)
        return built

    def __repr__(self) -> str:
        rows = "".join(f"        {row!r},\n" for row in self.X.tolist())
        settings = "".join(
            f"    {name}={np.asarray(value).tolist()!r},\n" for name, value in self.params.items()
        )
        return (
            f"problems.{self.method}(\n    X=[\n{rows}    ],\n"
            f"    y={self.y.tolist()!r},\n{settings})"
        )


def design_of(method: str) -> Design:
    return DESIGNS[checks.one_of("method", method, DESIGNS)]


def random_cases(
    method: str, count: int, seed: int, fixed: Mapping[str, Any] | None = None
) -> Iterator[Case]:
    """Draw a seeded series of cases, in which CDML's cones take turns."""
    cones = design_of(method).choices.get("cone")
    for number in range(count):
        turn = {} if cones is None else {"cone": cones[number % len(cones)]}
        rng = np.random.default_rng([seed, number, *method.encode()])
        yield _random_case(method, rng, {**turn, **(fixed or {})})


def _random_case(method: str, rng: np.random.Generator, fixed: Mapping[str, Any]) -> Case:
    """Draw overlapping Gaussian classes whose mean squared pair distance is near 1.

    Half have one awkward trait: a repeated row, a constant column, a class of one member, or more
    features than rows.
    """
    design = design_of(method)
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
    if design.has_unlabeled:
        y[-2:] = checks.UNLABELED
    params = {name: values[rng.integers(len(values))] for name, values in design.choices.items()}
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
    if solver in ("auto", "newton", "eigen"):
        return 1e-6
    if solver == "admm" and reg >= 1e-4:
        return 1e-3
    if solver == "subgradient" and problem.method == "rlmm" and reg >= 1e-2:
        return 1e-3
    return None
