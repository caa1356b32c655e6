import numpy as np
import pytest

from certmetric._operators import Hinges, pair_gram
from certmetric._parts import L1, GroupL1, RootHinge
from certmetric._proximal.maps import Dense, HingeMap, Identity, Outer
from certmetric._proximal.pieces import LossPiece, Piece, RegulariserPiece


@pytest.mark.parametrize(("n", "apart"), [(40, 0.0), (400, 0.0), (40, 1e5)])
def test_the_gram_matrix_by_rows_is_that_of_the_table(n, apart):
    """Pairs within two far clusters cancel, so they must fall back on the table."""
    rng = np.random.default_rng(0)
    coords = rng.normal(size=(n, 15)) + apart * (np.arange(n) % 2)[:, None]
    pairs = 2 * rng.integers(n // 2, size=(12 * n, 2)) + rng.integers(2, size=(12 * n, 1))
    listed = Hinges.of_pairs(pairs, rng.choice([-1.0, 1.0], len(pairs)), 1.0, 1.0)
    hinges = Hinges.join([listed, Hinges.of_triplets(pairs[:1, [0, 1, 1]] ^ [0, 0, 2], 1.0)])
    to_entries = HingeMap(hinges.with_dense(np.eye(15), 0.0, 1.0), coords)
    weight = np.maximum(rng.random(len(hinges) + 1) - 0.1, 0.0)
    assert (pair_gram(listed, coords, weight[: len(listed)]) is None) == bool(apart)
    found, expected = to_entries.gram(weight), (to_entries.table.T * weight) @ to_entries.table
    np.testing.assert_allclose(found, expected, atol=1e-12 * expected.max())


def test_the_root_hinges_hessian_is_the_derivative_of_its_multipliers():
    rng, ones = np.random.default_rng(0), np.ones(200)
    weight = np.tile(10 ** rng.uniform(-2, 2, 100), 2)
    piece = LossPiece(Dense(rng.normal(size=(200, 4))), 0 * ones, ones, weight, RootHinge())
    state = rng.normal(size=200)
    expected = Piece.hessian(piece, state, 0.7).matrix()
    np.testing.assert_allclose(piece.hessian(state, 0.7).matrix(), expected, atol=1e-4)


def test_the_root_hinges_prox_ends_where_its_two_sides_cancel(monkeypatch):
    u = 10 ** np.random.default_rng(0).uniform(0, 4, 1000)
    steps, any_of = [], np.any
    monkeypatch.setattr(np, "any", lambda flags: steps.append(1) or any_of(flags))
    RootHinge().prox(np.concatenate([u * 1.001, u]), np.ones(2000))
    assert 0 < len(steps) < 10


@pytest.mark.parametrize("regulariser", [L1(1.0), L1(1.0, diagonal=False), GroupL1(2.5)])
def test_a_norms_hessian_is_the_derivative_of_its_multipliers(regulariser):
    rng = np.random.default_rng(0)
    piece = RegulariserPiece(Dense(rng.normal(size=(21, 4))), regulariser)
    state = rng.normal(size=len(piece.offset))
    found, expected = piece.hessian(state, 1.1), Piece.hessian(piece, state, 1.1).matrix()
    assert found.is_exact
    np.testing.assert_allclose(found.matrix(), expected, atol=1e-4)
    np.testing.assert_allclose(found(np.ones(4)), expected.sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("cone", [Identity(6), Outer(np.random.default_rng(0).normal(size=(5, 3)))])
def test_a_cones_hessian_is_that_of_its_table(cone):
    W = np.cov(np.random.default_rng(1).normal(size=(3, 9)))
    np.testing.assert_allclose(cone.congruence_gram(W), Dense(cone.table).congruence_gram(W))
