"""Adjoint identities, and changes to the data that must leave the optimum alone."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certmetric import fast, problems
from certmetric._catalog import TESTED
from certmetric._formats.check import allowance
from certmetric._model import HingeSum
from certmetric._operators import Listed
from certmetric._operators.rows import Rows
from certmetric._parts import Constraint, Term, listed, softmax
from certmetric.problems import compose
from certmetric.testing import Case, cases

FEWER = settings.get_profile("slow")
SEEDS = st.integers(0, 2**16).map(np.random.default_rng)


def assert_same_optimum(first, second):
    """The two proven intervals must be narrow, and overlap."""
    one, other = fast.solve(first), fast.solve(second)
    if first.method == "srlmm":
        # Its local optima may differ, but its objective may not.
        assert one.lower_bound <= other.objective + allowance(first, other.objective)
        assert other.lower_bound <= one.objective + allowance(first, one.objective)
    else:
        assert one.status == other.status == "optimal"
        least = min(one.objective, other.objective)
        assert max(one.lower_bound, other.lower_bound) <= least + allowance(first, least)


def moved_sums(problem, X, place):
    return tuple(
        replace(s, rows=Rows.of(X), entries=replace(s.entries, pairs=place[s.entries.pairs]))
        for s in problem.sums
    )


def moved_part(part, place, y):
    if not isinstance(part, Term):
        return part
    if part.loss.name == "softmax":
        return softmax(y)
    parts = tuple((place[listed(pairs)], scale) for pairs, scale in part.z.parts)
    mapped = tuple(
        m if m.unknown and m.unknown.name == "b" else m._replace(pairs=place[listed(m.pairs)])
        for m in part.z.mapped
    )
    return replace(part, z=replace(part.z, parts=parts, mapped=mapped))


def unrestricted(problem):
    return problem.domain if problem.domain.subspace is None else None


def carried_over(case, X, order):
    """Build `case` on the rows X[order], with whatever ties or chance chose carried over."""
    problem, place = case.problem, np.argsort(order)
    if case.method == "localrlmm":
        rows, hinges = Rows.of(X[order]), problem.hinges.listed
        loss = HingeSum(rows, (Listed(replace(hinges, index=place[hinges.index])),))
        return replace(problem, rows=rows, sums=(loss,))
    if case.method == "custom":
        parts = [moved_part(part, place, case.y[order]) for part in problem.given]
        count = len(problem.terms)
        limits = [Constraint(part.z) for part in parts[count:]]
        return compose(X[order], parts[:count], domain=unrestricted(problem), constraints=limits)
    y, params = case.y[order], dict(case.params)
    if case.method in ("rlmm", "srlmm"):
        params["triplets"] = place[problem.triplets]
    elif case.method == "lmnn" and len(problem.triplets):
        y, params["triplets"] = None, place[problem.triplets]
    elif case.method == "itml" and len(problem.pairs):
        y, params["pairs"], params["pair_labels"] = None, place[problem.pairs], problem.pair_labels
    elif case.method == "lsml" and problem.sums:
        return replace(problem, rows=Rows.of(X[order]), sums=moved_sums(problem, X[order], place))
    elif case.method == "scml":
        params["bases"] = problem.bases
        if problem.hinges.size:
            y, params["triplets"] = None, place[problem.hinges.listed.index]
    elif case.method == "rca":
        y, params["chunks"], params["chunk_size"] = None, problem.chunks[order], None
    return Case(case.method, X[order], y, params).problem


def without_ties(case, rng):
    """Jitter the rows, for the methods whose neighbour search cannot be carried over."""
    if case.method not in ("scdml", "ssmetric"):
        return case
    return Case(case.method, case.X + 0.01 * rng.normal(size=case.X.shape), case.y, case.params)


@FEWER
@given(data=st.data(), rng=SEEDS)
def test_row_order_does_not_matter(method, fixed, data, rng):
    case = without_ties(data.draw(cases(method, max_rows=10, **fixed)), rng)
    assert_same_optimum(case.problem, carried_over(case, case.X, rng.permutation(len(case.X))))


@FEWER
@given(data=st.data(), rng=SEEDS)
def test_translation_does_not_matter(method, fixed, data, rng):
    case = without_ties(data.draw(cases(method, max_rows=10, **fixed)), rng)
    # On a grid of 2⁻²⁰ the shift is exact, so it adds no rounding for LMNN to exploit.
    case = Case(method, np.round(case.X * 2**20) / 2**20, case.y, case.params)
    moved = case.X + rng.integers(-(10**6), 10**6, size=case.X.shape[1])
    assert_same_optimum(case.problem, Case(method, moved, case.y, case.params).problem)


@FEWER
@given(data=st.data())
def test_label_names_do_not_matter(method, fixed, data):
    case = data.draw(cases(method, max_rows=10, **fixed))
    # A numeric target has no names, but it has a unit and a sign.
    units = st.sampled_from([[0, 4, 8], [0, -1, -2]])
    names = data.draw(
        units if TESTED[method].is_regression else st.permutations(["ant", "bee", "cat"])
    )
    y = np.array([None if label < 0 else names[label] for label in case.y], dtype=object)
    renamed = Case(method, case.X, y, case.params).problem
    found, expected = fast.solve(renamed), fast.solve(case.problem)
    assert found.objective == expected.objective
    np.testing.assert_array_equal(found.matrix, expected.matrix)


@pytest.mark.parametrize("name", ["rlmm", "srlmm", "rdml", "itml", "rca", "dca"])
@FEWER
@given(data=st.data(), rng=SEEDS)
def test_rotation_does_not_matter(name, data, rng):
    case = data.draw(cases(name, max_rows=10))
    n, d = case.X.shape
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    # Row by row, so that equal rows stay equal.
    turned = carried_over(case, np.array([row @ rotation for row in case.X]), np.arange(n))
    assert_same_optimum(case.problem, turned)
    factor = rng.normal(size=(d, d)) + 3 * np.eye(d)
    matrix = factor.T @ factor
    expected = case.problem.objective(matrix)
    assert turned.objective(rotation.T @ matrix @ rotation) == pytest.approx(expected, 1e-7, 1e-9)


@FEWER
@given(case=cases("rlmm", max_rows=10), exponent=st.integers(-8, 3))
def test_scaling_the_rows_is_dividing_reg_by_the_fourth_power(case, exponent):
    scale, reg = 2.0**exponent, case.params["reg"]
    scaled = problems.rlmm(scale * case.X, case.y, **{**case.params, "reg": reg * scale**4})
    assert_same_optimum(case.problem, scaled)


@pytest.mark.parametrize("name", ["rlmm", "cdml", "lmnn"])
@FEWER
@given(data=st.data(), rng=SEEDS)
def test_the_adjoint_is_the_adjoint(name, data, rng):
    problem = data.draw(cases(name, max_rows=10, scaling="any")).problem
    hinges, coords = problem.hinges.listed, problem.rows.coords
    directions = rng.normal(size=(3, problem.rows.dim))
    coef, alpha = rng.normal(size=3), rng.normal(size=len(hinges))
    matrix = (directions.T * coef) @ directions
    size = np.abs(alpha).sum() * np.sum(coords**2) * np.abs(coef).max() * np.sum(directions**2)
    close = pytest.approx(np.vdot(hinges.adjoint(coords, alpha), matrix), abs=1e-13 * size)
    assert alpha @ hinges.apply(coords, matrix) == close
    assert alpha @ hinges.along(coords, directions) @ coef == close
