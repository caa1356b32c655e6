"""Objectives and bounds against the methods' definitions in 120 digits."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certmetric import fast, reference
from certmetric._catalog import TESTED
from certmetric._formats.check import allowance
from certmetric._model import Ledger, Status
from certmetric._model.bound import Bound
from certmetric._operators import LabeledPairs, Metric, Multipliers
from certmetric._verification.cases import Case, random_cases
from certmetric._verification.precise import broken_link, definition_of, hostile_solutions
from certmetric._verification.precise.digits import NOISE
from certmetric.testing import cases

FEWER = settings.get_profile("slow")


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@FEWER
@given(data=st.data())
def test_the_reference_states_the_plain_objective(method, fixed, data):
    case = data.draw(cases(method, max_rows=10, **fixed))
    truth = reference.solve(case.problem, "CLARABEL")
    plain = float(definition_of(case).value(truth.point))
    # The objective is the upper end of an enclosure, whose width grows with the conditioning.
    least = case.problem.enclose(truth.point).lower
    rounding = allowance(case.problem, plain, floored=True)
    assert least - rounding <= plain <= truth.objective + rounding
    if method != "srlmm" and truth.status == "optimal":
        program, _ = reference.formulate(case.problem)
        # Weights of 1e4 would magnify the default tolerances into the comparison.
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
        value = program.solve(solver="CLARABEL", accept_unknown=True, **tolerances)
        assert value == pytest.approx(plain, rel=1e-4, abs=1e-5 * (1 + case.problem.natural_size))


@FEWER
@given(data=st.data())
def test_both_ends_are_true_on_rows_with_ties(method, fixed, data):
    case = data.draw(cases(method, max_rows=10, scaling="any", **fixed))
    solution = fast.solve(case.problem, tol=1e-12, max_iter=data.draw(st.sampled_from([60, 3])))
    assert not broken_link(case, solution)


@pytest.mark.hypothesis
@pytest.mark.parametrize("name", TESTED)
def test_both_ends_are_true_on_rows_with_outliers(name):
    seed = 0 if FEWER.derandomize else random.randrange(2**32)
    for case, solution in hostile_solutions(name, FEWER.max_examples, seed):
        assert not broken_link(case, solution), (seed, case)


@pytest.mark.parametrize("cone", ["free", "psd"])
@pytest.mark.parametrize("place", [np.s_[:, 0], np.s_[0]], ids=["column", "row"])
@pytest.mark.parametrize("power", [5, 6, 7, 8])
def test_cdmls_signed_sums_are_bounded_above_and_closely(cone, place, power):
    X = np.random.default_rng(power).standard_normal((8, 3))
    X[place] *= 10.0**power
    case = Case("cdml", X, np.arange(8) % 2, {"bases": 9, "cone": cone})
    solution = fast.solve(case.problem)
    assert not broken_link(case, solution)
    assert solution.objective <= definition_of(case).value(solution.point) * (1 + 1e-8)


@pytest.mark.parametrize("name", TESTED)
def test_the_chain_notices_an_error_in_the_ninth_digit_at_either_end(name):
    case = next(random_cases(name, 1, seed=1))
    solution = fast.solve(case.problem)
    shift = 1e-9 * abs(solution.objective) + 1e-20
    assert "above the objective" in broken_link(
        case, replace(solution, objective=solution.objective - shift)
    )
    assert "the lower bound" in broken_link(
        case, replace(solution, lower_bound=solution.objective + shift)
    )


def test_the_chain_notices_a_sum_that_is_one_bit_off():
    case = next(random_cases("cdml", 1, seed=1))
    solution = fast.solve(case.problem)
    point = Metric(solution.point.vectors, np.nextafter(solution.coef, np.inf))
    assert "not exactly feasible" in broken_link(case, replace(solution, point=point))


@pytest.mark.parametrize("name", ["rlmm", "rdml", "cdml", "itml", "custom"])
@FEWER
@given(data=st.data(), seed=st.integers(0, 1000))
def test_any_multipliers_give_a_true_bound(name, data, seed):
    case, normal = (
        data.draw(cases(name, max_rows=10, scaling="any")),
        np.random.default_rng(seed).normal,
    )
    problem, definition = case.problem, definition_of(case)
    duals = [part.term.weight * normal(size=part.size) for part in problem.sums]
    duals += [normal(size=(problem.n_features,) * 2) for _ in problem.regularisers]
    multipliers = Multipliers(tuple(duals))
    true = max(definition.dual(multipliers), definition.dual(None))
    bound = problem.lower_bound(multipliers)
    assert bound <= true or bound <= true + NOISE * (1 + abs(true))


def test_a_multiplier_just_past_itmls_limit_is_read_as_the_bound_reads_it():
    """A far pair's multiplier lies at the edge of the dual's domain, and ADMM can overshoot it."""
    X = np.array([[0.0], [1e5], [1.0]])
    given = {"pairs": [[0, 1]], "pair_labels": [1], "bounds": (1e-20, 1.0)}
    case = Case("itml", X, None, given)
    multipliers = Multipliers((np.array([1e20 * (1 + 1e-9)]),))
    assert 1 < case.problem.lower_bound(multipliers) <= definition_of(case).dual(multipliers)


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Bound, "constant", property(lambda bound: 1e3)),
        (Bound, "_mixed", lambda bound, found: found.value),
        (LabeledPairs, "_similar", lambda rule, rows, pairs: pairs[:, 0] % 2 == 0),
    ],
    ids=["constant", "no scaling", "labels"],
)
def test_the_chain_does_not_share_a_fault_of_the_code(owner, name, fault, monkeypatch):
    X = np.random.default_rng(0).normal(size=(8, 3))
    case = Case("cdml", X, np.arange(8) // 4, {"bases": 6})
    # Multipliers for c ≥ 0 prove too much of free coefficients, unless they are scaled down.
    held = fast.solve(Case("cdml", X, case.y, {"bases": 6, "cone": "simplex"}).problem)
    monkeypatch.setattr(owner, name, fault)
    ledger = Ledger(case.problem, tol=1e-6)
    own = fast.solve(case.problem, max_iter=20)
    ledger.offer(own.point, own.multipliers)
    ledger.offer(multipliers=held.multipliers)
    assert broken_link(case, ledger.solution("test", Status.STALLED, n_iter=0))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["lmnn", "custom"])
def test_both_ends_are_true_on_a_subspace(method, seed):
    rng, y = np.random.default_rng(seed), np.arange(9) % 3
    X = np.c_[rng.normal(size=(9, 2)), (y == 0) * (seed % 2)]
    X = X @ rng.normal(size=(3, 4)) * 10.0 ** rng.uniform(-4, 4, size=4)
    case = Case(method, X, y, {"regularisers": ""} if method == "custom" else {})
    assert case.problem.domain.subspace is not None
    assert not broken_link(case, fast.solve(case.problem, tol=1e-12, max_iter=30))
