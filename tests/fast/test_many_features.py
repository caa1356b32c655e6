"""The quick products that Newton's methods use where there are many features or bases."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification

from certmetric import fast, problems
from certmetric._numerics import gram, linear, product, running_on, symmetric
from certmetric._operators import Hinges, pack
from certmetric.fast._large import sizes
from certmetric.fast._newton import programs
from certmetric.fast._newton.active_set import ActiveSetSystem
from certmetric.fast._newton.bases_table import BasesTable
from certmetric.fast._newton.curvature import Curvature, RoughCurvature


def mixed_hinges(rng, n_rows, count, dim):
    pairs = rng.integers(n_rows, size=(count, 2))
    listed = Hinges.join(
        [
            Hinges.of_pairs(pairs, rng.choice([-1.0, 1.0], count), 0.5, 1.0),
            Hinges.of_triplets(rng.integers(n_rows, size=(count, 3)), 1.0),
        ]
    )
    return listed.with_dense(symmetric(rng.standard_normal((dim, dim))), 0.0, 1.0)


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
@pytest.mark.parametrize("n_rows", [30, 900])
@pytest.mark.parametrize("group", [np.arange(0), np.arange(40, 150)], ids=["plain", "group"])
def test_single_precision_gives_the_curvature_at_any_scale(scale, n_rows, group):
    rng = np.random.default_rng(0)
    band, coords = mixed_hinges(rng, n_rows, 100, 9), scale * rng.standard_normal((n_rows, 9))
    exact = Curvature(replace(band, weight=scale * rng.random(len(band))), coords, group)
    X = symmetric(rng.standard_normal((9, 9))) / scale**3
    assert relative_error(RoughCurvature(exact)(X), exact(X)) < 1e-5


def test_a_group_bends_as_its_weighted_covariance():
    rng = np.random.default_rng(0)
    hinges, coords = mixed_hinges(rng, 20, 10, 4), rng.standard_normal((20, 4))
    weights, group = rng.random(len(hinges)), np.arange(3, 12)
    curvature = Curvature(replace(hinges, weight=weights), coords, group)
    X = symmetric(rng.standard_normal((4, 4)))
    z, own = hinges.apply(coords, X), weights[group]
    expected = weights @ z**2 - (own @ z[group]) ** 2 / own.sum()
    assert curvature.along(X) == pytest.approx(expected)
    assert np.vdot(X, curvature(X)) == pytest.approx(expected)
    assert weights @ (curvature.table() @ pack(X)) ** 2 == pytest.approx(expected)


def test_the_quick_adjoint_is_the_adjoint():
    rng = np.random.default_rng(0)
    hinges, coords = mixed_hinges(rng, 20, 100, 30), rng.standard_normal((20, 30))
    alpha = rng.standard_normal(len(hinges))
    quick, careful = hinges.quick_adjoint(coords, alpha), hinges.adjoint(coords, alpha)
    assert 0 < relative_error(quick, careful) < 1e-13


@pytest.mark.parametrize("distance_from_zero", [0.0, 1e5])
def test_newtons_equations_are_solved_for_a_cluster_far_from_zero(distance_from_zero):
    rng = np.random.default_rng(0)
    band = Hinges.of_triplets(rng.integers(200, size=(6000, 3)), 1.0)
    curvature = Curvature(band, distance_from_zero + rng.standard_normal((200, 110)), np.arange(0))
    D, B = np.full((110, 110), 1e3), symmetric(rng.standard_normal((110, 110)))
    X = ActiveSetSystem().solve(curvature, D, B)
    assert relative_error(D * X + curvature(X), B) < 0.4


def test_large_products_give_the_same_bits_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(linear, "_WORTH_THREADS", 100)
    rng = np.random.default_rng(0)
    table, weight, right = rng.standard_normal((301, 7)), rng.random(301), rng.random((7, 5))
    results = []
    for threads in (1, 3):
        with running_on(threads=threads):
            results.append(np.append(product(table, right), gram(table, weight)))
    assert np.array_equal(*results)
    assert results[0] == pytest.approx(np.append(table @ right, (table.T * weight) @ table))


def classes(n_rows, n_features):
    X, y = make_classification(
        n_rows, n_features, n_informative=12, n_redundant=0, n_classes=8, random_state=0
    )
    return X / np.sqrt(2 * X.var(axis=0).sum()), y


def test_many_features_close_the_gap_with_too_many_pairs_to_list(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST_HINGES", 13_000)
    monkeypatch.setattr(sizes, "_MOST_WHOLE", 13_000)
    problem = problems.rlmm(*classes(200, 24), reg=1e-3)
    assert fast.solve(problem).status == "optimal"


@pytest.mark.parametrize("cone", ["free", "simplex", "psd"])
def test_a_sampled_gram_matrix_closes_the_gap_in_about_as_many_steps(cone, monkeypatch):
    problem = problems.cdml(*classes(90, 14), bases=40, cone=cone)
    exact, estimates, estimate = fast.solve(problem), [], BasesTable.gram
    monkeypatch.setattr(programs, "_DIRECT_UP_TO", 0)
    monkeypatch.setattr(BasesTable, "gram", lambda *given: estimates.append(1) or estimate(*given))
    sampled = fast.solve(problem)
    assert sampled.status == "optimal"
    assert len(estimates) == sampled.n_iter <= 1.5 * exact.n_iter
