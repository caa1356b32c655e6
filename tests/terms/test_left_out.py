"""Unlabelled rows and entries of weight 0 take no part in a term."""

import numpy as np
import pytest

from certmetric import fast, reference
from certmetric import terms as t
from certmetric._formats import check_proof, read_proof
from certmetric.problems import compose

RNG, Y = np.random.default_rng(0), np.arange(12) % 3
X = (RNG.normal(size=(12, 3)) + RNG.normal(size=(3, 3))[Y]) / 3


def of_rules(X, y):
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    return compose(X, [t.squared(near), t.hinge(1 - far), t.softmax(y), t.frobenius(1.0)])


@pytest.mark.parametrize("none", [-1, None, np.nan])
def test_rules_leave_unlabelled_rows_out(none, tmp_path):
    kept = np.arange(12) % 5 > 0
    problem = of_rules(X, [label if keep else none for label, keep in zip(Y, kept, strict=True)])
    optimum = fast.solve(of_rules(X[kept], Y[kept])).objective
    assert reference.solve(problem).objective == pytest.approx(optimum, rel=1e-5)
    fast.solve(problem).save(tmp_path / "proof.npz")
    finding = check_proof(read_proof(tmp_path / "proof.npz"))
    assert not finding.faults
    assert float(finding.objective) == pytest.approx(optimum, rel=1e-5)


def test_a_swept_rule_leaves_unlabelled_rows_out(tmp_path):
    rows, y = RNG.normal(size=(800, 2)), np.arange(800) % 3 - 1
    partly = of_rules(rows, y)
    assert partly.objective(np.eye(2)) == pytest.approx(
        of_rules(rows[y >= 0], y[y >= 0]).objective(np.eye(2)), rel=1e-10
    )
    fast.solve(partly, max_iter=1).save(tmp_path / "proof.npz")
    assert not check_proof(read_proof(tmp_path / "proof.npz")).faults


def test_labels_of_plus_and_minus_one_are_explained():
    with pytest.raises(ValueError, match=r"only one class.*-1, None and NaN mean unlabelled"):
        t.same_class([1, -1, 1, -1])


@pytest.mark.parametrize(
    "loss",
    [
        lambda k, w: t.root_hinge(t.distance(np.c_[k, k + 1]), t.distance(np.c_[k, k + 3]), w),
        lambda k, w: t.slack_divergence(t.distance(np.c_[k, k + 1]), 0.01 * (1 + k), w),
        lambda k, w: t.slack_divergence(
            t.distance(np.c_[k, k + 1]) + t.scalar("b", 1, 2), 0.01 * (1 + k), w
        ),
    ],
    ids=["root_hinge", "slack_divergence", "slack_divergence with a scalar"],
)
@pytest.mark.parametrize("weights", [[1, 0, 2, 0, 3], [0, 0, 0, 0, 0]])
def test_an_entry_of_weight_zero_is_left_out(loss, weights):
    weights, kept = np.array(weights, dtype=float), np.flatnonzero(weights)
    whole, part = (
        fast.solve(compose(X, [term, t.logdet(1.0)])).objective
        for term in (loss(np.arange(5), weights), loss(kept, weights[kept]))
    )
    assert whole == pytest.approx(part, rel=1e-9)


def test_root_hinge_shows_that_it_cuts_near_off_at_zero():
    near, far = t.distance([[0, 1]]) - 100, t.distance([[0, 2]])
    problem = compose(X, [t.root_hinge(near, far)])
    assert "√[d(i, j) − 100]₊" in str(problem)
    assert problem.objective(np.eye(3)) == 0
