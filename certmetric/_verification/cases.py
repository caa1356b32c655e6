"""Small seeded problems for testing solvers."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certmetric._catalog import COMPOSED, Grid, spec_of
from certmetric._model import Composition
from certmetric._numerics import Array, Indices, checks
from certmetric._verification.attainment import has_minimiser
from certmetric._verification.compositions import COMPOSITION_PARAMETERS, random_composition
from certmetric.problems import Problem

# A method's name, or a function ``objective(X, y, **params)`` that returns a problem.
Objective = str | Callable[..., Problem]

# With so many refusals in a row, the fault lies with the objective and not with the rows.
_MOST_REFUSALS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A problem together with the call that builds it. Its ``repr`` is that call, as code.

    Attributes
    ----------
    method : str or callable
    X, y : ndarray
    params : dict
        The keyword arguments.
    problem : Problem
    """

    method: Objective
    X: Array
    y: Indices
    params: dict[str, Any]

    @cached_property
    def problem(self) -> Problem:
        with warnings.catch_warnings():
            # Tiny problems often leave S-CDML nothing to mine.
            warnings.simplefilter("ignore", UserWarning)
            built = builder_of(self.method).function(copy(self.X), copy(self.y), **self.params)
        if not isinstance(built, Problem):
            raise TypeError(f"the objective must return a problem, not {built!r:.80}")
        return built

    @property
    def code(self) -> str:
        """A program that builds `problem`."""
        imports = "import numpy as np"
        if isinstance(self.method, str):
            imports = f"from certmetric import {builder_of(self.method).call.partition('.')[0]}"
        return f"{imports}\n\nproblem = {self!r}"

    def __repr__(self) -> str:
        rows = "".join(f"        {row!r},\n" for row in self.X.tolist())
        settings = "".join(f"    {name}={_literal(v)},\n" for name, v in self.params.items())
        data = f"X=[\n{rows}    ],\n    y={self.y.tolist()!r}"
        if callable(self.method):
            data = f"np.array([\n{rows}    ]),\n    np.array({self.y.tolist()!r})"
        return f"{builder_of(self.method).call}(\n    {data},\n{settings})"


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist())
    return repr(value)


class Builder(NamedTuple):
    """The `function` that builds a method's cases, and the name by which a program `call`s it.

    `parameters` holds the values to draw from. A user's function has none, and keeps its defaults.
    """

    function: Callable[..., Problem]
    call: str
    parameters: Grid
    has_unlabeled: bool = False


def builder_of(method: Objective) -> Builder:
    if callable(method):
        name = getattr(method, "__name__", "")
        return Builder(method, name if name.isidentifier() else "objective", {})
    if (spec := spec_of(method)) is COMPOSED:
        return Builder(random_composition, "testing.random_composition", COMPOSITION_PARAMETERS)
    return Builder(spec.builder, f"problems.{method}", spec.parameters, spec.has_unlabeled)


def random_cases(
    method: Objective, count: int, seed: int, fixed: Mapping[str, Any] | None = None
) -> Iterator[Case]:
    """Draw a seeded series of cases, in which CDML's cones take turns."""
    cones = builder_of(method).parameters.get("cone")
    name = method if isinstance(method, str) else ""
    for number in range(count):
        turn = {} if cones is None else {"cone": cones[number % len(cones)]}
        rng = np.random.default_rng([seed, number, *name.encode()])
        for attempts_left in reversed(range(_MOST_REFUSALS if name in ("", COMPOSED.name) else 1)):
            case = _random_case(method, rng, {**turn, **(fixed or {})})
            if not attempts_left or is_posed(case):
                break
        yield case


def is_posed(case: Case) -> bool:
    """A builder may refuse rows, and a random composition may have no minimiser."""
    try:
        problem = case.problem
    except ValueError:
        return False
    if case.method == COMPOSED.name and isinstance(problem, Composition):
        return has_minimiser(problem)
    return True


def hostile_cases(method: str, seed: int) -> Iterator[Case]:
    """Draw such cases without end, over twelve orders of scale and with outliers."""
    rng = np.random.default_rng([seed, *method.encode()])
    while True:
        plain = _random_case(method, rng, {})
        case = Case(method, _distorted(plain.X, rng), plain.y, plain.params)
        if is_posed(case):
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


def _random_case(method: Objective, rng: np.random.Generator, fixed: Mapping[str, Any]) -> Case:
    """Draw overlapping Gaussian classes whose mean squared pair distance is near 1.

    Half have one awkward trait: a repeated row, a constant column, a class of one member, or more
    features than rows.
    """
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
    if builder_of(method).has_unlabeled:
        y[-2:] = checks.UNLABELED
    choices = builder_of(method).parameters
    params = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    return Case(method, near_unit_scale(X), y, {**params, **fixed})


def mean_squared_distance(X: Array) -> float:
    return 2.0 * float((X - X[0]).var(axis=0, ddof=1).sum())


def near_unit_scale(X: Array) -> Array:
    """Bring the mean squared pair distance between ½ and 2 by a power of 2, which is exact."""
    size = mean_squared_distance(X)
    return X if size == 0 else X * 2.0 ** -round(math.log2(size) / 2)
