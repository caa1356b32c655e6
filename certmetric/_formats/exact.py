"""The objective and the lower bound in exact rational arithmetic.

Floating point only proposes the numbers R and ν, and any proposal gives a theorem.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from certmetric._formats.multipliers import convex_part
from certmetric._model import HINGES, Composition, Problem
from certmetric._numerics import Array, Exact, Indices, project_on_simplex
from certmetric._operators import Metric, Multipliers
from certmetric._parts import L1, Frobenius, Inner, Psd, Trace

# Multiplications of long integers: about ten minutes' worth.
MAX_WORK = 2e9


def exact_interval(
    problem: Problem, point: Metric, multipliers: Multipliers | None
) -> tuple[Fraction, Fraction]:
    """Return a lower bound on the optimum, and the objective at a point that is exactly feasible.

    That point is `point`, scaled or shifted by what rounding left of its infeasibility.
    """
    convex = convex_part(problem)
    if convex is None:
        raise _no_check(problem.method)
    if convex.further or convex.domain.trace or convex.domain.subspace:
        raise _no_check("further unknowns, a fixed trace or a subspace")
    dual, kinds = (multipliers or Multipliers()).of(HINGES), [type(r) for r in convex.regularisers]
    has_hinges = convex.sums == (convex.hinges,)
    on_plane = has_hinges and convex.domain.total == 1 and kinds == [L1]
    if on_plane and convex.cone != "psd":
        _refuse_if_large(problem, convex, len(convex.bases))
        return _coefficient_interval(convex, point, convex.hinges.explicit(dual))
    is_square = set(kinds) - {Inner, Trace} == {Frobenius} and len(set(kinds)) == len(kinds) <= 2
    if not (has_hinges and is_square and isinstance(convex.domain, Psd)):
        raise _no_check("the psd cone" if on_plane else problem.method)
    _refuse_if_large(problem, convex, problem.n_features)
    A = _hinge_point(convex, point)
    upper = _hinge_objective(convex, A)
    if convex is not problem:
        upper += _unlabeled_loss(problem, A)
    return _hinge_bound(convex, convex.hinges.explicit(dual)), upper


def _no_check(name: str) -> ValueError:
    return ValueError(
        f"there is no exact check for {name}, only for rlmm, srlmm, localrlmm and rdml, and "
        "for cdml and scdml in the free and simplex cones, and for compositions of those forms"
    )


def _refuse_if_large(problem: Problem, convex: Composition, n_vectors: int) -> None:
    n, d = problem.X.shape
    n_hinges = convex.hinges.size + n * len(getattr(problem, "unlabeled", ()))
    work = n_hinges * (3 * d + 100) + 3 * (n + n_vectors) * d * d
    if work > MAX_WORK:
        raise ValueError(
            f"{n_hinges:,} hinges in {d:,} features are too many to check exactly; "
            "check the file in floating point"
        )


def _distance_differences(X: Exact, index: Indices, A: Exact) -> Exact:
    """d(i, j) − d(i, l) = qⱼ − qₗ − 2Tᵢ·(xⱼ − xₗ), with T = XA and qᵢ = Tᵢ·xᵢ."""
    T = X @ A
    q = (T * X).sum(1).integers
    values = np.empty(len(index), dtype=object)
    for k, (i, j, far) in enumerate(index):
        values[k] = q[j] - q[far] - 2 * (T.integers[i] @ (X.integers[j] - X.integers[far]))
    return Exact(values, T.unit * X.unit)


def _loss(problem: Composition, A: Exact) -> Fraction:
    """Σ w[a + ⟨G, A⟩]₊."""
    hinges = problem.hinges.listed
    values = _distance_differences(Exact.of(problem.X), hinges.index, A) + Exact.of(hinges.offset)
    return (Exact.of(hinges.weight) * values.positive_part()).total()


def _unlabeled_loss(problem: Any, A: Exact) -> Fraction:
    """β Σ [b − |1 − d|]₊ over the pairs with an unlabelled end."""
    others = np.setdiff1d(np.arange(len(problem.X)), problem.unlabeled)
    order = np.concatenate([problem.unlabeled, others])
    first, second = order[np.array(np.triu_indices(len(problem.unlabeled), 1, len(order)))]
    index = np.column_stack([first, second, first])
    off = _distance_differences(Exact.of(problem.X), index, A) - Exact.of(1.0)
    terms = Exact.of(float(problem.params["margin"])) - Exact(np.abs(off.integers), off.unit)
    return Fraction(problem.params["unlabeled_weight"]) * terms.positive_part().total()


def _minorant(problem: Composition, alpha: Array) -> tuple[Fraction, Exact]:
    """Return aᵀα, and Σ αG = XᵀLX with L the Laplacian of the signed weights."""
    hinges, X, exact = problem.hinges.listed, Exact.of(problem.X), Exact.of(alpha)
    LX = np.zeros(X.integers.shape, dtype=object)
    for k in np.flatnonzero(alpha):
        i, near, far = hinges.index[k]
        for j, weight in ((near, exact.integers[k]), (far, -exact.integers[k])):
            if j != i:
                step = weight * (X.integers[i] - X.integers[j])
                LX[i] += step
                LX[j] -= step
    return (exact * Exact.of(hinges.offset)).total(), X.T @ Exact(LX, exact.unit * X.unit)


def _hinge_point(problem: Composition, point: Metric) -> Exact:
    """A = LᵀL is PSD whatever L is."""
    L = Exact.of(np.vstack([point.vectors, np.zeros(problem.n_features)]))
    trace, A = (L * L).total(), L.T @ L
    if (cap := problem.domain.max_trace) is not None and trace > cap:
        return A.times(Fraction(cap) / trace)
    return A


def _prior_and_linear(problem: Composition) -> tuple[Exact, Exact]:
    prior, identity = problem.block.of_kind(Frobenius)[0].prior, np.eye(problem.n_features)
    slopes = (r.subgradient(identity) for r in problem.regularisers if not isinstance(r, Frobenius))
    return Exact.of(0.0 if prior is None else prior), Exact.of(next(slopes, 0.0))


def _hinge_objective(problem: Composition, A: Exact) -> Fraction:
    prior, linear = _prior_and_linear(problem)
    shift = A - prior
    penalty = Fraction(problem.absorbed.quadratic) * (shift * shift).total() + (linear * A).total()
    return penalty + _loss(problem, A)


def _hinge_bound(problem: Composition, alpha: Array) -> Fraction:
    """aᵀα + λ‖A₀‖² − νη − ‖S − νI + RRᵀ‖²/4λ, with S = 2λA₀ − C − Σ αG, for any R and ν ≥ 0."""
    reg, (prior, linear) = Fraction(problem.absorbed.quadratic), _prior_and_linear(problem)
    offset, scatter = _minorant(problem, alpha)
    S = prior.times(2 * reg) - linear - scatter
    values, vectors = np.linalg.eigh(S.rounded())
    nu, cap = 0.0, problem.domain.max_trace or 0.0
    if cap:
        capped = project_on_simplex(values, 2 * problem.absorbed.quadratic * cap)
        nu = max(0.0, float(values[-1] - capped[-1]))
    R = Exact.of(vectors * np.sqrt(np.maximum(nu - values, 0.0)))
    rest = S - Exact.of(nu * np.eye(len(values))) + R @ R.T
    cost = Fraction(nu) * Fraction(cap) + (rest * rest).total() / (4 * reg)
    return offset + reg * (prior * prior).total() - cost


def _coefficient_interval(
    problem: Composition, point: Metric, alpha: Array
) -> tuple[Fraction, Fraction]:
    """The bound is λ + t(aᵀα + min v), with t ≤ 1 such that t(max v − min v) ≤ 2λ if c is free."""
    assert point.coef is not None
    reg, U = Fraction(problem.absorbed.price), Exact.of(problem.bases)
    c = Exact.of(np.maximum(point.coef, 0.0) if problem.cone == "simplex" else point.coef)
    if c.total() <= 0:
        raise ValueError("coef does not sum to one")
    c = c.times(1 / c.total())
    upper = reg * Exact(np.abs(c.integers), c.unit).total() + _loss(problem, (U.T * c) @ U)

    offset, scatter = _minorant(problem, alpha)
    v = ((U @ scatter) * U).sum(1)
    lowest, highest = v.integers.min() * v.unit, v.integers.max() * v.unit
    gain = max(offset + lowest, Fraction(0))
    if problem.cone == "free" and highest - lowest > 2 * reg:
        gain *= 2 * reg / (highest - lowest)
    return reg + gain, upper
